//! A name that Harvester's pods resolve, by an entry in its Corefile.

use std::net::IpAddr;

use hl_engine::{Change, Cx, Diff, Error, Identity, Key, Mark, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::corefile::Entry;
use crate::k8s::json::Fields as _;
use crate::k8s::{Address, Client, Connection, Known, Site};

fn config_map() -> Address {
    Known("v1", "ConfigMap", "configmaps").at("kube-system", "rke2-coredns-rke2-coredns")
}

fn corefile(config_map: &Value) -> &str {
    config_map.text("/data/Corefile")
}

/// Fails, transiently, if someone else has edited it since it was read.
async fn write(client: &Client, read: &Value, text: &str) -> Result<Value> {
    let metadata = json!({ "resourceVersion": read.text("/metadata/resourceVersion") });
    client.merge(&config_map().path(), &json!({ "metadata": metadata, "data": { "Corefile": text } })).await
}

pub fn key(connection: &Connection, host: &str) -> Key {
    connection.key.child(DnsRecord::KIND, host)
}

pub struct DnsEntry<'a> {
    pub connection: &'a Connection,
    pub host: &'a str,
    /// `None` in a plan that does not know it.
    pub address: Option<IpAddr>,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct DnsRecord {
    site: Site,
    host: String,
}

impl DnsEntry<'_> {
    fn entry(&self) -> Entry<'_> {
        Entry { host: self.host, owner: &self.mark.id }
    }

    fn wanted(&self, live: &Value) -> Result<Option<String>> {
        self.address.map(|address| self.entry().add(corefile(live), address)).transpose().map_err(|error| {
            (error.context(format!("cannot edit the Corefile in {}", config_map())))
                .hint(format!("mend that, or give {} a record in your DNS instead", self.host))
        })
    }
}

impl Resource for DnsEntry<'_> {
    type State = (Site, Value);
    type Record = DnsRecord;

    fn identity(&self) -> Identity {
        self.connection.identity::<DnsRecord>(self.host, format!("CoreDNS entry {}", self.host))
    }

    async fn observe(&self, _: &Cx, _: Option<&DnsRecord>) -> Result<Self::State> {
        let api = self.connection.api()?;
        let live = api.client.get(&config_map().path()).await?;
        let missing = || Error::new(format!("there is no {}", config_map())).hint("check that this is a Harvester");
        Ok((api.site.clone(), live.ok_or_else(missing)?))
    }

    fn diff(&self, (_, live): &Self::State) -> Result<Diff> {
        Ok(Diff::of([match self.wanted(live)? {
            Some(wanted) => (wanted != corefile(live)).then(|| Change::text("Corefile", corefile(live), wanted)),
            None => Some(Change::named("Corefile")),
        }]))
    }

    async fn apply(&self, _: &Cx, (site, live): Self::State) -> Result<Self::State> {
        let wanted = self.wanted(&live)?.ok_or_else(|| Error::unknowable("the address"))?;
        Ok((site, write(&self.connection.api()?.client, &live, &wanted).await?))
    }

    fn record(&self, (site, _): &Self::State) -> DnsRecord {
        DnsRecord { site: site.clone(), host: self.host.to_owned() }
    }

    /// The edit is the stack's, though the file is not.
    fn made_by_stack(&self, state: &Self::State) -> bool {
        self.entry().is_in(corefile(&state.1)) || self.diff(state).is_ok_and(|diff| diff != Diff::Same)
    }
}

impl Record for DnsRecord {
    const KIND: &'static str = "harvester.dns";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        self.site.revisit(cx).await.map(drop)
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Some(api) = self.site.revisit(cx).await? else { return Ok(Removal::Kept(Site::REPLACED.to_owned())) };
        let live = api.client.get(&config_map().path()).await?.unwrap_or_default();
        let restored = Entry { host: &self.host, owner: &cx.mark()?.id }.remove(corefile(&live));
        if restored != corefile(&live) {
            write(&api.client, &live, &restored).await?;
        }
        Ok(Removal::Gone)
    }
}
