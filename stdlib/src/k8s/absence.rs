//! An object that must not exist.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::Reference;
use super::json::Fields as _;
use super::{Address, Connection};

const STAYS: &str = "hl does not bring back what it deleted";

pub struct Absence<'a> {
    pub connection: &'a Connection,
    pub target: Reference,
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct AbsenceRecord {}

impl Resource for Absence<'_> {
    type State = Option<(Address, Value)>;
    type Record = AbsenceRecord;

    fn identity(&self) -> Identity {
        self.connection.identity::<AbsenceRecord>(&self.target, format!("absence of {}", self.target)).stays(STAYS)
    }

    async fn observe(&self, cx: &Cx, _: Option<&AbsenceRecord>) -> Result<Self::State> {
        let api = self.connection.api()?;
        // A kind that has been removed has no objects, but neither has one that is misspelt.
        if api.locate(&self.target).await?.is_none() {
            let (kind, survey) = (&self.target.kind, api.discovery.survey().await?);
            if let Some(meant) = hl_engine::nearest(kind, survey.names()) {
                cx.warn(format!("the cluster serves no kind `{kind}`; did you mean `{meant}`?"));
            }
            return Ok(None);
        }
        api.find(&self.target).await
    }

    fn diff(&self, state: &Self::State) -> Result<Diff> {
        Ok(Diff::of([state.as_ref().map(|_| Change::new("object", "present", "deleted"))]))
    }

    async fn apply(&self, cx: &Cx, state: Self::State) -> Result<Self::State> {
        if let Some((address, live)) = state {
            let api = self.connection.api()?;
            if !live.is_terminating() {
                let deleted = api.client.delete_exactly(&address.path(), Some(live.text("/metadata/uid"))).await;
                deleted.map_err(|error| error.context(format!("cannot delete {address}")))?;
            }
            api.await_gone(cx, &address, &live, self.timeout).await?;
        }
        Ok(None)
    }

    fn record(&self, _: &Self::State) -> AbsenceRecord {
        AbsenceRecord {}
    }
}

impl Record for AbsenceRecord {
    const KIND: &'static str = "k8s.absence";

    async fn remove(&self, _: &Cx) -> Result<Removal> {
        Ok(Removal::Kept(STAYS.to_owned()))
    }
}
