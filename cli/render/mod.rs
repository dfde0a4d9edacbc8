//! Draws the event stream. Nothing else in `hl` prints.

mod narrator;
mod report;
mod text;

use std::io::{self, Write as _};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hl_engine::event::{Event, Sink, Summary};
use narrator::{Line, Narrator, Stream, Verbosity};
use serde_json::Value;
pub use text::bare;

use crate::arguments::Common;

/// What sort of command is being drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    Plan,
    Check,
    /// It prints its answer, and no summary.
    Lookup,
    /// The argument parser has explained already.
    Refusal,
}

/// Both output streams.
pub struct Console {
    json: bool,
    state: Mutex<State>,
}

struct State {
    narrator: Narrator,
    summary: Option<Summary>,
}

impl Console {
    pub fn new(common: &Common, mode: Mode) -> Self {
        let verbosity = match (common.quiet, common.verbose) {
            (true, _) => Verbosity::Quiet,
            (false, 0) => Verbosity::Normal,
            (false, _) => Verbosity::Verbose,
        };
        Self { json: common.json, state: Mutex::new(State { narrator: Narrator::new(mode, verbosity), summary: None }) }
    }

    /// Prints what a command was asked for, in one form or the other.
    pub fn answer(&self, json: &Value, text: &str) {
        write(&Line { stream: Stream::Out, text: if self.json { json.to_string() } else { text.to_owned() } });
    }

    /// How the command ended, once it has.
    pub fn summary(&self) -> Option<Summary> {
        self.state().summary.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for Console {
    fn event(&self, event: &Event) {
        let mut state = self.state();
        if let Event::Summary(summary) = event {
            state.summary = Some(summary.clone());
        }
        if !self.json {
            state.narrator.narrate(event).iter().for_each(write);
        } else if let Ok(text) = serde_json::to_string(event) {
            write(&Line { stream: Stream::Out, text });
        }
    }
}

/// A reader that has gone away is no reason to abandon a run halfway.
fn write(line: &Line) {
    let text = format!("{}\n", line.text);
    let _ = match line.stream {
        Stream::Out => io::stdout().write_all(text.as_bytes()),
        Stream::Err => io::stderr().write_all(text.as_bytes()),
    };
}
