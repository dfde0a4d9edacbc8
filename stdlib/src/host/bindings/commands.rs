//! `run` and `query`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hl_engine::{Bytes, Cx, Error, Handle, Library, Object, Result, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Watched;
use crate::host::capture::KEPT;
use crate::host::command::CommandRecord;
use crate::host::{GuardedCommand, Host, Job, Output, quote};

pub const DEFAULT_TIMEOUT: Span = Span::seconds(3600);
const QUERY_PATIENCE: Duration = Duration::from_secs(30);

pub fn declare(library: &mut Library) {
    library.resource::<CommandRecord>();
    library
        .object::<Ran>("What came of a command. One that its guard skipped has the code 0 and no output.")
        .field("changed", "Whether it ran. Always false for a query.", |ran| ran.changed)
        .late_field("code", "The exit code.", |ran| ran.output.as_ref().ok().map(|output| i64::from(output.code)))
        .field("stdout", "Its output, as text.", |ran| ran.text(Output::text))
        .field("stderr", "Its error output, as text.", |ran| ran.text(Output::error_text))
        .late_field("bytes", "Its output, as a blob.", |ran| {
            ran.output.as_ref().ok().map(|output| Bytes(output.stdout.clone()))
        })
        .field("truncated", "Whether a stream was cut to its last 64 MiB.", |ran| {
            ran.output.as_ref().is_ok_and(|output| output.truncated)
        });
    library
        .function("Host.run(command, options?)", run)
        .doc(
            "Runs a command, given as text for `sh` or as an array of words, and fails unless it exits 0. With \
             `creates`, `unless` or `watch` it is a resource, and runs only if all that are given call for it. Without \
             them it is an action, and runs every time.",
        )
        .example(r#"localhost().run(["git", "init", "site"], #{ creates: "site/.git" });"#);
    library
        .function("Host.query(command, options?)", query)
        .doc("Runs a command that only reads, in a plan too. Any exit code is a result.")
        .example(r#"let kernel = localhost().query("uname -r").stdout;"#);
}

#[derive(Clone)]
struct Ran {
    changed: bool,
    /// In a plan that did not run it, the token that stands for its output.
    output: Result<Arc<Output>, String>,
}

impl Ran {
    fn new(cx: &Cx, changed: bool, output: Option<Output>) -> Self {
        if output.as_ref().is_some_and(|output| output.truncated) {
            cx.warn(format!("only the last {} MiB of a command's output were kept", KEPT >> 20));
        }
        Self { changed, output: output.map(Arc::new).ok_or_else(|| cx.unknown()) }
    }

    fn text(&self, stream: fn(&Output) -> String) -> String {
        self.output.as_deref().map_or_else(Clone::clone, stream)
    }
}

impl Object for Ran {
    const NAME: &'static str = "Command";
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text for the shell, or an array of words")]
#[schemars(title = "text or words")]
enum Command {
    Shell(String),
    Words(Vec<Word>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a whole number")]
#[schemars(title = "text")]
enum Word {
    Text(String),
    Number(i64),
}

impl Word {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl Command {
    fn text(&self) -> Result<String> {
        let text = match self {
            Self::Shell(text) => text.clone(),
            Self::Words(words) => quote::words(words.iter().map(Word::text)),
        };
        if text.trim().is_empty() { Err(Error::usage("the command is empty")) } else { Ok(text) }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RunOptions {
    /// Skips the command if this path exists.
    creates: Option<String>,
    /// Skips the command if this one, which must only read, exits 0.
    unless: Option<Command>,
    /// Skips the command unless one of these has changed since it last ran.
    watch: Option<Watched>,
    /// Environment variables, for `unless` and `undo` too.
    env: BTreeMap<String, Word>,
    /// Its input. Default: none.
    stdin: Bytes,
    /// When to end it. Default 1h.
    timeout: Option<Span>,
    /// A title to show in place of the command. It also keeps a resource the same when its command is edited.
    name: Option<String>,
    /// The command that removes what this one made. It needs a `name` and a guard.
    undo: Option<Command>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct QueryOptions {
    /// Environment variables.
    env: BTreeMap<String, Word>,
    /// Its input. Default: none.
    stdin: Bytes,
    /// When to end it. Default 1h.
    timeout: Option<Span>,
}

fn script(command: &Command, env: &BTreeMap<String, Word>) -> Result<String> {
    let export = |(name, value): (&String, &Word)| {
        let valid = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !valid || name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Error::usage(format!("`{name}` cannot name an environment variable")));
        }
        Ok(format!("export {name}={}\n", quote::word(&value.text())))
    };
    env.iter().map(export).chain([command.text()]).collect()
}

fn job(command: &Command, env: &BTreeMap<String, Word>, stdin: Bytes, timeout: Option<Span>) -> Result<Job> {
    let job = Job::shell(script(command, env)?).shown_as(command.text()?);
    Ok(job.stdin(stdin.0).timeout(timeout.unwrap_or(DEFAULT_TIMEOUT).0).logged())
}

async fn run(cx: Cx, Handle(host): Handle<Host>, command: Command, options: Option<RunOptions>) -> Result<Ran> {
    let RunOptions { creates, unless, watch, env, stdin, timeout, name, undo } = options.unwrap_or_default();
    let job = job(&command, &env, stdin, timeout)?;
    let guarded = creates.is_some() || unless.is_some() || watch.is_some();
    if undo.is_some() && !(guarded && name.is_some()) {
        return Err(Error::usage("`undo` needs a `name`, and one of `creates`, `unless` and `watch`"));
    }
    if !guarded {
        let label = host.label(name.unwrap_or(format!("run {}", command.text()?)));
        let output = cx.act(label, async |cx| host.reach.run(cx, &job).await?.or_fail("the command failed")).await?;
        return Ok(Ran::new(&cx, true, output));
    }
    let command = GuardedCommand {
        creates: creates.map(|path| host.path(&cx, &path)).transpose()?,
        unless: unless.map(|unless| script(&unless, &env)).transpose()?,
        watch: watch.map(|watch| watch.on(&cx, &host)).transpose()?,
        undo: undo.map(|undo| script(&undo, &env).map(|undo| cx.conceal(&undo))).transpose()?,
        host,
        name,
        job,
    };
    let converged = cx.converge(&command).await?;
    let output = converged.state.and_then(|state| state.output).or_else(|| (!converged.changed).then(Output::default));
    Ok(Ran::new(&cx, converged.changed, output))
}

async fn query(cx: Cx, Handle(host): Handle<Host>, command: Command, options: Option<QueryOptions>) -> Result<Ran> {
    let QueryOptions { env, stdin, timeout } = options.unwrap_or_default();
    let job = job(&command, &env, stdin, timeout)?;
    let read = async |cx: &Cx| cx.retry(QUERY_PATIENCE, async || host.reach.run(cx, &job).await).await;
    let output = cx.query(&host.key, host.label(format!("query {}", command.text()?)), read).await?;
    Ok(Ran::new(&cx, false, output))
}
