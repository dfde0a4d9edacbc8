//! Rancher's agent in a cluster that it manages.

use hl_engine::{Cx, Diff, Error, Identity, Key, Record, Removal, Resource, Result};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::refusal;
use super::server::Rancher;
use super::ticket::{Ticket, is_same_server};
use crate::k8s::json::Fields as _;
use crate::k8s::{self, Address, Api, Connection, Known, Mode, Site, escape, secret};

/// Harvester's own Rancher lives here too, so the namespace is never deleted.
const NAMESPACE: &str = "cattle-system";
const NAME: &str = "cattle-cluster-agent";
const LOG_LINES: usize = 15;

pub fn address() -> Address {
    Known("apps/v1", "Deployment", "deployments").at(NAMESPACE, NAME)
}

/// Where an agent runs, and whom it reports to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Post {
    pub site: Site,
    pub server_url: String,
}

/// The Secrets that agents register with. Their names end in a hash.
async fn credentials(client: &k8s::Client) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for listed in client.list_metadata(&Known::SECRET.collection(Some(NAMESPACE))).await? {
        if listed.name().starts_with("cattle-credentials-") {
            found.extend(client.get(&Known::SECRET.at(NAMESPACE, listed.name()).path()).await?);
        }
    }
    Ok(found)
}

fn mounts(agent: &Value, credentials: &Value) -> bool {
    agent.items("/spec/template/spec/volumes").iter().any(|it| it.text("/secret/secretName") == credentials.name())
}

impl Post {
    /// The manifest that registers a cluster leaves its id out; Rancher's later ones have it.
    fn is_for(&self, credentials: &Value, cluster: &str) -> bool {
        is_same_server(&secret::text(credentials, "url"), &self.server_url)
            && ["", cluster].contains(&secret::text(credentials, "namespace").as_str())
    }

    /// Deletes the agent of the cluster with this id, and its Secrets. Another's stay.
    pub async fn clear(&self, cx: &Cx, cluster: &str) -> Result<()> {
        let Some(api) = self.site.revisit(cx).await? else { return Ok(()) };
        let (own, others): (Vec<_>, Vec<_>) =
            credentials(&api.client).await?.into_iter().partition(|it| self.is_for(it, cluster));
        let agent = api.client.get(&address().path()).await?;
        if let Some(agent) = agent.filter(|agent| !others.iter().any(|it| mounts(agent, it))) {
            api.client.delete_exactly(&address().path(), Some(agent.text("/metadata/uid"))).await?;
            api.client.await_absence(cx, &address()).await?;
        }
        for credentials in own {
            api.client.delete(&Known::SECRET.at(NAMESPACE, credentials.name()).path()).await?;
        }
        Ok(())
    }

    /// Refuses a cluster whose agent reports to another Rancher, or under another entry than `cluster`.
    pub async fn check_vacant(&self, api: &Api, cluster: Option<&str>) -> Result<()> {
        let Some(agent) = api.client.get(&address().path()).await? else { return Ok(()) };
        let all = credentials(&api.client).await?;
        match all.iter().find(|it| mounts(&agent, it) && !cluster.is_some_and(|id| self.is_for(it, id))) {
            Some(other) => Err(Error::new(format!("it is registered with {} already", secret::text(other, "url")))
                .hint("delete the cluster there first, or use the name that it has there")),
            None => Ok(()),
        }
    }
}

/// Adds the agent's state and its log. An agent that cannot connect often runs, and looks well.
pub async fn diagnose(api: &Api, error: Error) -> Error {
    let agent = match api.client.get(&address().path()).await {
        Ok(Some(agent)) => agent,
        Ok(None) => return error.detail("agent", format!("there is no {}", address())),
        Err(unread) => return error.detail("agent", unread),
    };
    let state = format!("{} of {} pods are ready", agent.count("/status/readyReplicas"), agent.count("/spec/replicas"));
    let error = api.diagnose(error.detail("agent", state), &agent).await;
    let pods = Known("v1", "Pod", "pods").collection(Some(NAMESPACE));
    let listed = api.client.list(&format!("{pods}?labelSelector=app%3D{NAME}")).await.unwrap_or_default();
    let is_ready = |pod: &&Value| k8s::readiness::of_condition(pod, "Ready") == k8s::readiness::Readiness::Ready;
    let Some(pod) = listed.iter().find(is_ready).map(Value::name) else { return error };
    let log = api.client.get_text(&format!("{pods}/{}/log?tailLines={LOG_LINES}", escape(pod))).await;
    error.detail(format!("log of {pod}"), log.unwrap_or_default())
}

/// Rancher's manifest, applied once. From then on Rancher keeps the agent up to date.
pub struct Agent<'a> {
    pub rancher: &'a Rancher,
    pub connection: &'a Connection,
    pub import: Key,
    /// The cluster's id in Rancher.
    pub cluster: &'a str,
    pub server_url: &'a str,
    pub keep: bool,
}

#[derive(Serialize, Deserialize)]
pub struct AgentRecord {
    post: Post,
    cluster: String,
}

impl Resource for Agent<'_> {
    /// The cluster, and whether it has the agent.
    type State = (Site, bool);
    type Record = AgentRecord;

    fn identity(&self) -> Identity {
        let key = self.import.child(AgentRecord::KIND, NAME);
        Identity::new(key, self.connection.label("Rancher's agent")).inside([self.import.clone()]).keep(self.keep)
    }

    async fn observe(&self, _: &Cx, _: Option<&AgentRecord>) -> Result<Self::State> {
        let api = self.connection.api()?;
        Ok((api.site.clone(), api.client.get(&address().path()).await?.is_some()))
    }

    fn diff(&self, (_, exists): &Self::State) -> Result<Diff> {
        Ok(if *exists { Diff::Same } else { Diff::Create })
    }

    async fn apply(&self, cx: &Cx, (site, _): Self::State) -> Result<Self::State> {
        let (client, api) = (self.rancher.client(cx)?, self.connection.api()?);
        let ticket = Ticket::obtain(cx, &client, self.cluster).await?;
        let reply = client.send(Method::GET, ticket.path(), None).await?;
        if !reply.succeeded() {
            return Err(refusal(&reply));
        }
        let mut manifests = k8s::read_manifests(reply.body.into())?;
        // The Deployment comes last, as it is the sign that all is there.
        manifests.sort_by_key(|manifest| (manifest.kind().1 != "Namespace", manifest.kind().1 == "Deployment"));
        for manifest in manifests {
            let unserved = || Error::new(format!("the cluster does not serve {}", manifest.kind().1));
            let address = api.place(&manifest, NAMESPACE).await?.ok_or_else(unserved)?;
            api.client.apply(&address.path(), &manifest, "hl", Mode::Write).await?.into_json()?;
        }
        Ok((site, true))
    }

    fn record(&self, (site, _): &Self::State) -> AgentRecord {
        let post = Post { site: site.clone(), server_url: self.server_url.to_owned() };
        AgentRecord { post, cluster: self.cluster.to_owned() }
    }
}

impl Record for AgentRecord {
    const KIND: &'static str = "rancher.agent";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        self.post.clear(cx, &self.cluster).await.map(|()| Removal::Gone)
    }
}
