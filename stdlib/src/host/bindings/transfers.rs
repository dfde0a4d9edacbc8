//! `upload`, `fetch` and `download`.

use std::path::PathBuf;

use hl_engine::{Cx, Error, Handle, Library, Result, known};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::attributes;
use super::{Applied, Checksum, Word};
use crate::host::fetch::Fetch;
use crate::host::upload::{Upload, UploadRecord};
use crate::host::{Content, File, Host, Mode};

pub fn declare(library: &mut Library) {
    library.resource::<UploadRecord>();
    library
        .function("Host.upload(source, path, options?)", upload)
        .doc(
            "Copies what is in a directory on this machine into `path`, sending only the files that differ. What else \
             is there is left alone.",
        )
        .example(r#"localhost().upload("site", "/srv/www", #{ purge: true });"#);
    library
        .function("Host.fetch(path, destination)", fetch)
        .doc(
            "Copies a file, or the files in a directory, to this machine. It is an action that happens only if \
             something differs, and the copy is never removed.",
        )
        .example(r#"ssh::host("nas.lan").fetch("/etc/exports", "backups/exports");"#);
    library
        .function("Host.download(url, path, options)", download)
        .doc("A file that the host downloads with curl or wget, unless it has the checksum already.")
        .example(
            r#"localhost().download("https://example.org/tool", "bin/tool", #{
    sha256: "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    mode: "0755",
});"#,
        );
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct UploadOptions {
    /// For every file. Default: its source's, less the right of others to write.
    mode: Option<Mode>,
    /// For every file, and every directory that it makes.
    owner: Option<Word>,
    /// The same.
    group: Option<Word>,
    /// Removes what it once uploaded and the source no longer has.
    purge: bool,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DownloadOptions {
    /// What the file must have. Another download is not installed.
    sha256: Checksum,
    /// For a new file, the default is "0644".
    mode: Option<Mode>,
    /// A user's name or number.
    owner: Option<Word>,
    /// A group's name or number.
    group: Option<Word>,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
}

async fn upload(
    cx: Cx,
    Handle(host): Handle<Host>,
    source: PathBuf,
    path: String,
    options: Option<UploadOptions>,
) -> Result<Applied> {
    let UploadOptions { mode, owner, group, purge, keep } = options.unwrap_or_default();
    if !known(&source.to_string_lossy()) {
        return Err(Error::unknowable("the directory to upload"));
    }
    let path = host.path(&cx, &path)?;
    let mut upload = Upload::new(&host, &cx.path(source), path.clone())?;
    (upload.attributes, upload.purge, upload.keep) = (attributes(mode, owner, group)?, purge, keep);
    Applied::of(&cx, &host, Some(&path), &upload).await
}

async fn fetch(cx: Cx, Handle(host): Handle<Host>, path: String, destination: PathBuf) -> Result<Applied> {
    let fetch = Fetch { path: host.path(&cx, &path)?, host, local: cx.path(destination) };
    Ok(Applied::new(&fetch.host, None, fetch.run(&cx).await?))
}

async fn download(
    cx: Cx,
    Handle(host): Handle<Host>,
    url: String,
    path: String,
    options: DownloadOptions,
) -> Result<Applied> {
    let DownloadOptions { sha256, mode, owner, group, keep } = options;
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    if known(&url) && (!is_web || url.contains(|c: char| c.is_whitespace() || "\"\\".contains(c))) {
        return Err(Error::usage("the URL must begin with https:// or http://, and have no space, quote or backslash"));
    }
    let (content, attributes) = (Some(Content::at_url(url, sha256.0)), attributes(mode, owner, group)?);
    let file = File { path: host.path(&cx, &path)?, host, content, attributes, validate: None, keep };
    Applied::of(&cx, &file.host, Some(&file.path), &file).await
}
