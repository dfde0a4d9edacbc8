//! Finds mistakes in a playbook and its modules before anything runs. It only reports what is certain.
//!
//! The `files` are compiled, a `survey` finds what the program does with each name, and a `walker` then goes through
//! every line with a `sketch` of each value. Whatever cannot be told is unknown, and nothing is said about that.

mod arguments;
mod calls;
mod chain;
mod fields;
mod files;
mod names;
mod natives;
mod results;
mod sketch;
mod special;
mod survey;
mod walker;

use std::sync::Arc;

use rhai::{AST, Engine};

use super::sources::Source;
use super::synopsis::Input;
use crate::run::Run;
use crate::variables::Parameter;
use crate::{Error, Result};

pub(super) struct Program {
    pub ast: AST,
    pub findings: Findings,
}

#[derive(Default)]
pub(super) struct Findings {
    /// In the order of their lines.
    pub mistakes: Vec<Error>,
    pub parameters: Vec<Parameter>,
    /// The parameters and secrets as they are written, in the order of their lines.
    pub inputs: Vec<(rhai::Position, Input)>,
    /// It has a call of `stack` somewhere.
    pub names_stack: bool,
}

/// Fails only if the playbook itself does not parse.
pub(super) fn examine(run: &Run, engine: &Engine, playbook: Arc<Source>) -> Result<Program> {
    let mut findings = Findings::default();
    let mut files = files::load(run, engine, playbook, &mut findings.mistakes)?;
    let survey = survey::Survey::of(&files);
    let results = results::Results::default();
    for index in 0..files.len() {
        walker::Walker::new(run, &files, index, &survey, &results, &mut findings).walk_file();
    }
    let place = |error: &Error| error.0.trace.last().map(|at| (at.source.clone(), at.line, at.column));
    findings.mistakes.sort_by_key(|error| (place(error), error.to_string()));
    findings.mistakes.dedup_by_key(|error| (place(error), error.to_string()));
    findings.inputs.sort_by_key(|(position, _)| *position);
    Ok(Program { ast: files.swap_remove(0).ast, findings })
}

/// The candidate that `given` is a slip for, or else the shortest that it is an abbreviation or an extension of.
fn closest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let candidates: Vec<&str> = candidates.into_iter().filter(|it| *it != given && given.len() > 1).collect();
    let begins = |long: &str, short: &str| short.len() >= 3 && 2 * short.len() >= long.len() && long.starts_with(short);
    let akin = candidates.iter().copied().filter(|it| begins(it, given) || begins(given, it));
    crate::nearest(given, candidates.iter().copied()).or_else(|| akin.min_by_key(|it| (it.len(), *it)))
}

/// As [`Error::suggest`], by [`closest`].
fn suggest<'a>(error: Error, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
    match closest(given, candidates) {
        Some(name) => error.hint(format!("did you mean `{name}`?")),
        None => error,
    }
}

/// Offers the closest of `names`, or else lists them after `intro`.
fn offer<'a>(error: Error, given: &str, intro: &str, names: impl IntoIterator<Item = &'a str>) -> Error {
    let mut names: Vec<&str> = names.into_iter().collect();
    names.sort_unstable();
    names.dedup();
    let error = suggest(error, given, names.iter().copied());
    if names.is_empty() { error } else { error.hint(format!("{intro} {}", names.join(", "))) }
}
