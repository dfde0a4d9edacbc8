//! Rancher's entry for a cluster that it did not provision.

use std::collections::BTreeMap;
use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Key, Mark, Poll, Record, Removal, Resource, Result};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::agent::Post;
use super::client::{Client, decode, is_marked, labels};
use super::guests::Footing;
use super::server::{Rancher, is_named, is_removed};
use super::standing::CLUSTER;
use crate::k8s::json::Fields as _;
use crate::k8s::{Gateway, Site, escape};

pub const PROVIDER: &str = "provider.cattle.io";
/// The identifier of the cluster that it was made for.
const MADE_FOR: &str = "hl/cluster";
const TO_GO: Duration = Duration::from_secs(600);

pub struct Import<'a> {
    pub rancher: &'a Rancher,
    pub name: &'a str,
    pub labels: BTreeMap<String, String>,
    /// Where its agent runs, if `hl` puts it there.
    pub post: Option<Post>,
    /// What is removed after it.
    pub needs: Vec<Key>,
    pub keep: bool,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct ImportRecord {
    gateway: Gateway,
    name: String,
    id: Option<String>,
    post: Option<Post>,
}

pub fn path(id: &str) -> String {
    format!("/v3/clusters/{}", escape(id))
}

pub async fn find(client: &Client, name: &str) -> Result<Option<Value>> {
    Ok(client.clusters().await?.into_iter().find(|cluster| is_named(cluster, name)))
}

/// Refuses an entry that stands for another cluster than `site`. Two agents under one entry would take turns at it.
pub async fn check_is_for(client: &Client, entry: &Value, site: &Site) -> Result<()> {
    let mut id = entry["annotations"][MADE_FOR].as_str().map(str::to_owned);
    if entry["state"] == "active" {
        // It may have lost its agent a moment ago.
        let answer = client.proxy(entry.text("/id")).get("/api/v1/namespaces/kube-system").await;
        id = answer.ok().flatten().map(|namespace| namespace.text("/metadata/uid").to_owned()).or(id);
    }
    if id.is_some_and(|id| id != site.id) {
        return Err(Error::new(format!("Rancher's cluster `{}` is another one than this", entry.text("/name")))
            .hint("give this one a name of its own, or check the kubeconfig"));
    }
    Ok(())
}

pub fn check_labels(entry: &Value, labels: &BTreeMap<String, String>) -> Result<()> {
    match labels.iter().find(|(label, value)| entry["labels"][label] != **value) {
        Some((label, value)) => Err(Error::new(format!(
            "Rancher has a cluster `{}` without the label {label}={value}",
            entry.text("/name")
        ))
        .hint("it is someone else's: give yours another name")),
        None => Ok(()),
    }
}

impl Import<'_> {
    pub fn key(&self) -> Key {
        self.rancher.key.child(ImportRecord::KIND, self.name)
    }
}

impl Resource for Import<'_> {
    type State = Option<Value>;
    type Record = ImportRecord;

    fn identity(&self) -> Identity {
        let identity = self.rancher.identity::<ImportRecord>(self.name, format!("imported cluster {}", self.name));
        identity.needs(self.needs.clone()).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&ImportRecord>) -> Result<Option<Value>> {
        let clusters = self.rancher.client(cx)?.clusters().await?;
        // Someone may have renamed it.
        let is_recorded = |it: &&Value| recorded.is_some_and(|record| record.id.as_deref() == Some(it.text("/id")));
        Ok(clusters.iter().find(is_recorded).or_else(|| clusters.iter().find(|it| is_named(it, self.name))).cloned())
    }

    fn diff(&self, entry: &Option<Value>) -> Result<Diff> {
        let Some(entry) = entry else { return Ok(Diff::Create) };
        if !is_marked(entry, &self.mark) {
            check_labels(entry, &self.labels)?;
        }
        let change = |(label, value): (&String, &String)| {
            Change::between(&format!("label {label}"), entry["labels"][label].text(""), Some(value))
        };
        Ok(Diff::of(self.labels.iter().map(change)))
    }

    async fn apply(&self, cx: &Cx, entry: Option<Value>) -> Result<Option<Value>> {
        let client = self.rancher.client(cx)?;
        if let Some(entry) = entry {
            let patch = json!({ "metadata": { "labels": self.labels } });
            return client.local().merge(&CLUSTER.named(entry.text("/id")).path(), &patch).await.map(|_| Some(entry));
        }
        let mut body = json!({ "type": "cluster", "name": self.name, "labels": labels(&self.mark) });
        for (label, value) in &self.labels {
            body["labels"][label] = value.as_str().into();
        }
        if let Some(post) = &self.post {
            body["annotations"] = json!({ MADE_FOR: post.site.id });
        }
        // Through the proxy, Rancher would not check that the name is free.
        match client.send(Method::POST, "/v3/clusters", Some(&body)).await? {
            reply if reply.code == 422 && reply.body.contains("NotUnique") => {
                Err(Error::transient(format!("Rancher has a cluster `{}` that this token does not see", self.name)))
            }
            reply => decode(reply).map(Some),
        }
    }

    fn record(&self, entry: &Option<Value>) -> ImportRecord {
        let (gateway, name) = (self.rancher.gateway.clone(), self.name.to_owned());
        ImportRecord { gateway, name, id: self.fingerprint(entry), post: self.post.clone() }
    }

    fn made_by_stack(&self, entry: &Option<Value>) -> bool {
        entry.as_ref().is_some_and(|entry| is_marked(entry, &self.mark))
    }

    fn fingerprint(&self, entry: &Option<Value>) -> Option<String> {
        entry.as_ref().map(|entry| entry.text("/id").to_owned())
    }
}

impl ImportRecord {
    /// A run that was killed may have made it without learning its id.
    async fn id(&self, cx: &Cx, client: &Client) -> Result<Option<String>> {
        if self.id.is_some() {
            return Ok(self.id.clone());
        }
        let (clusters, mark) = (client.list("/v3/clusters").await?, cx.mark()?);
        let made = clusters.iter().find(|it| is_named(it, &self.name) && is_marked(it, &mark));
        Ok(made.map(|entry| entry.text("/id").to_owned()))
    }
}

impl Record for ImportRecord {
    const KIND: &'static str = "rancher.import";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        if let Some(post) = &self.post {
            post.site.revisit(cx).await?;
        }
        let Some(id) = &self.id else { return Ok(()) };
        Footing::Cluster(id).check_for_strangers(cx, &Client::open(cx, &self.gateway)?).await
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let client = Client::open(cx, &self.gateway)?;
        let Some(id) = self.id(cx, &client).await? else { return Ok(Removal::Gone) };
        if client.get(&path(&id)).await?.is_some_and(|entry| !is_removed(&entry)) {
            Footing::Cluster(&id).check_unused(&client).await?;
            client.delete(&path(&id)).await?;
        }
        let look = async || {
            let left = client.get(&path(&id)).await?;
            Ok(left.map_or(Poll::Ready(()), |entry| Poll::Pending(format!("it is {}", entry.text("/state")))))
        };
        cx.wait(format!("the cluster {} to go", self.name), TO_GO, look).await?;
        // Only now: for as long as it has the cluster, Rancher may put the agent back.
        if let Some(post) = &self.post {
            post.clear(cx, &id).await?;
        }
        Ok(Removal::Gone)
    }
}
