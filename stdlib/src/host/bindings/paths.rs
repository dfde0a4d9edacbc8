//! `line`, `link`, `absent` and `absent_lines`.

use hl_engine::{Cx, Error, Handle, Library, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::validator;
use super::{Applied, Exclusive, KeepOptions, Rivals};
use crate::host::Host;
use crate::host::absent::{AbsenceRecord, AbsentLines, AbsentPath};
use crate::host::line::{Anchor, Line, LineRecord, Pattern};
use crate::host::link::{Link, LinkRecord};

pub fn declare(library: &mut Library) {
    library.resource::<LineRecord>();
    library.resource::<LinkRecord>();
    library.resource::<AbsenceRecord>();
    library
        .function("Host.line(path, line, options?)", line)
        .doc(
            "One line in a file, the rest of which is left alone. `destroy` takes out a line that was added, and \
             leaves one that replaced another.",
        )
        .example(r#"localhost().line("app.conf", "port = 80", #{ replaces: "^#?port " });"#);
    library
        .function("Host.link(path, target, options?)", link)
        .doc("A symbolic link at `path`. The target is taken as written, and need not exist.")
        .example(r#"localhost().link("current", "releases/2");"#);
    library
        .function("Host.absent(path, options?)", absent)
        .doc("Removes a file, a link or an empty directory, whoever made it. Nothing puts it back.")
        .example(r#"localhost().absent("releases/1", #{ recursive: true });"#);
    library
        .function("Host.absent_lines(path, pattern, options?)", absent_lines)
        .doc("Removes the lines that match a regular expression. Nothing puts them back.")
        .example(r#"localhost().absent_lines("app.conf", "^debug ");"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LineOptions {
    /// It takes the place of the line that matches this.
    replaces: Option<Pattern>,
    /// Lets `replaces` match several lines, of which this one is then all that is left.
    all: bool,
    /// A new line goes before the first that matches this. Default, and if none does: at the end.
    before: Option<Pattern>,
    /// A new line goes after the last that matches this.
    after: Option<Pattern>,
    /// A command that must accept the edited file before it is installed. `%s` stands for a copy of it.
    validate: Option<String>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

impl Rivals for LineOptions {
    fn clash(&self) -> Option<[&'static str; 2]> {
        (self.before.is_some() && self.after.is_some()).then_some(["before", "after"])
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AbsentOptions {
    /// Also removes a directory with all that is in it.
    recursive: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AbsentLinesOptions {
    /// A command that must accept the edited file before it is installed. `%s` stands for a copy of it.
    validate: Option<String>,
}

async fn line(
    cx: Cx,
    Handle(host): Handle<Host>,
    path: String,
    text: String,
    options: Option<Exclusive<LineOptions>>,
) -> Result<Applied> {
    let LineOptions { replaces, all, before, after, validate, keep } = options.unwrap_or_default().0;
    let text = text.trim_end_matches(['\n', '\r']).to_owned();
    if text.trim().is_empty() || text.contains(['\n', '\r']) {
        return Err(Error::usage("a line must be one line of text").hint("for several, use `block`"));
    }
    let anchor = match (before, after) {
        (None, None) => Anchor::End,
        (Some(before), _) => Anchor::BeforeFirst(before),
        (None, Some(after)) => Anchor::AfterLast(after),
    };
    let line =
        Line { path: host.path(&cx, &path)?, host, text, replaces, all, anchor, validate: validator(validate)?, keep };
    Applied::of(&cx, &line.host, Some(&line.path), &line).await
}

async fn link(
    cx: Cx,
    Handle(host): Handle<Host>,
    path: String,
    target: String,
    options: Option<KeepOptions>,
) -> Result<Applied> {
    if target.is_empty() {
        return Err(Error::usage("the link's target is empty"));
    }
    let link = Link { path: host.path(&cx, &path)?, host, target, keep: options.unwrap_or_default().keep };
    Applied::of(&cx, &link.host, Some(&link.path), &link).await
}

async fn absent(cx: Cx, Handle(host): Handle<Host>, path: String, options: Option<AbsentOptions>) -> Result<Applied> {
    // `releases/${old}` with an empty variable would otherwise mean all releases.
    if matches!(path.rsplit('/').next(), Some("" | "." | ".." | "~")) {
        return Err(Error::usage(format!("`{path}` does not end in a name")).hint("is a variable in it empty?"));
    }
    let absent = AbsentPath { path: host.path(&cx, &path)?, host, recursive: options.unwrap_or_default().recursive };
    Applied::of(&cx, &absent.host, Some(&absent.path), &absent).await
}

async fn absent_lines(
    cx: Cx,
    Handle(host): Handle<Host>,
    path: String,
    pattern: Pattern,
    options: Option<AbsentLinesOptions>,
) -> Result<Applied> {
    let validate = validator(options.unwrap_or_default().validate)?;
    let lines = AbsentLines { path: host.path(&cx, &path)?, host, pattern, validate };
    Applied::of(&cx, &lines.host, Some(&lines.path), &lines).await
}
