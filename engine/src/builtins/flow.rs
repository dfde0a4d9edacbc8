//! Steps, retries, waits and refusals.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::TaskKind;
use crate::library::{Any, Call, Closure};
use crate::run::locked;
use crate::{Cx, Data, Error, ErrorKind, Label, Library, Result, Span};

pub(super) fn declare(library: &mut Library) {
    library
        .builtin("step(title, work)", step)
        .doc("Shows `work` under a title, and returns its value.")
        .example(r#"let answer = step("Work it out", || 6 * 7);"#);
    library
        .builtin("retry(options?, work)", retry)
        .doc("Calls `work` until it succeeds, and returns its value. A mistake in the playbook is not retried.")
        .example(r#"retry(#{ attempts: 5, delay: "10s" }, || localhost().run("git fetch"));"#);
    library
        .builtin("wait_until(title, options?, test)", wait_until)
        .doc("Calls `test` until it gives true. A failure counts as not yet, and the last one is reported on expiry. A plan skips it.")
        .example(r#"wait_until("the flag", #{ timeout: "2m" }, || localhost().query("test -e flag").code == 0);"#);
    library
        .builtin("require(condition, message)", require)
        .doc("Refuses to go on unless `condition` holds. The exit code is 2 if nothing has been changed yet.")
        .example(r#"require(param("low", 1, "Low") < param("high", 9, "High"), "low must be below high");"#);
    library
        .builtin("warn(message)", warn)
        .doc("Shows a warning.")
        .example(r#"warn("this version is no longer maintained");"#);
    library
        .builtin("sleep(time)", sleep)
        .doc("Pauses for a duration, or for a number of seconds. A plan does not.")
        .example(r#"sleep("500ms");"#)
        .overrides::<i64>()
        .overrides::<f64>();
    library.object::<Error>("What `catch` receives when a host function fails.").field(
        "message",
        "What failed.",
        ToString::to_string,
    );
}

fn step(call: &Call, title: String, work: Closure) -> Result<Any> {
    let task = call.cx.begin(TaskKind::Step, &Label::new(title));
    task.conclude(call.invoke(&task.cx, &work, Vec::new())).map(Any)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RetryOptions {
    /// How many times to call it at most. Default 3.
    attempts: Option<NonZeroU32>,
    /// The pause between two calls. Default 2s.
    delay: Option<Span>,
}

fn retry(call: &Call, options: Option<RetryOptions>, work: Closure) -> Result<Any> {
    let options = options.unwrap_or_default();
    let attempts = options.attempts.map_or(3, NonZeroU32::get);
    let delay = options.delay.unwrap_or(Span::seconds(2));
    for attempt in 1..attempts {
        match call.invoke(&call.cx, &work, Vec::new()) {
            Err(error) if may_pass(&call.cx, &error) && !call.cx.lacks_changes() => {
                locked(&call.cx.run.census).stumbled = true;
                call.cx.note(format!("attempt {attempt} of {attempts} failed, trying again in {delay}: {error}"));
                pause(&call.cx, delay.0)?;
            }
            result => return result.map(Any),
        }
    }
    call.invoke(&call.cx, &work, Vec::new()).map(Any)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitOptions {
    /// When to give up. Default 5m. A test that is under way is left to finish.
    timeout: Option<Span>,
    /// The pause between two tests. Default 2s.
    every: Option<Span>,
}

fn wait_until(call: &Call, title: String, options: Option<WaitOptions>, test: Closure) -> Result<()> {
    if call.cx.run.plan.is_some() {
        return Ok(());
    }
    let options = options.unwrap_or_default();
    let (timeout, every) = (options.timeout.unwrap_or(Span::seconds(300)), options.every.unwrap_or(Span::seconds(2)));
    let deadline = Instant::now() + timeout.0;
    let task = call.cx.begin(TaskKind::Query, &Label::new(format!("wait for {title}")));
    let poll = || loop {
        let last = match passes(call, &task.cx, &test) {
            Ok(true) => return Ok(()),
            Ok(false) => Error::new("the test gave false"),
            Err(error) if may_pass(&call.cx, &error) => error,
            Err(error) => return Err(error),
        };
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return Err(last.context(format!("gave up after {timeout} waiting for {title}")));
        };
        task.cx.progress(last);
        pause(&task.cx, every.0.min(left))?;
    };
    task.conclude(poll())
}

fn require(_: &Call, condition: bool, message: String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::usage(message)) }
}

fn warn(call: &Call, message: String) -> Result<()> {
    call.cx.warn(message);
    Ok(())
}

fn sleep(call: &Call, Data(time): Data) -> Result<()> {
    let text = time.as_str().map_or_else(|| format!("{time}s"), str::to_owned);
    let span = text.parse::<Span>().map_err(Error::usage)?;
    if call.cx.run.plan.is_some() {
        return Ok(());
    }
    let task = call.cx.begin(TaskKind::Query, &Label::new(format!("sleep {span}")));
    task.conclude(pause(&task.cx, span.0))
}

pub(super) fn passes(call: &Call, cx: &Cx, test: &Closure) -> Result<bool> {
    let answer = call.invoke(cx, test, Vec::new())?.as_bool();
    answer.map_err(|other| Error::usage(format!("the test must give true or false, not {other}")))
}

fn may_pass(cx: &Cx, error: &Error) -> bool {
    !cx.run.is_halted() && matches!(error.kind(), ErrorKind::Failed | ErrorKind::Transient)
}

fn pause(cx: &Cx, duration: Duration) -> Result<()> {
    cx.run.block_on(async {
        tokio::time::sleep(duration).await;
        Ok(())
    })
}
