//! A Rancher as a playbook holds it.

use std::fmt::Display;

use hl_engine::{Cx, Error, Identity, Key, Label, Object, Record, Result};
use serde_json::Value;

use super::client::{Client, LOCAL, proxy_path};
use super::ticket::Reception;
use crate::k8s::json::Fields as _;
use crate::k8s::{Cluster, Gateway, PATIENCE};

/// It connects on first use.
#[derive(Clone)]
pub struct Rancher {
    pub gateway: Gateway,
    /// No resource stands for it. A plan that cannot reach Rancher defers this key.
    pub key: Key,
    pub host: String,
    /// As PEM, if it is trusted by one.
    pub ca: String,
    /// The gateway's, as text that a plan may not know.
    pub address: String,
}

impl Object for Rancher {
    const NAME: &'static str = "Rancher";
}

impl Rancher {
    pub fn client(&self, cx: &Cx) -> Result<Client> {
        Client::open(cx, &self.gateway)
    }

    pub fn label(&self, title: impl Display) -> Label {
        Label::on(&self.host, title)
    }

    pub fn identity<R: Record>(&self, name: impl Display, title: impl Display) -> Identity {
        Identity::within::<R>(&self.key, name, self.label(title))
    }

    /// A plan defers this key once it has passed over a change to a setting.
    pub fn settings_key(&self) -> Key {
        self.key.child("outcome", "of settings")
    }

    /// Fails unless an agent could connect. Gives `server-url`.
    pub async fn check_reception(&self, cx: &Cx) -> Result<String> {
        match self.query(cx, "read the settings", async |client: &Client| Reception::read(client).await).await? {
            Some(reception) if cx.can_reach(&self.settings_key()) => reception.check().map(|()| reception.server_url),
            _ => Ok(cx.unknown()),
        }
    }

    /// Reads, with patience. Gives `None` in a plan that cannot.
    pub async fn query<T>(
        &self,
        cx: &Cx,
        title: impl Display,
        read: impl AsyncFn(&Client) -> Result<T>,
    ) -> Result<Option<T>> {
        let read = async |cx: &Cx| {
            let client = self.client(cx)?;
            cx.retry(PATIENCE, async || read(&client).await).await
        };
        cx.query(&self.key, self.label(title), read).await
    }

    /// The Kubernetes API of the cluster with this id.
    pub fn cluster(&self, cx: &Cx, name: &str, id: &str) -> Cluster {
        let key = self.key.child("cluster", id);
        if !cx.can_reach(&self.key) || !hl_engine::known(id) {
            cx.defer(&key);
        }
        self.cluster_of(key, name, id)
    }

    /// The same, for a cluster that the resource `key` makes.
    pub fn cluster_of(&self, key: Key, name: &str, id: &str) -> Cluster {
        Cluster::behind(key, name.to_owned(), self.gateway.below(&proxy_path(id)))
    }

    pub fn local(&self, cx: &Cx) -> Cluster {
        self.cluster(cx, &self.host, LOCAL)
    }

    /// The id of the cluster with this name or id.
    pub async fn cluster_id(&self, cx: &Cx, name: &str) -> Result<String> {
        let find = async |client: &Client| {
            let clusters = client.clusters().await?;
            if let Some(found) = clusters.iter().find(|it| is_named(it, name) || it["id"] == name) {
                return Ok(found.text("/id").to_owned());
            }
            let names: Vec<&str> = clusters.iter().map(|it| it.text("/name")).collect();
            let seen = if names.is_empty() { "none at all".to_owned() } else { names.join(", ") };
            Err(Error::new(format!("Rancher has no cluster `{name}` that this token may see"))
                .suggest(name, names)
                .hint(format!("it sees {seen}")))
        };
        Ok(self.query(cx, format!("find the cluster {name}"), find).await?.unwrap_or_else(|| cx.unknown()))
    }
}

impl Client {
    /// Those that the token may see, less those that are on their way out.
    pub async fn clusters(&self) -> Result<Vec<Value>> {
        let mut clusters = self.list("/v3/clusters").await?;
        clusters.retain(|cluster| !is_removed(cluster));
        Ok(clusters)
    }
}

pub fn is_removed(object: &Value) -> bool {
    !object.text("/removed").is_empty()
}

/// Rancher takes names that differ only in case for the same.
pub fn is_named(cluster: &Value, name: &str) -> bool {
    cluster.text("/name").eq_ignore_ascii_case(name)
}
