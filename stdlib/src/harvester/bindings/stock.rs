//! Images, networks and volumes.

use hl_engine::{Cx, Error, Handle, Key, Library, Object, Result, Size, Span};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harvester::catalog::{self, IMAGE, NETWORK};
use crate::harvester::naming::Plain;
use crate::harvester::vm::spec::{claim_spec, serial};
use crate::harvester::{CLAIM, Harvester};
use crate::k8s::json::Fields as _;
use crate::k8s::managed::{Managed, Stranger};
use crate::rancher::Applied;

pub fn declare(library: &mut Library) {
    library
        .function("Harvester.image(name, options)", image)
        .doc("An image that Harvester downloads. One of this name and URL is used as it is, whoever made it.")
        .example(r#"let image = harvester::connect(#{}).image("noble", #{ url: "https://images.lan/noble.img" }).id;"#);
    library
        .function("Harvester.network(name, options?)", network)
        .doc("A network for VMs, on a VLAN or untagged. One of this name and VLAN is used as it is, whoever made it.")
        .example(r#"let network = harvester::connect(#{}).network("servers", #{ vlan: 100 }).id;"#);
    library
        .function("Harvester.volume(name, options)", volume)
        .doc("A disk for a VM's `volumes`. It outlives a VM that is replaced, and with `keep` the stack too.")
        .example(r#"let data = harvester::connect(#{}).volume("db-data", #{ size: "100Gi", keep: true });"#);
    library
        .object::<Volume>("A disk on Harvester.")
        .field("name", "Its name.", |volume| volume.name.clone())
        .field("device", "Its path in a VM.", |volume| format!("/dev/disk/by-id/virtio-{}", serial(&volume.name)))
        .field("changed", "Whether this call changed it.", |volume| volume.changed);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ImageOptions {
    /// Where Harvester downloads it from. It cannot change.
    url: String,
    /// Its SHA-512, in hexadecimal.
    checksum: Option<String>,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
    /// How long the download may take. Default 30m.
    timeout: Option<Span>,
}

async fn image(cx: Cx, harvester: Handle<Harvester>, name: Plain, options: ImageOptions) -> Result<Applied> {
    let mut spec = json!({ "displayName": name.0, "sourceType": "download", "url": options.url });
    if let Some(checksum) = options.checksum.filter(|checksum| !checksum.is_empty()) {
        if checksum.len() != 128 || hex::decode(&checksum).is_err() {
            return Err(Error::usage("`checksum` must be a SHA-512, which is 128 hexadecimal digits"));
        }
        spec["checksum"] = checksum.to_ascii_lowercase().into();
    }
    let (connection, address) = (harvester.cluster.connect(&cx).await?, IMAGE.at(&harvester.namespace, &name.0));
    let object = Managed::new(&cx, &connection, "image", address.clone(), json!({ "spec": spec }))?;
    let object = Managed { fixed: &["/spec/url"], stranger: Stranger::Use, keep: options.keep, ..object };
    let changed = object.converge(&cx).await?.changed;
    catalog::await_import(&cx, &connection, &address, options.timeout.map_or(catalog::TO_IMPORT, |it| it.0)).await?;
    Ok(Applied { id: catalog::id(&address), changed })
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct NetworkOptions {
    /// From 1 to 4094. Default 0, which is untagged.
    vlan: u16,
    /// Default "mgmt".
    cluster_network: Option<Plain>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

async fn network(
    cx: Cx,
    harvester: Handle<Harvester>,
    name: Plain,
    options: Option<NetworkOptions>,
) -> Result<Applied> {
    let NetworkOptions { vlan, cluster_network, keep } = options.unwrap_or_default();
    if vlan > 4094 {
        return Err(Error::usage("`vlan` must be from 0 to 4094"));
    }
    let uplink = cluster_network.map_or_else(|| "mgmt".to_owned(), |name| name.0);
    let config = json!({
        "cniVersion": "0.3.1", "name": name.0, "type": "bridge", "bridge": format!("{uplink}-br"),
        "promiscMode": true, "vlan": vlan, "ipam": {},
    });
    let fields = json!({
        "metadata": { "labels": { "network.harvesterhci.io/clusternetwork": uplink } },
        "spec": { "config": config.to_string() },
    });
    let (connection, address) = (harvester.cluster.connect(&cx).await?, NETWORK.at(&harvester.namespace, &name.0));
    let object = Managed::new(&cx, &connection, "network", address.clone(), fields)?;
    // Harvester rewrites the configuration, so one that exists is compared by what it means, and never edited.
    let converged = Managed { stranger: Stranger::Use, is_frozen: true, keep, ..object }.converge(&cx).await?;
    if let Some(live) = converged.state.and_then(|state| state.live) {
        let found: Value = serde_json::from_str(live.text("/spec/config")).unwrap_or_default();
        if found["bridge"] != config["bridge"] || found.count("/vlan") != u64::from(vlan) {
            let (bridge, vlan) = (found.text("/bridge"), found.count("/vlan"));
            return Err(Error::new(format!("the network {name} is VLAN {vlan} on {bridge}, and VMs may be using it"))
                .hint("declare it as it is, or under another name"));
        }
    }
    Ok(Applied { id: catalog::id(&address), changed: converged.changed })
}

#[derive(Clone)]
pub struct Volume {
    pub name: String,
    pub namespace: String,
    pub key: Key,
    changed: bool,
}

impl Object for Volume {
    const NAME: &'static str = "HarvesterVolume";
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct VolumeOptions {
    /// It can grow but not shrink.
    size: Size,
    /// Its storage class. Default, also for empty text: Harvester's.
    class: Option<String>,
    /// Takes over a volume of this name that the stack did not make. Such a volume is never deleted.
    #[serde(default)]
    adopt: bool,
    /// Leaves it when the stack is destroyed, with the stack's passwords. The next run takes both up again.
    #[serde(default)]
    keep: bool,
}

async fn volume(cx: Cx, harvester: Handle<Harvester>, Plain(name): Plain, options: VolumeOptions) -> Result<Volume> {
    let fields = json!({ "spec": claim_spec(options.size, options.class.as_deref().filter(|it| !it.is_empty())) });
    let (connection, namespace) = (harvester.cluster.connect(&cx).await?, harvester.namespace.clone());
    let object = Managed {
        fixed: &["/spec/storageClassName", "/spec/volumeMode"],
        stranger: if options.adopt { Stranger::Adopt } else { Stranger::Refuse },
        keep: options.keep,
        ..Managed::new(&cx, &connection, "volume", CLAIM.at(&namespace, &name), fields)?
    };
    Ok(Volume { changed: object.converge(&cx).await?.changed, key: object.key(), name, namespace })
}
