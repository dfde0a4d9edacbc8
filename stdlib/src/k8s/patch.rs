//! A change to some fields of an object that something else made.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Poll, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::Reference;
use super::{Address, Connection, Mode, changes, secret};

const MANAGER: &str = "hl-patch";
const STAYS: &str = "hl does not undo a patch";

pub struct Patch<'a> {
    pub connection: &'a Connection,
    pub target: Reference,
    pub patch: Value,
    /// How long to wait for the object to exist.
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct PatchRecord {}

impl Patch<'_> {
    async fn send(&self, cx: &Cx, address: &Address, live: &Value, mode: Mode) -> Result<Value> {
        let mut patch = self.patch.clone();
        if secret::is_secret(live) {
            secret::encode(&mut patch)?;
            secret::mask(cx, &patch);
        }
        let reply = self.connection.api()?.client.patch(&address.path(), &patch, MANAGER, mode).await?;
        reply.into_json().map_err(|error| match secret::is_secret(live) {
            // The server's refusal quotes the whole of the patched object.
            true if !error.is_transient() => Error::new("the API server refused it, in words that may hold its values"),
            _ => error,
        })
    }

    fn refused(&self, error: Error) -> Error {
        error.context(format!("cannot patch {}", self.target))
    }
}

impl Resource for Patch<'_> {
    /// What the patch would change, if the object exists.
    type State = Option<Vec<Change>>;
    type Record = PatchRecord;

    fn identity(&self) -> Identity {
        // Two patches of one object are told apart by their fields. Values may be secret.
        let name = format!("{} {}", self.target, fields(&self.patch).join(","));
        self.connection.identity::<PatchRecord>(name, format!("patch of {}", self.target)).stays(STAYS)
    }

    async fn observe(&self, cx: &Cx, _: Option<&PatchRecord>) -> Result<Self::State> {
        let Some((address, live)) = self.connection.api()?.find(&self.target).await? else { return Ok(None) };
        let outcome = self.send(cx, &address, &live, Mode::DryRun).await.map_err(|error| self.refused(error))?;
        changes::of_object("", &live, &outcome).map(Some)
    }

    fn diff(&self, state: &Self::State) -> Result<Diff> {
        let changes = state.clone().unwrap_or_else(|| fields(&self.patch).into_iter().map(Change::named).collect());
        Ok(Diff::of(changes.into_iter().map(Some)))
    }

    async fn apply(&self, cx: &Cx, _: Self::State) -> Result<Self::State> {
        let api = self.connection.api()?;
        let address = api.await_address(cx, &self.target, self.timeout).await?;
        let look = async || {
            let live = api.client.get(&address.path()).await?;
            Ok(live.map_or_else(|| Poll::Pending("it does not exist".to_owned()), Poll::Ready))
        };
        let live = cx.wait(&address, self.timeout, look).await?;
        self.send(cx, &address, &live, Mode::Write).await.map_err(|error| self.refused(error))?;
        Ok(Some(Vec::new()))
    }

    fn record(&self, _: &Self::State) -> PatchRecord {
        PatchRecord {}
    }
}

impl Record for PatchRecord {
    const KIND: &'static str = "k8s.patch";

    async fn remove(&self, _: &Cx) -> Result<Removal> {
        Ok(Removal::Kept(STAYS.to_owned()))
    }
}

fn fields(patch: &Value) -> Vec<String> {
    let of_entry = |(key, value): (&String, &Value)| match fields(value) {
        inner if inner.is_empty() => vec![key.clone()],
        inner => inner.iter().map(|field| format!("{key}.{field}")).collect(),
    };
    patch.as_object().into_iter().flatten().flat_map(of_entry).collect()
}
