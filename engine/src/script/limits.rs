//! Stops a script that runs away, before it takes the machine with it.
//!
//! Rhai's own limits on data count a whole array at every `push`. Here a variable's length is looked at when it is
//! used, and what is inside it only so often that each use pays for one item.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rhai::{Dynamic, Engine, EvalAltResult, Module, NativeCallContext, RhaiFunc};

use super::plain::{self, PLAIN};
use super::to_script_error;
use crate::library::register;
use crate::run::Run;
use crate::{Context as _, Error, Result, Size};

const DEEPEST_CALL: usize = 128;
pub(super) const DEEPEST_EXPRESSION: usize = 256;
const DEEPEST_VALUE: usize = 500;
const LONGEST_TEXT: usize = 64 << 20;
const MOST_ITEMS: usize = 1_000_000;
const MOST_MEMORY: usize = 1 << 30;
const MOST_THREADS: usize = 4096;
const WATCH_EVERY: Duration = Duration::from_millis(20);

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many uses of arrays and maps are to pass before the next is looked into, and how many have been.
    static RESPITE: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub(super) fn guard(engine: &mut Engine, run: &Arc<Run>) {
    engine.set_max_call_levels(DEEPEST_CALL).set_max_expr_depths(DEEPEST_EXPRESSION, DEEPEST_EXPRESSION);
    let watcher = run.clone();
    #[expect(deprecated, reason = "Rhai marks as deprecated what it may yet change")]
    engine.on_var(move |name, _, context| match context.scope().get(name).map_or(Ok(()), glance) {
        Ok(()) => Ok(None),
        Err(error) => Err(halt(&watcher, error.context(format!("`{name}` is too large")))),
    });

    // One call of these can ask for any amount of memory.
    let greedy = |function: rhai::FuncInfo| {
        let name = ["blob", "pad", "replace"].into_iter().find(|name| *name == function.metadata.name)?;
        Some((name, function.metadata.param_types.to_vec()))
    };
    let mut module = Module::new();
    for (name, types) in PLAIN.collect_fn_metadata(None, greedy, true) {
        let run = run.clone();
        let func = move |rhai: Option<NativeCallContext>, values: &mut [&mut Dynamic]| {
            foresee(name, values)
                .map_err(|error| halt(&run, error.context(format!("`{name}` would make too much"))))?;
            plain::call(name, values, rhai.map(|rhai| rhai.call_position()).unwrap_or_default())
        };
        let (func, is_pure) = (Arc::new(func), name == "blob");
        register(&mut module, name, types, RhaiFunc::Method { func, has_context: true, is_pure, is_volatile: true });
    }
    engine.register_global_module(module.into());
}

/// Runs a script's thread.
pub(super) fn counted<T>(work: impl FnOnce() -> T) -> T {
    THREADS.fetch_add(1, Ordering::Relaxed);
    let result = work();
    THREADS.fetch_sub(1, Ordering::Relaxed);
    result
}

/// Halts the script if the process as a whole grows too large.
pub(super) fn watched<T>(run: &Run, script: impl FnOnce() -> T) -> Result<T> {
    let (running, ended) = mpsc::channel::<()>();
    let watch = move || {
        while ended.recv_timeout(WATCH_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
            if THREADS.load(Ordering::Relaxed) > MOST_THREADS {
                run.halt(runaway(format!("more than {MOST_THREADS} branches are running at once")));
            } else if memory_stats::memory_stats().is_some_and(|usage| usage.physical_mem > MOST_MEMORY) {
                run.halt(runaway(format!("the playbook uses more than {} of memory", Size(MOST_MEMORY as u64))));
            }
        }
    };
    std::thread::scope(|scope| {
        let _running = running;
        std::thread::Builder::new().spawn_scoped(scope, watch).context("cannot start a thread")?;
        Ok(script())
    })
}

fn runaway(what: String) -> Error {
    Error::usage(what).hint("look for a loop or a recursion that does not end")
}

/// In a way that `try` cannot catch, as the value would still be there.
#[expect(clippy::unnecessary_box_returns, reason = "Rhai's errors are always boxed")]
fn halt(run: &Run, reason: Error) -> Box<EvalAltResult> {
    run.halt(reason.clone());
    to_script_error(reason)
}

fn bytes_within(length: usize) -> Result<()> {
    let refusal = || runaway(format!("a string or blob may hold {}", Size(LONGEST_TEXT as u64)));
    if length > LONGEST_TEXT { Err(refusal()) } else { Ok(()) }
}

fn items_within(count: usize) -> Result<()> {
    if count > MOST_ITEMS { Err(runaway(format!("an array or map may hold {MOST_ITEMS} items"))) } else { Ok(()) }
}

fn glance(value: &Dynamic) -> Result<()> {
    if value.is_shared() {
        return value.read_lock::<Dynamic>().map_or(Ok(()), |value| glance(&value));
    }
    let Some(count) = own_length(value)? else { return Ok(()) };
    let (respite, looks) = RESPITE.get();
    // The respite varies, so that it does not fall in step with a loop and always end on the same variable.
    let next = match respite.checked_sub(1) {
        Some(respite) => (respite, looks),
        None if count == 0 => return Ok(()),
        None => (parts(value, 0)? + looks % 7, looks.wrapping_add(1)),
    };
    RESPITE.set(next);
    Ok(())
}

/// Holds a value to the limit on its length, and gives that for an array or a map.
fn own_length(value: &Dynamic) -> Result<Option<usize>> {
    let count = if value.is_array() {
        value.as_array_ref().map_or(0, |items| items.len())
    } else if value.is_map() {
        value.as_map_ref().map_or(0, |map| map.len())
    } else {
        if value.is_string() {
            bytes_within(value.as_immutable_string_ref().map_or(0, |text| text.len()))?;
        } else if value.is_blob() {
            bytes_within(value.as_blob_ref().map_or(0, |blob| blob.len()))?;
        }
        return Ok(None);
    };
    items_within(count).map(|()| Some(count))
}

/// Holds all that is in a value to the limits, and counts it.
fn parts(value: &Dynamic, depth: usize) -> Result<usize> {
    if value.is_shared() || own_length(value)?.is_none() {
        return Ok(1);
    }
    if depth >= DEEPEST_VALUE {
        return Err(runaway(format!("arrays and maps may be nested {DEEPEST_VALUE} deep")));
    }
    let add = |sum: usize, item: &Dynamic| parts(item, depth + 1).map(|count| sum + count);
    match value.as_array_ref() {
        Ok(items) => items.iter().try_fold(1, add),
        Err(_) => value.as_map_ref().map_or(Ok(1), |map| map.values().try_fold(1, add)),
    }
}

fn foresee(function: &str, values: &[&mut Dynamic]) -> Result<()> {
    let length = |value: &Dynamic| value.as_int().ok().and_then(|length| usize::try_from(length).ok()).unwrap_or(0);
    match (function, values) {
        ("blob", [size, ..]) => bytes_within(length(size)),
        ("pad", [array, size, item]) if array.is_array() => items_within(length(size).saturating_mul(parts(item, 0)?)),
        ("pad", [_, size, _]) => bytes_within(length(size)),
        ("replace", [text, old, new]) => {
            let count = text.as_immutable_string_ref().map_or(0, |text| text.matches(&old.to_string()).count());
            bytes_within(count.saturating_mul(new.to_string().len()))
        }
        _ => Ok(()),
    }
}
