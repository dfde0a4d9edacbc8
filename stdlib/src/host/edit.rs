//! Changes a part of a file that is otherwise someone else's.

use hl_engine::{Cx, Error, Gate, Removal, Result};

use super::claims::{Claim, DECLARED, Wanted};
use super::lines::Lines;
use super::path::{Found, Kind, Place};
use super::{Attributes, Content, Host, Job, Reach};

const LARGEST_FILE: usize = 32 << 20;

impl Host {
    /// Reads a file in order to edit it, with what `first` prints. See [`Found::after`].
    pub(super) async fn open(&self, cx: &Cx, first: &Job, path: &str) -> Result<(String, Found)> {
        let (printed, found) = Found::after(cx, &self.reach, first, path, "", LARGEST_FILE).await?;
        found.require_editable()?;
        Claim::edit().stake(cx, self, &found.place.machine, &found.place.path);
        Ok((printed, found))
    }
}

impl Found {
    fn require_editable(&self) -> Result<()> {
        self.require(Kind::Regular)?;
        if self.kind == Kind::Regular && self.content.is_none() {
            let path = &self.place.path;
            return Err(Error::new(format!("{path} is too large to edit: over {} MiB", LARGEST_FILE >> 20)));
        }
        Ok(())
    }

    /// None, if it is absent.
    pub(super) fn bytes(&self) -> &[u8] {
        self.content.as_deref().unwrap_or_default()
    }

    /// Edits of one file take turns, or all but one would have to start again.
    pub(super) fn gate(&self, host: &Host) -> Gate {
        Gate::single(format!("{} on {}", self.place.path, host.name))
    }

    pub(super) async fn rewrite(&self, cx: &Cx, reach: &Reach, edited: Vec<u8>, validate: Option<&str>) -> Result<()> {
        Content::new(edited).install(cx, reach, self, &Attributes::default(), validate).await
    }
}

impl Place {
    /// Leaves what `rest` gives, and no file if that is nothing and the file was made for what is taken out.
    pub(super) async fn take_out(
        &self,
        cx: &Cx,
        reach: &Reach,
        rest: impl FnOnce(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Removal> {
        self.take_out_unless(cx, reach, |content| rest(content).map(Ok)).await
    }

    /// The same, where `rest` may instead give a reason to leave the file as it is.
    pub(super) async fn take_out_unless(
        &self,
        cx: &Cx,
        reach: &Reach,
        rest: impl FnOnce(&[u8]) -> Result<Result<Vec<u8>, &'static str>>,
    ) -> Result<Removal> {
        let found = self.look_when_idle(cx, reach, LARGEST_FILE).await?;
        if let Some(kept) = self.objection_to(&found) {
            return Ok(kept);
        }
        let wanted = Wanted::at(cx, &self.machine, &self.path);
        if wanted.as_ref().is_some_and(|wanted| wanted.whole) {
            return Ok(Removal::Released(DECLARED.to_owned()));
        }
        if matches!(found.kind, Kind::Directory | Kind::Special) {
            return Ok(Removal::Gone);
        }
        found.require_editable()?;
        let has = |content: &[u8], line: &str| Lines::of(content).texts().any(|text| text == line);
        let loses_a_declared_line = |rest: &[u8]| {
            wanted.iter().flat_map(|wanted| &wanted.lines).any(|line| has(found.bytes(), line) && !has(rest, line))
        };
        match rest(found.bytes()).map_err(|error| error.context(&self.path))? {
            Err(reason) => Ok(Removal::Kept(reason.to_owned())),
            Ok(rest) if loses_a_declared_line(&rest) => {
                Ok(Removal::Kept("it holds a line that the playbook declares".to_owned()))
            }
            Ok(rest) if rest.is_empty() && self.made.is_some() && wanted.is_none() => {
                self.remove(cx, reach, Kind::Regular).await
            }
            Ok(rest) if rest == found.bytes() => Ok(Removal::Gone),
            Ok(rest) => found.rewrite(cx, reach, rest, None).await.map(|()| Removal::Gone),
        }
    }
}
