//! A repository of charts, in Git or served over HTTP.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Mark, Poll, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::Client;
use super::server::Rancher;
use super::sharing::Sharing;
use crate::k8s::json::Fields as _;
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Gateway, Known, mark};

const REPOSITORY: Known = Known("catalog.cattle.io/v1", "ClusterRepo", "clusterrepos");

pub struct Repository<'a> {
    pub rancher: &'a Rancher,
    pub name: &'a str,
    /// `gitRepo` and perhaps `gitBranch`, or `url`.
    pub spec: Value,
    pub sharing: Sharing,
    pub keep: bool,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct RepositoryRecord {
    gateway: Gateway,
    name: String,
    sharing: Sharing,
}

fn source(spec: &Value) -> &str {
    let given = Some(spec.text("/gitRepo")).filter(|git| !git.is_empty()).unwrap_or(spec.text("/url"));
    given.trim_end_matches('/').trim_end_matches(".git")
}

impl Repository<'_> {
    fn is_like(&self, live: &Value) -> bool {
        let branch = self.spec.text("/gitBranch");
        source(&live["spec"]) == source(&self.spec) && (branch.is_empty() || live.text("/spec/gitBranch") == branch)
    }

    pub async fn await_index(&self, cx: &Cx, name: &str, timeout: Duration) -> Result<()> {
        let local = self.rancher.client(cx)?.local();
        let look = async || {
            let live = local.get(&REPOSITORY.named(name).path()).await?.unwrap_or_default();
            Ok(match readiness::of_condition(&live, "Downloaded") {
                Readiness::Pending(why) | Readiness::Failed(why) => Poll::Pending(why),
                _ if live.text("/status/indexConfigMapName").is_empty() => Poll::Pending("it has no index".to_owned()),
                Readiness::Ready => Poll::Ready(()),
            })
        };
        let waited = cx.wait(format!("the repository {name}"), timeout, look).await;
        waited.map_err(|error| error.hint(format!("check that Rancher's pods can reach {}", source(&self.spec))))
    }
}

impl Resource for Repository<'_> {
    type State = Option<Value>;
    type Record = RepositoryRecord;

    fn identity(&self) -> Identity {
        self.rancher.identity::<RepositoryRecord>(self.name, format!("repository {}", self.name)).keep(self.keep)
    }

    /// One with the same source will do, whatever its name.
    async fn observe(&self, cx: &Cx, _: Option<&RepositoryRecord>) -> Result<Option<Value>> {
        let all = self.rancher.client(cx)?.local().list(&REPOSITORY.collection(None)).await?;
        let candidates = all.into_iter().filter(|live| self.is_like(live) || live.name() == self.name);
        match candidates.max_by_key(|live| (self.is_like(live), live.name() == self.name)) {
            Some(live) if live.is_terminating() => Err(Error::transient(format!("{} is being deleted", live.name()))),
            found => Ok(found),
        }
    }

    fn diff(&self, live: &Option<Value>) -> Result<Diff> {
        let Some(live) = live else { return Ok(Diff::Create) };
        if self.is_like(live) {
            return Ok(Diff::Same);
        }
        let (found, branch) = (source(&live["spec"]), live.text("/spec/gitBranch"));
        if !self.sharing.owns(live, &self.mark) {
            return Err(Error::new(format!("Rancher's repository `{}` is another: {found} {branch}", self.name))
                .hint("give yours another name"));
        }
        Ok(Diff::of([
            Change::between("source", found, Some(source(&self.spec))),
            Change::between("branch", branch, self.spec["gitBranch"].as_str()),
        ]))
    }

    async fn apply(&self, cx: &Cx, live: Option<Value>) -> Result<Option<Value>> {
        let (local, address) = (self.rancher.client(cx)?.local(), REPOSITORY.named(self.name));
        if live.is_some() {
            let spec: Value =
                ["gitRepo", "gitBranch", "url"].map(|it| (it, self.spec[it].clone())).into_iter().collect();
            return local.merge(&address.path(), &json!({ "spec": spec })).await.map(Some);
        }
        let mut fields = json!({ "spec": self.spec });
        mark::put_on(&mut fields, &self.mark);
        local.make(&address, fields).await.map(Some)
    }

    fn record(&self, live: &Option<Value>) -> RepositoryRecord {
        let name = live.as_ref().map_or(self.name, Value::name).to_owned();
        RepositoryRecord { gateway: self.rancher.gateway.clone(), name, sharing: self.sharing.clone() }
    }

    fn made_by_stack(&self, live: &Option<Value>) -> bool {
        live.as_ref().is_some_and(|live| self.sharing.owns(live, &self.mark))
    }

    fn fingerprint(&self, live: &Option<Value>) -> Option<String> {
        live.as_ref().map(|live| live.text("/metadata/uid").to_owned())
    }
}

impl Record for RepositoryRecord {
    const KIND: &'static str = "rancher.repository";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let (client, address) = (Client::open(cx, &self.gateway)?, REPOSITORY.named(&self.name));
        let Some(live) = client.local().get(&address.path()).await? else { return Ok(Removal::Gone) };
        if let Some(removal) = self.sharing.objection(cx, &client, &live).await? {
            return Ok(removal);
        }
        client.local().delete_exactly(&address.path(), Some(live.text("/metadata/uid"))).await?;
        client.local().await_absence(cx, &address).await.map(|()| Removal::Gone)
    }
}
