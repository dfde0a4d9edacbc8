//! A line of output, and the stream that it is for.

use console::Style;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Line {
    pub stream: Stream,
    pub text: String,
}

/// Colour only ever repeats what the words say.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Notable,
    Bad,
    Strong,
    Faint,
}

impl Stream {
    pub fn line(self, text: String) -> Line {
        Line { stream: self, text }
    }

    /// Leaves the text as it is unless this stream is a terminal that wants colour.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = if self == Self::Err { Style::new().for_stderr() } else { Style::new().for_stdout() };
        let style = match tone {
            Tone::Good => style.green(),
            Tone::Notable => style.yellow(),
            Tone::Bad => style.red(),
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
        };
        style.apply_to(text).to_string()
    }
}
