//! The little that is kept of a run, for a notification and for metrics.

use std::time::Instant;

use hl_engine::event::{Event, Outcome, Status, Summary, Tally, TaskKind};

use super::text::{name, task_name};

const MOST_LINES: usize = 50;

#[derive(Clone)]
pub struct Digest {
    pub stack: String,
    /// The first of each, a line apiece.
    pub changes: Vec<String>,
    pub errors: Vec<String>,
    pub summary: Summary,
}

impl Digest {
    pub(super) fn new(stack: String, started: Instant) -> Self {
        let summary = Summary::new(Status::Failed, Tally::default(), started);
        Self { stack, changes: Vec::new(), errors: Vec::new(), summary }
    }

    pub(super) fn take(&mut self, event: &Event) {
        match event {
            Event::Stack { name } => self.stack.clone_from(name),
            Event::Finished { task, outcome, .. }
                if is_change(task.kind, *outcome) && self.changes.len() < MOST_LINES =>
            {
                self.changes.push(task_name(task));
            }
            Event::Error(report) if self.errors.len() < MOST_LINES => {
                self.errors.push(name(report.target.as_deref(), &report.message));
            }
            Event::Summary(summary) => self.summary = summary.clone(),
            _ => {}
        }
    }
}

pub(super) fn is_change(kind: TaskKind, outcome: Outcome) -> bool {
    kind == TaskKind::Resource
        && matches!(outcome, Outcome::Created | Outcome::Updated | Outcome::Removed | Outcome::Unknown)
}
