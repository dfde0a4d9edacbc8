//! Loads, checks and evaluates Rhai.

mod atlas;
mod bundle;
mod check;
mod doubts;
mod errors;
mod imports;
mod interpreter;
mod limits;
mod plain;
mod slips;
mod sources;
mod synopsis;
mod syntax;
mod text;

use std::sync::Arc;

pub(crate) use atlas::Atlas;
pub use bundle::Bundle;
use errors::UNIT_AS_TEXT;
pub(crate) use errors::{RETURN_A_VALUE, from_script_error, to_script_error};
pub use sources::Playbook;
pub(crate) use sources::{Source, Sources};
pub use synopsis::{Input, Synopsis};
pub(crate) use text::decode_text;
pub use text::read_text;

use rhai::Dynamic;

use crate::run::Run;
use crate::{Context as _, Cx, Error, Result};

/// Deep recursion meets Rhai's limit on calls long before it fills this, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

/// The value of a statement that is added after a playbook's last, which an early `return` skips.
const THE_END: &str = "\u{f8f2}";

/// How a script that did not fail came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    LastStatement,
    Returned,
}

pub(crate) fn check(run: &Arc<Run>, playbook: &str) -> Result<()> {
    on_script_thread(|| {
        let findings = check::examine(run, &interpreter::build(run), run.sources.open_playbook(playbook)?)?.findings;
        Error::all(findings.mistakes)?;
        run.settings.variables.check(&Cx::new(run.clone()), &findings.parameters, false)
    })
}

/// A playbook that has mistakes can still say what it takes.
pub(crate) fn describe(run: &Arc<Run>, playbook: &str) -> Result<Synopsis> {
    on_script_thread(|| {
        let source = run.sources.open_playbook(playbook)?;
        let findings = check::examine(run, &interpreter::build(run), source.clone())?.findings;
        Ok(Synopsis::new(&source.text, findings.inputs.into_iter().map(|(_, input)| input)))
    })
}

pub(crate) fn run(run: &Arc<Run>, playbook: &str) -> Result<Ending> {
    on_script_thread(|| {
        let engine = interpreter::build(run);
        let check::Program { mut ast, findings } = check::examine(run, &engine, run.sources.open_playbook(playbook)?)?;
        Error::all(findings.mistakes)?;
        run.settings.variables.check(&Cx::new(run.clone()), &findings.parameters, true)?;
        run.parameters.get_or_init(|| findings.parameters);
        if !findings.names_stack {
            run.stack()?;
        }
        ast.combine(engine.compile(format!("\"{THE_END}\"")).context("cannot compile the playbook")?);
        let value = limits::watched(run, || engine.eval_ast::<Dynamic>(&ast))?;
        let value = value.map_err(|error| from_script_error(run, *error))?;
        run.keep_going()?;
        Ok(if value.into_string().is_ok_and(|text| text == THE_END) { Ending::LastStatement } else { Ending::Returned })
    })
}

fn on_script_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| join(spawn(scope, work)?)?)
}

pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<std::thread::ScopedJoinHandle<'scope, T>> {
    let thread = std::thread::Builder::new().name("script".to_owned()).stack_size(STACK_BYTES);
    thread.spawn_scoped(scope, || limits::counted(work)).context("cannot start a thread")
}

pub(crate) fn join<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> Result<T> {
    thread.join().map_err(|_| Error::new("hl crashed").hint("this is a bug in hl; please report it"))
}
