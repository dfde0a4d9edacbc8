//! A chart that Rancher installs on its own cluster. Helm runs in an Operation, but only the App says how it went.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Key, Mark, Poll, Record, Removal, Resource, Result};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::Client;
use super::server::Rancher;
use super::sharing::Sharing;
use crate::digest::digest;
use crate::k8s::json::Fields as _;
use crate::k8s::readiness::{condition, explain};
use crate::k8s::{Address, Gateway, Known, escape, mark};

const APP: Known = Known("catalog.cattle.io/v1", "App", "apps");
const VALUES: &str = "hl/values";
const OPERATION: Known = Known("catalog.cattle.io/v1", "Operation", "operations");
/// How long an Operation may go without conditions, and an App may lag behind one that has ended.
const LAG: Duration = Duration::from_secs(60);
const TO_REMOVE: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

pub struct App<'a> {
    pub rancher: &'a Rancher,
    pub release: Release,
    pub repository: String,
    pub needs: Vec<Key>,
    pub chart: String,
    pub version: String,
    pub values: Value,
    pub sharing: Sharing,
    pub keep: bool,
    pub timeout: Duration,
    pub mark: Mark,
}

pub struct State {
    live: Option<Value>,
    unmarked: bool,
}

#[derive(Serialize, Deserialize)]
pub struct AppRecord {
    gateway: Gateway,
    release: Release,
    sharing: Sharing,
    /// The stack has begun to install it, and has not put its mark on it yet.
    unmarked: bool,
}

fn holds(operation: &Value, name: &str) -> bool {
    condition(operation, name).is_some_and(|it| it["status"] == "True")
}

fn is_running(operation: &Value) -> bool {
    let began = operation.text("/metadata/creationTimestamp").parse::<jiff::Timestamp>().unwrap_or_default();
    let is_fresh = jiff::Timestamp::now().duration_since(began).unsigned_abs() < LAG;
    holds(operation, "Reconciling") || is_fresh && operation.items("/status/conditions").is_empty()
}

impl Release {
    fn address(&self) -> Address {
        APP.at(&self.namespace, &self.name)
    }

    /// The App, once no operation on it is under way. A second one would fail, or undo the first.
    async fn at_rest(&self, cx: &Cx, client: &Client, timeout: Duration) -> Result<Option<Value>> {
        let look = async || {
            let operations = client.local().list(&OPERATION.collection(Some(&self.namespace))).await?;
            if let Some(running) =
                operations.iter().find(|it| it.text("/status/releaseName") == self.name && is_running(it))
            {
                return Ok(Poll::Pending(format!("the operation {} is under way", running.name())));
            }
            let live = client.local().get(&self.address().path()).await?;
            Ok(match live.as_ref().map_or("", |live| live.text("/spec/info/status")) {
                status if status.starts_with("pending") || status == "uninstalling" => {
                    Poll::Pending(format!("it is {status}"))
                }
                _ => Poll::Ready(live),
            })
        };
        cx.wait(format!("the app {}", self.name), timeout, look).await
    }

    /// Follows the operation that `started` names, until the App is as `is_done` wants it.
    async fn follow(
        &self,
        cx: &Cx,
        client: &Client,
        started: &Value,
        timeout: Duration,
        is_done: impl Fn(Option<&Value>) -> bool,
    ) -> Result<()> {
        let (namespace, name) = (started.text("/operationNamespace"), started.text("/operationName"));
        let mut ended = None;
        let look = async || {
            let operation = client.local().get(&OPERATION.at(namespace, name).path()).await?.unwrap_or_default();
            let live = client.local().get(&self.address().path()).await?;
            if is_done(live.as_ref()) {
                return Ok(Poll::Ready(()));
            }
            if let Some(stalled) = condition(&operation, "Stalled").filter(|it| it["status"] == "True") {
                return Err(Error::new(format!("the operation {name} failed: {}", explain(stalled))));
            }
            let state = live.as_ref().map_or("absent", |live| live.text("/spec/info/status"));
            // One that failed reads as successful once its pod has gone.
            let has_ended = !operation.is_null() && !is_running(&operation);
            if has_ended && (state == "failed" || ended.get_or_insert_with(std::time::Instant::now).elapsed() > LAG) {
                return Err(Error::new(format!("the operation {name} has ended, and the app is {state}")));
            }
            Ok(Poll::Pending(format!("the app is {state}")))
        };
        let Err(error) = cx.wait(format!("the operation {name}"), timeout, look).await else { return Ok(()) };
        let log = format!("/v1/catalog.cattle.io.operations/{}/{}?link=logs", escape(namespace), escape(name));
        let log = client.send(Method::GET, &log, None).await.ok().filter(|reply| reply.succeeded());
        Err(error.detail("its log", log.map(|reply| reply.body).unwrap_or_default()))
    }
}

impl App<'_> {
    fn changes(&self, live: &Value) -> Vec<Option<Change>> {
        vec![
            Change::between("chart", live.text("/spec/chart/metadata/name"), Some(&self.chart)),
            Change::between("version", live.text("/spec/chart/metadata/version"), Some(&self.version)),
            Change::between("status", live.text("/spec/info/status"), Some("deployed")),
        ]
    }

    /// An App does not show its values, so it is given a digest of those that `hl` last sent.
    fn digest(&self) -> Option<String> {
        (self.values != json!({})).then(|| digest(self.values.to_string()))
    }

    fn has_values(&self, live: &Value) -> bool {
        live.annotation(VALUES) == self.digest().as_deref()
    }

    fn is_right(&self, live: &Value) -> bool {
        self.changes(live).iter().all(Option::is_none)
    }

    /// The index hides the versions that do not fit this Rancher, whereas an installation would take them.
    async fn check_offer(&self, client: &Client, repository: &str) -> Result<()> {
        let index = client.call(Method::GET, &format!("{repository}?link=index"), None).await?;
        let offered: Vec<&str> = index["entries"][&self.chart].items("").iter().map(|it| it.text("/version")).collect();
        if offered.contains(&self.version.as_str()) {
            return Ok(());
        }
        let Self { chart, version, repository, .. } = self;
        let hint = match offered.as_slice() {
            [] => "it offers no version of that chart to this Rancher".to_owned(),
            offered => format!("upgrade Rancher, or choose among {}", offered.join(", ")),
        };
        Err(Error::new(format!("the repository {repository} does not offer {chart} {version} to this Rancher"))
            .hint(hint))
    }

    async fn install(&self, cx: &Cx, client: &Client, before: Option<&Value>) -> Result<()> {
        let repository = format!("/v1/catalog.cattle.io.clusterrepos/{}", escape(&self.repository));
        self.check_offer(client, &repository).await?;
        let Release { namespace, name } = &self.release;
        let chart =
            json!({ "chartName": self.chart, "version": self.version, "releaseName": name, "values": self.values });
        let mut body = json!({
            "namespace": namespace,
            "wait": true,
            "timeout": format!("{}s", self.timeout.as_secs().max(1)),
            "charts": [chart],
        });
        if before.is_some() {
            body["install"] = true.into();
        }
        let action = if before.is_some() { "upgrade" } else { "install" };
        let started = client.post(&format!("{repository}?action={action}"), &body).await?;
        let is_new = |live: &Value| before.is_none_or(|before| before.at("/spec/version") != live.at("/spec/version"));
        let is_done = |live: Option<&Value>| live.is_some_and(|live| is_new(live) && self.is_right(live));
        let followed = self.release.follow(cx, client, &started, self.timeout, is_done).await;
        followed.map_err(|error| error.context(format!("cannot {action} {name}")))
    }
}

impl Resource for App<'_> {
    type State = State;
    type Record = AppRecord;

    fn identity(&self) -> Identity {
        let name = format!("{}/{}", self.release.namespace, self.release.name);
        self.rancher.identity::<AppRecord>(&name, format!("app {name}")).needs(self.needs.clone()).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&AppRecord>) -> Result<State> {
        let live = self.release.at_rest(cx, &self.rancher.client(cx)?, self.timeout).await?;
        let was_begun = recorded.is_some_and(|record| record.unmarked);
        Ok(State { unmarked: live.as_ref().is_none_or(|live| was_begun && mark::of(live).is_none()), live })
    }

    fn diff(&self, state: &State) -> Result<Diff> {
        let Some(live) = &state.live else { return Ok(Diff::Create) };
        let chart = live.text("/spec/chart/metadata/name");
        if chart != self.chart && !self.made_by_stack(state) {
            return Err(Error::new(format!("the app {} is of another chart, {chart}", self.release.name))
                .hint("give yours another name"));
        }
        let unseen = [("values", !self.has_values(live)), ("mark", state.unmarked)];
        let unseen = unseen.map(|(field, differs)| differs.then(|| Change::named(field)));
        Ok(Diff::of(self.changes(live).into_iter().chain(unseen)))
    }

    async fn apply(&self, cx: &Cx, state: State) -> Result<State> {
        let client = self.rancher.client(cx)?;
        if !state.live.as_ref().is_some_and(|live| self.is_right(live) && self.has_values(live)) {
            self.install(cx, &client, state.live.as_ref()).await?;
        }
        let mut patch = json!({ "metadata": { "annotations": { VALUES: self.digest() } } });
        if state.unmarked {
            mark::put_on(&mut patch, &self.mark);
        }
        let live = client.local().merge(&self.release.address().path(), &patch).await?;
        Ok(State { live: Some(live), unmarked: false })
    }

    fn record(&self, state: &State) -> AppRecord {
        let (gateway, release) = (self.rancher.gateway.clone(), self.release.clone());
        AppRecord { gateway, release, sharing: self.sharing.clone(), unmarked: state.unmarked }
    }

    fn made_by_stack(&self, state: &State) -> bool {
        state.unmarked || state.live.as_ref().is_some_and(|live| self.sharing.owns(live, &self.mark))
    }
}

impl Record for AppRecord {
    const KIND: &'static str = "rancher.app";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let (client, Release { namespace, name }) = (Client::open(cx, &self.gateway)?, &self.release);
        let Some(mut live) = self.release.at_rest(cx, &client, TO_REMOVE).await? else { return Ok(Removal::Gone) };
        if self.unmarked && mark::of(&live).is_none() {
            mark::put_on(&mut live, &cx.mark()?);
        }
        if let Some(removal) = self.sharing.objection(cx, &client, &live).await? {
            return Ok(removal);
        }
        let path = format!("/v1/catalog.cattle.io.apps/{}/{}?action=uninstall", escape(namespace), escape(name));
        let started = client.post(&path, &json!({})).await?;
        self.release.follow(cx, &client, &started, TO_REMOVE, |live| live.is_none()).await.map(|()| Removal::Gone)
    }
}
