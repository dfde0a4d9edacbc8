//! Turns events into the lines that stay on the screen or in a log.

use hl_engine::event::{Event, Outcome, Status, Task, TaskKind};

use super::text::{bare, elapsed, harmless, one_line};
use super::{Mode, report};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Line {
    pub stream: Stream,
    pub text: String,
}

pub struct Narrator {
    mode: Mode,
    verbosity: Verbosity,
}

impl Narrator {
    pub fn new(mode: Mode, verbosity: Verbosity) -> Self {
        Self { mode, verbosity }
    }

    pub fn narrate(&mut self, event: &Event) -> Vec<Line> {
        let (out, err) = (|text| Line { stream: Stream::Out, text }, |text| Line { stream: Stream::Err, text });
        let main = |text| if self.mode == Mode::Plan { out(text) } else { err(text) };
        let (normal, verbose) = (self.verbosity >= Verbosity::Normal, self.verbosity == Verbosity::Verbose);
        match event {
            Event::Started(task) if task.kind == TaskKind::Step && normal => vec![main(format!("==> {}", name(task)))],
            Event::Progress { task, text } | Event::Log { task, text } if verbose => {
                vec![err(format!("          {}: {}", name(task), harmless(text)))]
            }
            Event::Finished { task, outcome, changes, .. } => {
                let word = match outcome {
                    Outcome::Created => "created",
                    Outcome::Updated => "updated",
                    Outcome::Removed => "removed",
                    Outcome::Unknown => "unknown",
                    Outcome::Done if task.kind == TaskKind::Action && normal => "ran",
                    Outcome::Unchanged if verbose => "unchanged",
                    _ => return Vec::new(),
                };
                let changes = changes.iter().map(|change| format!("            {}", one_line(&change.field)));
                std::iter::once(format!("{word:<9} {}", name(task))).chain(changes).map(main).collect()
            }
            Event::Print { text } if normal => vec![out(harmless(text))],
            Event::Note { text } if normal => vec![err(format!("note: {}", harmless(text)))],
            Event::Warning { text } if normal => vec![err(format!("warning: {}", harmless(text)))],
            Event::Error(report) => report::lines(report).into_iter().map(err).collect(),
            Event::Summary(summary) if normal && matches!(self.mode, Mode::Run | Mode::Plan) => {
                let verdict = if summary.status == Status::Ok { "ok" } else { "failed" };
                let (tally, time) = (summary.tally, elapsed(summary.seconds));
                let counts = format!("{verdict}: {} changed, {} unchanged ({time})", tally.changed, tally.unchanged);
                let outputs = summary.outputs.iter().map(|(name, value)| format!("{name} = {}", bare(value)));
                std::iter::once(main(counts)).chain(outputs.map(|text| out(harmless(&text)))).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn name(task: &Task) -> String {
    one_line(&task.target.as_ref().map_or_else(|| task.title.to_string(), |target| format!("{target}: {}", task.title)))
}
