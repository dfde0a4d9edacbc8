//! Structured concurrency for scripts.

use std::num::NonZeroUsize;
use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rhai::{Array, Dynamic, FnPtr, Map};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::library::{Any, Call, Closure};
use crate::run::locked;
use crate::wait::gather;
use crate::{Error, Library, Result, script};

const DEFAULT_LIMIT: usize = 32;
const MOST_ITEMS: usize = 1_000_000;
const DEEPEST_CAPTURE: usize = 100;

pub(super) fn declare(library: &mut Library) {
    library
        .builtin("parallel(items, options?, work)", parallel)
        .doc(
            "Calls `work` on each item of an array or range at once, and returns the results in the items' order. \
             A branch cannot change what it captures. After a failure no new branch starts, running ones finish, \
             and every failure is reported.",
        )
        .example("let squares = parallel(0..4, #{ limit: 2 }, |n| n * n);");
    library
        .builtin("rolling(items, options?, work)", rolling)
        .doc(
            "As `parallel`, a batch at a time: each begins once the whole of the one before has succeeded, so a bad \
             change stops at the first batch.",
        )
        .example(r#"rolling(["a", "b", "c"], #{ batch: 2 }, |name| localhost().run(["echo", name]));"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    /// How many branches run at once. Default 32.
    limit: Option<NonZeroUsize>,
    /// Starts every branch even after one has failed.
    keep_going: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RollingOptions {
    /// How many items make a batch. Default 1.
    batch: Option<NonZeroUsize>,
}

fn parallel(call: &Call, Any(items): Any, options: Option<Options>, work: Closure) -> Result<Vec<Any>> {
    at_once(call, listed("parallel", items)?, &options.unwrap_or_default(), work)
}

fn rolling(call: &Call, Any(items): Any, options: Option<RollingOptions>, work: Closure) -> Result<Vec<Any>> {
    let size = options.unwrap_or_default().batch.unwrap_or(NonZeroUsize::MIN);
    let whole_batch = Options { limit: Some(size), keep_going: true };
    let mut results = Vec::new();
    for batch in listed("rolling", items)?.chunks(size.get()) {
        results.extend(at_once(call, batch.to_vec(), &whole_batch, work.clone())?);
    }
    Ok(results)
}

fn at_once(call: &Call, items: Array, options: &Options, work: Closure) -> Result<Vec<Any>> {
    let width = options.limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get).min(items.len());
    // Copied here, as reading a shared variable from several threads is itself a race.
    let work = Closure(isolated(work.0, 0)?);
    let queue = Mutex::new(items.into_iter().enumerate());
    let failed = AtomicBool::new(false);

    let next = || locked(&queue).next();
    let branches = || {
        let mut results = Vec::new();
        while (options.keep_going || !failed.load(Ordering::Relaxed))
            && let Some((index, item)) = next()
        {
            let result = branch(call, &work, item);
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            results.push((index, result.map(Any)));
        }
        results
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..width).map(|_| script::spawn(scope, branches)).collect();
        gather(threads.into_iter().map(|thread| script::join(thread?)))
    })?
    .into_iter()
    .flatten()
    .collect();
    results.sort_by_key(|(index, _)| *index);
    gather(results.into_iter().map(|(_, result)| result))
}

fn branch(call: &Call, work: &Closure, item: Dynamic) -> Result<Dynamic> {
    let own = Closure(isolated(work.0.clone(), 0)?);
    let keys = || own.0.iter_curry().map(|captured| count_keys(captured, 0)).sum::<usize>();
    let before = keys();
    let result = call.invoke(&call.cx, &own, vec![item])?;
    // Rhai lets a read-only map gain keys.
    if keys() != before {
        return Err(Error::usage("a branch added a key to a map that it captured").hint(script::RETURN_A_VALUE));
    }
    Ok(result)
}

fn count_keys(value: &Dynamic, depth: usize) -> usize {
    let within = |item: &Dynamic| if depth < DEEPEST_CAPTURE { count_keys(item, depth + 1) } else { 0 };
    let in_map = value.read_lock::<Map>().map(|map| map.len() + map.values().map(within).sum::<usize>());
    in_map.or_else(|| value.read_lock::<Array>().map(|items| items.iter().map(within).sum())).unwrap_or(0)
}

fn listed(function: &str, items: Dynamic) -> Result<Array> {
    let numbers =
        |range: &mut dyn Iterator<Item = i64>| range.take(MOST_ITEMS + 1).map(Dynamic::from).collect::<Array>();
    let items = (items.try_cast_result::<Array>())
        .or_else(|other| other.try_cast_result::<Range<i64>>().map(|mut range| numbers(&mut range)))
        .or_else(|other| other.try_cast_result::<RangeInclusive<i64>>().map(|mut range| numbers(&mut range)))
        .map_err(|other| Error::usage(format!("`{function}` takes an array or a range, not {}", other.type_name())))?;
    if items.len() > MOST_ITEMS {
        return Err(Error::usage(format!("`{function}` takes at most {MOST_ITEMS} items")));
    }
    items.into_iter().map(|item| unshared(item, 0)).collect()
}

/// Gives a closure read-only copies of what it captures. Without `into_shared`, an assignment would be silently lost.
fn isolated(mut closure: FnPtr, depth: usize) -> Result<FnPtr> {
    for captured in closure.iter_curry_mut() {
        *captured = unshared(captured.flatten_clone(), depth + 1)?.into_read_only().into_shared();
    }
    Ok(closure)
}

/// Isolates the closures inside a value too, since they capture variables of their own.
fn unshared(value: Dynamic, depth: usize) -> Result<Dynamic> {
    if depth > DEEPEST_CAPTURE {
        return Err(Error::usage("a parallel branch captures itself, or something nested too deeply"));
    }
    let mut value = value.flatten();
    let copy = |item: &mut Dynamic| unshared(item.take(), depth + 1).map(|copy| *item = copy);
    if let Some(mut items) = value.write_lock::<Array>() {
        items.iter_mut().try_for_each(copy)?;
    }
    if let Some(mut map) = value.write_lock::<Map>() {
        map.values_mut().try_for_each(copy)?;
    }
    value.try_cast_result::<FnPtr>().map_or_else(Ok, |closure| isolated(closure, depth).map(Dynamic::from))
}
