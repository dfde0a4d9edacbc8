//! `file`, `dir` and `block`.

use std::path::PathBuf;

use hl_engine::{Bytes, Cx, Error, Handle, Library, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Applied, Exclusive, Rivals, Word};
use crate::host::block::BlockRecord;
use crate::host::dir::{Dir, DirRecord};
use crate::host::file::FileRecord;
use crate::host::{Attributes, Block, Content, File, Host, Mode};

pub fn declare(library: &mut Library) {
    library.resource::<FileRecord>();
    library.resource::<DirRecord>();
    library.resource::<BlockRecord>();
    library
        .function("Host.file(path, options?)", file)
        .doc(
            "A file, replaced in one step and only if it differs. Missing parents are made, a link is followed, and \
             what is not declared stays as it is.",
        )
        .example(r#"localhost().file("app.conf", #{ content: "port = 80\n", mode: "0640" });"#);
    library
        .function("Host.dir(path, options?)", dir)
        .doc("A directory, with its parents.")
        .example(r#"localhost().dir("data/cache", #{ mode: "0750" });"#);
    library
        .function("Host.block(path, name, text, options?)", block)
        .doc("Lines between two marker comments in a file, the rest of which is left alone. A new block goes at the end.")
        .example(r#"localhost().block("hosts", "storage", "192.0.2.7 nas");"#);
    library
        .function("read_file(path)", read_file)
        .doc("The text of a file on this machine.")
        .example(r#"let key = read_file("~/.ssh/id_ed25519.pub");"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct FileOptions {
    /// What it holds. With neither this nor `source`, a missing file is made empty.
    content: Option<Bytes>,
    /// A file on this machine to copy.
    source: Option<PathBuf>,
    /// For a new file, the default is "0644".
    mode: Option<Mode>,
    /// A user's name or number.
    owner: Option<Word>,
    /// A group's name or number.
    group: Option<Word>,
    /// A command that must accept the new content before it is installed. `%s` stands for a file that holds it.
    validate: Option<String>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

impl Rivals for FileOptions {
    fn clash(&self) -> Option<[&'static str; 2]> {
        (self.content.is_some() && self.source.is_some()).then_some(["content", "source"])
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DirOptions {
    /// For a new directory, the default is "0755".
    mode: Option<Mode>,
    /// A user's name or number.
    owner: Option<Word>,
    /// A group's name or number.
    group: Option<Word>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct BlockOptions {
    /// What starts a comment in this file. Default "#".
    comment: Option<String>,
    /// A command that must accept the edited file before it is installed. `%s` stands for a copy of it.
    validate: Option<String>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

pub(super) fn attributes(mode: Option<Mode>, owner: Option<Word>, group: Option<Word>) -> Result<Attributes> {
    // chown would take these, and what it left would never match the declaration.
    let account = |given: Option<Word>| match given.as_ref().map(Word::text) {
        Some(name) if name.is_empty() || name.contains(':') => {
            Err(Error::usage(format!("`{name}` is not a user or a group")).hint("give `owner` and `group` apart"))
        }
        name => Ok(name),
    };
    Ok(Attributes { mode, owner: account(owner)?, group: account(group)? })
}

pub(super) fn validator(command: Option<String>) -> Result<Option<String>> {
    match command {
        Some(command) if !command.contains("%s") => {
            Err(Error::usage("`validate` needs `%s` where the file's path goes"))
        }
        command => Ok(command),
    }
}

async fn file(
    cx: Cx,
    Handle(host): Handle<Host>,
    path: String,
    options: Option<Exclusive<FileOptions>>,
) -> Result<Applied> {
    let FileOptions { content, source, mode, owner, group, validate, keep } = options.unwrap_or_default().0;
    let content = match (content, source) {
        (Some(content), _) => Some(Content::new(content.0)),
        (None, source) => source.map(|source| Content::of_file(cx.path(source))).transpose()?,
    };
    let attributes = attributes(mode, owner, group)?;
    let file = File { path: host.path(&cx, &path)?, host, content, attributes, validate: validator(validate)?, keep };
    Applied::of(&cx, &file.host, Some(&file.path), &file).await
}

async fn dir(cx: Cx, Handle(host): Handle<Host>, path: String, options: Option<DirOptions>) -> Result<Applied> {
    let DirOptions { mode, owner, group, keep } = options.unwrap_or_default();
    let dir = Dir { path: host.path(&cx, &path)?, host, attributes: attributes(mode, owner, group)?, keep };
    Applied::of(&cx, &dir.host, Some(&dir.path), &dir).await
}

async fn block(
    cx: Cx,
    Handle(host): Handle<Host>,
    path: String,
    name: String,
    text: String,
    options: Option<BlockOptions>,
) -> Result<Applied> {
    let BlockOptions { comment, validate, keep } = options.unwrap_or_default();
    let path = host.path(&cx, &path)?;
    let mut block = Block::new(&host, path.clone(), name, text, comment.as_deref().unwrap_or("#"))?;
    (block.validate, block.keep) = (validator(validate)?, keep);
    Applied::of(&cx, &host, Some(&path), &block).await
}

async fn read_file(cx: Cx, path: PathBuf) -> Result<String> {
    let path = cx.path(path);
    std::fs::read_to_string(&path).map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))
}
