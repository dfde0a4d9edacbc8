//! Takes an upload's steps. Small files travel together as archives, and large ones are streamed alone.

use hl_engine::{Context as _, Cx, Error, Result};

use super::source::Item;
use super::{Present, Step, Upload, UploadState};
use crate::host::content::UPLOAD;
use crate::host::path::{Found, Place};
use crate::host::{Attributes, Content, Job, Reach, digest, quote};

const SCRIPT: &str = include_str!("../scripts/upload.sh");
/// The size at which a file goes alone, and at which an archive is sent.
const LARGE: u64 = 8 << 20;

/// Calls of the functions in `upload.sh`, and the files that they need.
#[derive(Default)]
struct Batch {
    calls: Vec<String>,
    files: Vec<Vec<u8>>,
    size: u64,
}

impl Batch {
    fn call(&mut self, words: &[&str]) {
        self.calls.push(format!("{} || exit", quote::words(words)));
    }

    fn call_with(&mut self, words: &[&str], attributes: &Attributes) {
        let attributes = attributes.arguments();
        self.call(&words.iter().copied().chain(attributes.iter().map(String::as_str)).collect::<Vec<_>>());
    }

    /// The files are named by number, so that no tar has to agree on how to store a name.
    fn archive(&self) -> std::io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for (number, content) in self.files.iter().enumerate() {
            let mut header = tar::Header::new_ustar();
            header.set_entry_type(tar::EntryType::Regular);
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, number.to_string(), content.as_slice())?;
        }
        archive.into_inner()
    }

    async fn send(&mut self, cx: &Cx, reach: &Reach, root: &Place) -> Result<()> {
        let batch = std::mem::take(self);
        if batch.calls.is_empty() {
            return Ok(());
        }
        let (unpack, archive) = match batch.files.len() {
            0 => ("", Vec::new()),
            _ => ("unpack || exit", batch.archive().context("cannot pack the files")?),
        };
        let job = Job::script(&format!("{SCRIPT}\n{unpack}\n{}", batch.calls.join("\n")), [&root.path]);
        let output = reach.run(cx, &job.stdin(archive).exclusive(&root.lock()).timeout(UPLOAD)).await?;
        output.or_fail(format!("cannot change what is in {}", root.path)).map(drop)
    }
}

impl Upload {
    pub(super) async fn transfer(&self, cx: &Cx, state: &UploadState) -> Result<()> {
        let (reach, root) = (&self.host.reach, &state.root.place);
        let (steps, mut batch) = (self.steps(state)?, Batch::default());
        for (done, (name, step)) in steps.iter().enumerate() {
            let Some(item) = self.items.get(*name) else {
                batch.call(&["discard", name, state.made.get(*name).map_or("", String::as_str)]);
                continue;
            };
            let attributes = self.attributes_of(item);
            match item {
                _ if *step == Step::SetAttributes => batch.call_with(&["adjust", name], &attributes),
                Item::Directory(mode) => {
                    batch.call_with(&["directory", name], &Attributes { mode: Some(*mode), ..attributes });
                }
                Item::Link(target) => batch.call(&["symlink", name, target]),
                Item::File { source, size: LARGE.., .. } => {
                    batch.send(cx, reach, root).await?;
                    cx.progress(format!("sending {name}"));
                    let found = Found::at(cx, reach, &format!("{}/{name}", root.path), "", 1).await?;
                    Content::of_file(source.clone())?.install(cx, reach, &found, &attributes, None).await?;
                }
                Item::File { source, size, digest: expected, .. } => {
                    let content = std::fs::read(source).context(format!("cannot read {}", source.display()))?;
                    if digest(&content) != *expected {
                        return Err(Error::new(format!("{} changed during the upload", source.display())));
                    }
                    let old = if let Some(Present::File(old, _)) = state.present.get(*name) { Some(old) } else { None };
                    batch.call_with(&["put", &batch.files.len().to_string(), name], &attributes.over(old));
                    batch.files.push(content);
                    batch.size += size;
                }
            }
            if batch.size >= LARGE || batch.calls.len() >= 2000 {
                cx.progress(format!("{done} of {} changes", steps.len()));
                batch.send(cx, reach, root).await?;
            }
        }
        batch.send(cx, reach, root).await
    }
}

/// `names` has what is in a directory before that directory, each with its kind if that is known.
pub async fn discard(cx: &Cx, reach: &Reach, root: &Place, names: &[(&str, &str)]) -> Result<()> {
    let mut batch = Batch::default();
    for &(name, kind) in names {
        // What a large file's upload leaves if the host loses power.
        let mut file = root.clone();
        name.clone_into(&mut file.path);
        batch.call(&["discard", &file.temporary()]);
        batch.call(&["discard", name, kind]);
    }
    batch.send(cx, reach, root).await
}
