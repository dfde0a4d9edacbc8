//! Turns an error into the masked form that events carry.

use std::collections::HashSet;

use crate::Error;
use crate::error::Location;
use crate::event::{Detail, Frame, Report};
use crate::mask::Masker;
use crate::run::{Run, locked};

/// How many lines of a command's output an error shows.
const DETAIL_LINES: usize = 20;

impl Error {
    /// A report for each failure in an error that arose outside a run, where no secret is known.
    pub fn reports(&self) -> Vec<Report> {
        self.clone().flatten().iter().map(|error| report(error, &Masker::default(), |_| String::new())).collect()
    }
}

impl Run {
    pub fn report(&self, error: &Error) -> Report {
        report(error, &locked(&self.masker), |at| self.sources.line(at))
    }
}

fn report(error: &Error, masker: &Masker, line: impl Fn(&Location) -> String) -> Report {
    let fault = &error.0;
    let frame = |at: &Location| Frame {
        file: at.source.clone(),
        line: at.line,
        column: at.column,
        text: masker.mask(&line(at)),
    };
    Report {
        message: masker.mask(&fault.message),
        target: fault.target.as_deref().map(|target| masker.mask(target)),
        trace: places(&fault.trace).into_iter().map(frame).collect(),
        details: (fault.details.iter())
            .map(|(label, text)| Detail { label: masker.mask(label), text: masker.mask(text).tail(DETAIL_LINES) })
            .collect(),
        hint: fault.hint.as_deref().map(|hint| masker.mask(hint)),
    }
}

/// Each line once, as a recursion passes the same few again and again.
fn places(trace: &[Location]) -> Vec<&Location> {
    let mut seen = HashSet::new();
    trace.iter().filter(|at| seen.insert((&at.source, at.line))).collect()
}
