//! Says which file a position is in.
//!
//! Rhai names the file of the function that is running, which is the wrong one for a closure that was passed to a
//! module. So each file is compiled at line numbers of its own, and the line alone tells.

use std::sync::Mutex;

use rhai::Position;

use super::sources::Source;
use crate::error::Location;
use crate::run::locked;
use crate::{Error, Result};

/// Rhai stops counting here.
const LAST_LINE: usize = u16::MAX as usize;

#[derive(Default)]
pub(crate) struct Atlas(Mutex<Vec<Page>>);

struct Page {
    source: String,
    /// The lines before its first.
    offset: usize,
    end: usize,
    /// Where text was put in that the author did not write, and how many characters.
    insertions: Vec<(Position, usize)>,
}

impl Atlas {
    /// How many blank lines go in front of `source`.
    pub(super) fn offset(&self, source: &Source) -> Result<usize> {
        let mut pages = locked(&self.0);
        if let Some(page) = pages.iter().find(|page| page.source == source.id) {
            return Ok(page.offset);
        }
        let offset = pages.last().map_or(0, |page| page.end);
        let end = offset + source.text.split('\n').count();
        if offset > 0 && end >= LAST_LINE {
            return Err(Error::usage(format!("the playbook and its modules have over {LAST_LINE} lines together"))
                .hint("move data into a variable file"));
        }
        pages.push(Page { source: source.id.clone(), offset, end, insertions: Vec::new() });
        Ok(offset)
    }

    /// `places` are in order, and count in the text as it was.
    pub(super) fn inserted(&self, source: &Source, places: &[Position], width: usize) {
        if let Some(page) = locked(&self.0).iter_mut().find(|page| page.source == source.id) {
            page.insertions = places.iter().map(|place| (*place, width)).collect();
        }
    }

    pub fn locate(&self, position: Position) -> Option<Location> {
        let line = position.line().filter(|line| *line < LAST_LINE)?;
        let pages = locked(&self.0);
        let page = pages.iter().find(|page| line <= page.end)?;
        let mut column = position.position().unwrap_or(1);
        for (place, width) in page.insertions.iter().filter(|(place, _)| place.line() == Some(line)) {
            if place.position().is_some_and(|start| column > start + width) {
                column -= width;
            }
        }
        Some(Location { source: page.source.clone(), line: line - page.offset, column })
    }
}
