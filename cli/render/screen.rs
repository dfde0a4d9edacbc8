//! Writes lines, and on a terminal keeps a live picture below them.

use std::io::{self, Write as _};

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::line::{Line, Stream};

pub struct Screen {
    is_live: bool,
    picture: Option<ProgressBar>,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Screen {
    pub fn new(shows_progress: bool) -> Self {
        Self { is_live: shows_progress && !ProgressDrawTarget::stderr().is_hidden(), picture: None }
    }

    /// `None` where nothing can be drawn.
    pub fn size(&self) -> Option<Size> {
        let (rows, columns) = self.is_live.then(|| Term::stderr().size())?;
        Some(Size { columns: columns.into(), rows: rows.into() })
    }

    pub fn draw(&mut self, lines: &[String]) {
        let style = || ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let picture = self.picture.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
        picture.set_message(lines.join("\n"));
        park_cursor();
    }

    pub fn clear(&mut self) {
        if let Some(picture) = self.picture.take() {
            picture.finish_and_clear();
        }
    }

    /// A reader that has gone away is no reason to abandon a run halfway, so errors are dropped.
    pub fn write(&mut self, lines: &[Line]) {
        let write = || {
            for line in lines {
                let text = format!("{}\n", line.text);
                let _ = match line.stream {
                    Stream::Out => io::stdout().write_all(text.as_bytes()),
                    Stream::Err => io::stderr().write_all(text.as_bytes()),
                };
            }
        };
        match &self.picture {
            Some(picture) if !lines.is_empty() => {
                picture.suspend(write);
                park_cursor();
            }
            _ => write(),
        }
    }

    pub fn prompt(&mut self, question: &str) {
        self.clear();
        let _ = io::stderr().write_all(question.as_bytes());
    }
}

/// At the right edge, where the picture leaves it, the echo of Ctrl-C would start a new row and strand the top one.
fn park_cursor() {
    let _ = io::stderr().write_all(b"\r");
}
