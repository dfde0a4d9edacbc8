//! Lines between two markers, in a file that is otherwise someone else's.

use std::ops::Range;

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::path::{Found, Place};
use super::{Host, Job, Reach};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Markers {
    begin: String,
    end: String,
}

impl Markers {
    /// The block with its markers, and the text between them.
    fn find(&self, content: &[u8]) -> Result<Option<(Range<usize>, Range<usize>)>> {
        let lines_of = |marker: &str| -> Vec<Range<usize>> {
            let lines = content.split_inclusive(|byte| *byte == b'\n').scan(0, |at, line| {
                *at += line.len();
                Some((*at - line.len()..*at, line))
            });
            lines.filter(|(_, line)| line.trim_ascii() == marker.as_bytes()).map(|(range, _)| range).collect()
        };
        match (lines_of(&self.begin).as_slice(), lines_of(&self.end).as_slice()) {
            ([], []) => Ok(None),
            ([begin], [end]) if begin.end <= end.start => Ok(Some((begin.start..end.end, begin.end..end.start))),
            _ => Err(Error::new(format!("the lines `{}` and `{}` are not one pair", self.begin, self.end))
                .hint("hl cannot tell where its block ends; mend or remove those lines")),
        }
    }

    /// `content` with the block set to `text`, or without the block.
    fn edit(&self, content: &[u8], text: Option<&str>) -> Result<Vec<u8>> {
        let block = text.map(|text| format!("{}\n{text}{}\n", self.begin, self.end)).unwrap_or_default();
        Ok(match self.find(content)? {
            Some((whole, _)) => [&content[..whole.start], block.as_bytes(), &content[whole.end..]].concat(),
            None if block.is_empty() || content.is_empty() || content.ends_with(b"\n") => {
                [content, block.as_bytes()].concat()
            }
            None => [content, b"\n", block.as_bytes()].concat(),
        })
    }
}

pub struct Block {
    host: Host,
    path: String,
    name: String,
    text: String,
    markers: Markers,
    pub validate: Option<String>,
    pub keep: bool,
}

#[derive(Serialize, Deserialize)]
pub struct BlockRecord {
    reach: Reach,
    #[serde(flatten)]
    place: Place,
    markers: Markers,
}

impl Block {
    /// `comment` is what starts a comment in that file.
    pub fn new(host: &Host, path: String, name: String, mut text: String, comment: &str) -> Result<Self> {
        if name.trim().is_empty() || format!("{name}{comment}").contains(['\n', '\r']) {
            return Err(Error::usage("a block's name must be one line of text"));
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let marker = |which| format!("{comment} hl: {which} {name}").trim().to_owned();
        let markers = Markers { begin: marker("begin"), end: marker("end") };
        if !matches!(markers.find(text.as_bytes()), Ok(None)) {
            return Err(Error::usage("a block's text cannot hold its own markers"));
        }
        Ok(Self { host: host.clone(), path, name, text, markers, validate: None, keep: false })
    }
}

impl Resource for Block {
    type State = Found;
    type Record = BlockRecord;

    fn identity(&self) -> Identity {
        let title = format!("block {} in {}", self.name, self.path);
        self.host.identity::<BlockRecord>(format!("{}#{}", self.path, self.name), title).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&BlockRecord>) -> Result<Found> {
        let (_, found) = self.host.open(cx, &Job::shell(":"), &self.path).await?;
        Ok(found.recalling(recorded.map(|record| &record.place)))
    }

    fn diff(&self, found: &Found) -> Result<Diff> {
        let block = self.markers.find(found.bytes()).map_err(|error| error.context(&self.path))?;
        Ok(match block.map(|(_, inner)| &found.bytes()[inner]) {
            None => Diff::Create,
            Some(text) if text == self.text.as_bytes() => Diff::Same,
            Some(_) if !found.is_public() => Diff::Update(vec![Change::named("text")]),
            Some(text) => Diff::Update(vec![Change::text("text", String::from_utf8_lossy(text), &self.text)]),
        })
    }

    async fn apply(&self, cx: &Cx, found: Found) -> Result<Found> {
        let edited = self.markers.edit(found.bytes(), Some(&self.text))?;
        found.rewrite(cx, &self.host.reach, edited, self.validate.as_deref()).await?;
        Ok(found)
    }

    fn record(&self, found: &Found) -> BlockRecord {
        BlockRecord { reach: self.host.reach.clone(), place: found.place.clone(), markers: self.markers.clone() }
    }

    fn gate(&self, found: &Found) -> Option<Gate> {
        Some(found.gate(&self.host))
    }

    fn fingerprint(&self, found: &Found) -> Option<String> {
        Some(format!("{}/{}", found.place.fingerprint(), self.markers.begin))
    }

    fn made_by_stack(&self, _: &Found) -> bool {
        true
    }
}

impl Record for BlockRecord {
    const KIND: &'static str = "host.block";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        self.place.take_out(cx, &self.reach, |content| self.markers.edit(content, None)).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn markers() -> Markers {
        Markers { begin: "# begin".to_owned(), end: "# end".to_owned() }
    }

    #[test]
    fn a_block_is_replaced_where_it_stands() {
        let edited = markers().edit(b"a\n  # begin\r\nold\n# end\nz", Some("new\n")).unwrap();
        assert_eq!(edited, b"a\n# begin\nnew\n# end\nz");
    }

    #[test]
    fn broken_markers_are_refused_rather_than_guessed_at() {
        for content in ["# begin\nmine\n", "# end\n# begin\n", "# begin\n# end\n# begin\n# end\n"] {
            assert!(markers().edit(content.as_bytes(), Some("")).is_err(), "{content}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_rest_of_the_file_survives(mut file in any::<Vec<u8>>(), first in "([a-z ]*\n)*", second in "([a-z ]*\n)*") {
            file.push(b'\n');
            let once = markers().edit(&file, Some(&first)).unwrap();
            let twice = markers().edit(&once, Some(&second)).unwrap();
            prop_assert_eq!(&twice, &markers().edit(&file, Some(&second)).unwrap());
            prop_assert_eq!(markers().edit(&twice, None).unwrap(), file);
        }
    }
}
