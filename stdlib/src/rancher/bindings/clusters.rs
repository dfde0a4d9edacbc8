//! The clusters that Rancher manages, and the credentials that it makes machines with.

use std::collections::BTreeMap;

use hl_engine::{Cx, Data, Error, Handle, Key, Library, Object, Resource as _, Result, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Applied;
use crate::k8s::json::Fields as _;
use crate::k8s::{Cluster, Name};
use crate::rancher::agent::{self, Agent, Post};
use crate::rancher::credential::{Cloud, CloudCredential};
use crate::rancher::import::{self, Import};
use crate::rancher::standing::Patience;
use crate::rancher::ticket::Ticket;
use crate::rancher::{Client, Rancher};

pub fn declare(library: &mut Library) {
    library
        .function("Rancher.cluster(name)", cluster)
        .doc("The Kubernetes API of a cluster that Rancher manages, by its name or id. Rancher's own is `local`.")
        .example(r#"let nodes = rancher::connect("rancher.lan", #{ token: "t" }).cluster("local").get("nodes");"#);
    library
        .function("Rancher.import_cluster(name, options?)", import_cluster)
        .doc(
            "Rancher's entry for a cluster that exists already. With `cluster`, it also puts the agent there and waits \
             until it is active. For Harvester use `Harvester.register`.",
        )
        .example(
            r#"rancher::connect("rancher.lan", #{ token: "t" }).import_cluster("home", #{ cluster: k8s::connect() });"#,
        );
    library
        .function("Rancher.cloud_credential(name, options)", cloud_credential)
        .doc("A cloud credential, for a Harvester that Rancher manages or for another node driver.")
        .example(
            r#"rancher::connect("rancher.lan", #{ token: "t" }).cloud_credential("hci", #{ harvester: "c-x7k2p" });"#,
        );
    library
        .object::<ManagedCluster>("A cluster that Rancher manages.")
        .field("name", "Its name in Rancher.", |it| it.name.clone())
        .field("id", "Its id in Rancher.", |it| it.id.clone())
        .field("url", "Its page in Rancher.", |it| it.url.clone())
        .field("cluster", "Its Kubernetes API, through Rancher.", |it| it.cluster.clone())
        .field("kubeconfig", "For a guest cluster, the path of its kubeconfig.", |it| it.kubeconfig.clone())
        .field("manifest_url", "For an import without `cluster`, what to apply there. It is a secret.", |it| {
            it.manifest_url.clone()
        })
        .field("changed", "Whether this call changed it.", |it| it.changed);
}

#[derive(Clone)]
pub struct ManagedCluster {
    pub name: String,
    pub id: String,
    pub url: String,
    pub cluster: Cluster,
    pub kubeconfig: Option<String>,
    pub manifest_url: Option<String>,
    pub changed: bool,
}

impl Object for ManagedCluster {
    const NAME: &'static str = "ManagedCluster";
}

impl ManagedCluster {
    pub fn new(cx: &Cx, rancher: &Rancher, name: &str, id: String, changed: bool) -> Self {
        let url = format!("{}/dashboard/c/{id}/explorer", rancher.gateway.url);
        let cluster = rancher.cluster(cx, name, &id);
        Self { name: name.to_owned(), id, url, cluster, kubeconfig: None, manifest_url: None, changed }
    }
}

async fn cluster(cx: Cx, rancher: Handle<Rancher>, name: String) -> Result<Cluster> {
    Ok(rancher.cluster(&cx, &name, &rancher.cluster_id(&cx, &name).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ImportOptions {
    /// The cluster itself, as its administrator.
    cluster: Option<Handle<Cluster>>,
    /// Labels in Rancher. An entry of this name that lacks them is someone else's.
    labels: BTreeMap<String, String>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
    /// How long it may take to become active. Default 15m.
    timeout: Option<Span>,
    /// How long it then has to stay active. Default 15s.
    steady: Option<Span>,
}

async fn import_cluster(
    cx: Cx,
    Handle(rancher): Handle<Rancher>,
    Name(name): Name,
    options: Option<ImportOptions>,
) -> Result<ManagedCluster> {
    let ImportOptions { cluster, labels, keep, timeout, steady } = options.unwrap_or_default();
    let (rancher, name, server_url) = (&rancher, name.as_str(), &rancher.check_reception(&cx).await?);
    let connection = match &cluster {
        Some(cluster) => Some(cluster.connect(&cx).await?),
        None => None,
    };
    let api = connection.as_ref().and_then(|connection| connection.api().ok());
    let post = api.map(|api| Post { site: api.site.clone(), server_url: server_url.clone() });
    if let Some((api, post)) = api.zip(post.as_ref()).filter(|_| hl_engine::known(server_url)) {
        let check = async |client: &Client| {
            let entry = import::find(client, name).await?;
            if let Some(entry) = &entry {
                import::check_is_for(client, entry, &api.site).await?;
            }
            post.check_vacant(api, entry.as_ref().map(|entry| entry.text("/id"))).await
        };
        rancher.query(&cx, format!("check the cluster {name}"), check).await?;
    }

    let needs: Vec<Key> = connection.iter().map(|connection| connection.key.clone()).collect();
    let import = Import { rancher, name, labels, post, needs, keep, mark: cx.mark()? };
    let entry = cx.converge(&import).await?;
    let id = import.fingerprint(&entry.state.flatten()).unwrap_or_else(|| cx.unknown());
    let mut imported = ManagedCluster::new(&cx, rancher, name, id.clone(), entry.changed);
    let Some(connection) = &connection else {
        let obtain = async |cx: &Cx| Ticket::obtain(cx, &rancher.client(cx)?, &id).await;
        let ticket = cx.settle(rancher.label("wait for the registration URL"), obtain).await?;
        imported.manifest_url = Some(ticket.map_or_else(|| cx.unknown(), |ticket| ticket.url));
        return Ok(imported);
    };
    let agent = Agent { rancher, connection, import: import.key(), cluster: &id, server_url, keep };
    imported.changed |= cx.converge(&agent).await?.changed;
    let diagnose = async |error| match api {
        Some(api) => agent::diagnose(api, error).await,
        None => error,
    };
    rancher.await_active(&cx, (name, &id), imported.changed, Patience::new(timeout, steady), diagnose).await?;
    Ok(imported)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct CredentialOptions {
    /// A Harvester's name or id in Rancher. The credential acts as the user of this connection.
    harvester: Option<String>,
    /// Another node driver, such as "amazonec2" or "vmwarevsphere".
    driver: Option<String>,
    /// That driver's fields, as a map.
    config: Option<Data>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

async fn cloud_credential(
    cx: Cx,
    rancher: Handle<Rancher>,
    name: String,
    options: CredentialOptions,
) -> Result<Applied> {
    let cloud = match (options.harvester, options.driver, options.config) {
        (Some(id), None, None) => Cloud::Harvester(rancher.cluster_id(&cx, &id).await?),
        (None, Some(driver), Some(Data(config))) if config.is_object() => Cloud::Other { driver, config },
        _ => return Err(Error::usage("give either `harvester`, or `driver` and a map as `config`")),
    };
    let (keep, mark) = (options.keep, cx.mark()?);
    let (id, changed) = CloudCredential { rancher: &rancher, name: &name, cloud, keep, mark }.declare(&cx).await?;
    Ok(Applied { id, changed })
}
