//! A release that a playbook declares.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Mark, Resource, Result};
use serde_json::Value;

use super::chart::Chart;
use super::command::Transport;
use super::drift::Drift;
use super::lock::Lock;
use super::record::ReleaseRecord;
use super::storage::{ADOPTED, ReleaseId, Revision};
use crate::k8s::{self, Connection, Declared, Site, changes, mark};

/// A value under a key with one of these in its path is not shown, whether or not it came from `secret`.
const PRIVATE: [&str; 6] = ["pass", "secret", "token", "key", "credential", "auth"];

pub struct Release<'a> {
    pub connection: &'a Connection,
    pub id: ReleaseId,
    pub wanted: Wanted,
    pub transport: Transport,
    pub wait: bool,
    pub timeout: Duration,
    pub keep: bool,
}

/// What a release is compared with.
pub struct Wanted {
    pub chart: Chart,
    pub values: Value,
    pub mark: Mark,
    pub adopt: bool,
}

pub struct State {
    site: Site,
    pub latest: Option<Revision>,
    /// Looked for only if the release needs no upgrade.
    pub drift: Drift,
    /// The latest revision is pending, and no one else's operation stands behind it.
    pub(super) was_interrupted: bool,
    holds_data: bool,
}

impl Wanted {
    /// How the chart and the values differ from those of a revision.
    pub fn changes(&self, installed: &Revision) -> Vec<Change> {
        let private = |field: &str| PRIVATE.iter().any(|word| field.to_lowercase().contains(word));
        [self.chart.changes(installed), changes::between("values", &installed.values, &self.values, &private)].concat()
    }

    pub fn needs_upgrade(&self, latest: Option<&Revision>) -> bool {
        latest.is_none_or(|latest| latest.status != "deployed" || !self.changes(latest).is_empty())
    }

    /// The mark, and whether the release was someone else's first.
    pub fn labels(&self, latest: Option<&Revision>) -> Vec<(&'static str, String)> {
        let adopted = latest.is_some_and(|latest| !latest.is_uninstalled() && !latest.is_made_by(&self.mark));
        mark::labels(&self.mark).into_iter().chain([(ADOPTED, adopted.to_string())]).collect()
    }

    fn diff(&self, id: &ReleaseId, latest: Option<&Revision>, drift: &[Change]) -> Result<Diff> {
        let Some(latest) = latest.filter(|latest| !latest.is_uninstalled()) else { return Ok(Diff::Create) };
        if !self.adopt {
            self.mark.claim(format!("the {id}"), latest.mark().as_ref())?;
        }
        let former = latest.mark().map_or_else(|| "(none)".to_owned(), |mark| mark.stack);
        let owner = (!latest.is_marked(&self.mark)).then(|| Change::new("stack", former, &self.mark.stack));
        let status = Change::between("status", latest.status.as_str(), Some("deployed"));
        Ok(Diff::of([owner, status].into_iter().chain([&self.changes(latest), drift].concat().into_iter().map(Some))))
    }
}

impl Resource for Release<'_> {
    type State = State;
    type Record = ReleaseRecord;

    fn identity(&self) -> Identity {
        (self.connection.identity::<ReleaseRecord>(format!("{}/{}", self.id.namespace, self.id.name), &self.id))
            .needs([self.connection.namespace_key(&self.id.namespace)])
            .keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&ReleaseRecord>) -> Result<State> {
        let api = self.connection.api()?;
        Declared::add(cx, &api.site, self.id.to_string()).await;
        let latest = self.id.latest(api).await?;
        let (drift, holds_data) = match &latest {
            Some(latest) if !self.wanted.needs_upgrade(Some(latest)) => {
                let drift = Drift::find(cx, api, &self.id, latest).await?;
                let holds_data = drift.live.iter().any(|(_, object)| k8s::holds_data(object));
                (drift, holds_data)
            }
            Some(latest) => (Drift::default(), latest.objects().iter().any(k8s::holds_data)),
            // An install that is cut short may leave claims that no one has seen.
            None => (Drift::default(), true),
        };
        let was_interrupted = latest.as_ref().is_some_and(|latest| {
            let was_begun_here = recorded.is_some_and(|record| record.underway || latest.status == "uninstalling");
            latest.is_pending() && was_begun_here && latest.is_from_hl() && latest.is_marked(&self.wanted.mark)
        });
        Ok(State { site: api.site.clone(), latest, drift, was_interrupted, holds_data })
    }

    fn diff(&self, state: &State) -> Result<Diff> {
        self.wanted.diff(&self.id, state.latest.as_ref(), &state.drift.changes)
    }

    async fn apply(&self, cx: &Cx, state: State) -> Result<State> {
        let api = self.connection.api()?;
        let lock = Lock::take(cx, &api.site, &self.id).await?;
        if lock.was_held {
            return Err(Error::transient("the helm of an interrupted run has only just ended"));
        }
        match &state.latest {
            Some(latest) if !self.wanted.needs_upgrade(Some(latest)) && !state.drift.needs_upgrade => {
                if !latest.is_marked(&self.wanted.mark) {
                    latest.relabel(api, &self.wanted.labels(Some(latest))).await?;
                }
                state.drift.repair(cx, api).await?;
            }
            _ => self.install(cx, &lock, &state).await?,
        }
        self.observe(cx, None).await
    }

    fn record(&self, state: &State) -> ReleaseRecord {
        let latest = state.latest.as_ref();
        let underway = match latest {
            Some(latest) if latest.is_pending() => state.was_interrupted,
            _ => self.wanted.needs_upgrade(latest) || state.drift.needs_upgrade,
        };
        ReleaseRecord { site: state.site.clone(), id: self.id.clone(), underway }
    }

    fn made_by_stack(&self, state: &State) -> bool {
        state.latest.as_ref().is_some_and(|latest| latest.is_made_by(&self.wanted.mark))
    }

    fn holds_data(&self, state: &State) -> bool {
        state.holds_data
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::chart::Source;
    use super::*;

    #[test]
    fn a_release_is_compared_by_owner_status_and_values() {
        let id = ReleaseId { namespace: "shop".to_owned(), name: "web".to_owned() };
        let diff = |status: &str, owner: &str, values: Value, adopt| {
            let source = Source::Url("oci://example.test/web".to_owned());
            let wanted = Wanted {
                chart: Chart::new(source, None).unwrap(),
                values: json!({ "replicas": 2.0, "adminPassword": "new" }),
                mark: Mark { stack: "mine".to_owned(), id: "mine".to_owned() },
                adopt,
            };
            let secret = json!({ "metadata": { "labels": { "hl/stack": owner, "hl/stack-id": owner } } });
            let latest =
                Revision { status: status.to_owned(), chart: "web".to_owned(), values, secret, ..Revision::default() };
            wanted.diff(&id, Some(&latest), &[]).map_err(|error| error.to_string())
        };
        let values = |replicas, password| json!({ "replicas": replicas, "adminPassword": password });
        let update = |change| Ok(Diff::Update(vec![change]));
        for (status, owner, values, adopt, expected) in [
            ("deployed", "mine", values(2, "new"), false, Ok(Diff::Same)),
            ("deployed", "mine", values(1, "new"), false, update(Change::new("values.replicas", 1, "2.0"))),
            ("deployed", "mine", values(2, "old"), false, update(Change::named("values.adminPassword"))),
            ("failed", "mine", values(2, "new"), false, update(Change::new("status", "failed", "deployed"))),
            ("uninstalled", "other", values(2, "new"), false, Ok(Diff::Create)),
            ("deployed", "other", values(2, "new"), true, update(Change::new("stack", "other", "mine"))),
            (
                "deployed",
                "other",
                values(2, "new"),
                false,
                Err("the release shop/web belongs to the stack `other`".into()),
            ),
        ] {
            assert_eq!(diff(status, owner, values, adopt), expected, "{status} {owner}");
        }
    }
}
