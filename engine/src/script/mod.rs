//! Loads, checks and evaluates Rhai.

mod check;
mod errors;
mod imports;
mod interpreter;
mod sources;
mod syntax;

use std::sync::Arc;

pub(crate) use errors::{from_script_error, location, to_script_error};
pub use sources::{Bundle, Playbook};
pub(crate) use sources::{Sources, read_text};

use crate::run::Run;
use crate::{Context as _, Cx, Error, Result};

/// Deep recursion meets Rhai's limit on calls long before it fills this, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

pub(crate) fn check(run: &Arc<Run>, playbook: &str) -> Result<()> {
    on_script_thread(|| {
        let source = run.sources.open_playbook(playbook)?;
        check::program(run, &interpreter::build(run), &source).map(drop)
    })
}

pub(crate) fn run(run: &Arc<Run>, playbook: &str) -> Result<()> {
    on_script_thread(|| {
        let source = run.sources.open_playbook(playbook)?;
        let engine = interpreter::build(run);
        let program = check::program(run, &engine, &source)?;
        run.settings.variables.check(&Cx::new(run.clone()), &program.parameters)?;
        engine.run_ast(&program.ast).map_err(|error| from_script_error(*error, Some(&source.id)))
    })
}

fn on_script_thread(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    std::thread::scope(|scope| join(spawn(scope, work)?)?)
}

pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<std::thread::ScopedJoinHandle<'scope, T>> {
    let thread = std::thread::Builder::new().name("script".to_owned()).stack_size(STACK_BYTES);
    thread.spawn_scoped(scope, work).context("cannot start a thread")
}

pub(crate) fn join<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> Result<T> {
    thread.join().map_err(|_| Error::new("hl crashed").hint("this is a bug in hl; please report it"))
}
