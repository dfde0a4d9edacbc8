//! A resource that a playbook defines with two closures.

use super::flow::passes;
use crate::event::{Outcome, TaskKind};
use crate::library::{Call, Closure};
use crate::plan::Doubt;
use crate::run::locked;
use crate::{Cx, Error, ErrorKind, Label, Library, Object, Result};

#[derive(Clone)]
struct Ensured {
    changed: bool,
}

impl Object for Ensured {
    const NAME: &'static str = "Ensured";
}

pub(super) fn declare(library: &mut Library) {
    library
        .builtin("ensure(title, test, fix)", ensure)
        .doc(
            "Calls `fix` unless `test` gives true, and fails unless it gives true afterwards. It counts as a resource, \
             but nothing undoes it. A plan calls only `test`.",
        )
        .example(
            r#"let host = localhost();
ensure("the clock is in UTC", || host.query("date +%Z").stdout == "UTC\n", || host.run("timedatectl set-timezone UTC"));"#,
        );
    library.object::<Ensured>("What `ensure` gives.").field("changed", "Whether it was put right.", |it| it.changed);
}

fn ensure(call: &Call, title: String, test: Closure, fix: Closure) -> Result<Ensured> {
    let title = call.cx.run.mask(&title).to_string();
    locked(&call.cx.run.census).ensures.insert(title.clone());
    let task = call.cx.begin(TaskKind::Resource, &Label::new(&title));
    let outcome = match call.cx.run.plan {
        Some(_) => foresee(call, &task.cx, &test),
        None => converge(call, &task.cx, &title, &test, &fix),
    };
    let outcome = outcome.map_err(|error| task.fail(error))?;
    task.finish(outcome, &[]);
    Ok(Ensured { changed: outcome != Outcome::Unchanged })
}

fn converge(call: &Call, cx: &Cx, title: &str, test: &Closure, fix: &Closure) -> Result<Outcome> {
    if passes(call, cx, test)? {
        return Ok(Outcome::Unchanged);
    }
    cx.run.about_to_change()?;
    let mut fixing = cx.clone();
    // An outer one decides whether this one is reached at all.
    fixing.ensuring.get_or_insert(title.into());
    let _ = call.invoke(&fixing, fix, Vec::new())?;
    if passes(call, cx, test)? {
        return Ok(Outcome::Updated);
    }
    Err(Error::new(format!("{title}: the test still gives false after the fix")))
}

/// Nothing later depends on the test, so the plan stays complete even if that cannot be answered.
fn foresee(call: &Call, cx: &Cx, test: &Closure) -> Result<Outcome> {
    let mut testing = cx.clone();
    testing.doubt = Doubt::default();
    match passes(call, &testing, test) {
        Err(error) if error.kind() != ErrorKind::Unknowable => Err(error),
        Ok(true) if testing.doubt.get().is_none() => Ok(Outcome::Unchanged),
        Ok(false) if testing.doubt.get().is_none() => Ok(Outcome::Updated),
        _ => Ok(Outcome::Unknown),
    }
}
