//! Harvester as playbooks see it.

mod machines;
mod membership;
mod stock;

use std::path::PathBuf;

use hl_engine::{Cx, Data, Error, Handle, Library, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::naming::Plain;
use super::{Harvester, SETTING};
use crate::k8s::{Cluster, Name};
use crate::rancher::setting::Setting;
use crate::rancher::{Applied, Rancher};

pub fn declare(library: &mut Library) {
    library
        .function("harvester::connect(options)", connect)
        .doc("A Harvester, by its own kubeconfig. Nothing is sent to it until it is used.")
        .example(r#"let hci = harvester::connect(#{ kubeconfig: "~/.kube/harvester.yaml", namespace: "shop" });"#);
    library
        .function("Rancher.harvester(name, options?)", through_rancher)
        .doc("A Harvester that Rancher manages, by its name or id there, with the rights of Rancher's user.")
        .example(
            r#"let hci = rancher::connect("rancher.lan", #{ token: "t" }).harvester("oslo", #{ namespace: "shop" });"#,
        );
    library
        .object::<Harvester>("A Harvester cluster.")
        .field("namespace", "Where things are made.", |harvester| harvester.namespace.clone())
        .field("cluster", "Its Kubernetes API.", |harvester| harvester.cluster.clone());
    library
        .function("Harvester.setting(name, value)", setting)
        .doc("A setting. A value that is not text is written as JSON. It is never undone.")
        .example(r#"harvester::connect(#{}).setting("overcommit-config", #{ cpu: 800, memory: 100, storage: 150 });"#);
    membership::declare(library);
    stock::declare(library);
    machines::declare(library);
}

fn or_default(namespace: Option<Plain>) -> String {
    namespace.map_or_else(|| "default".to_owned(), |name| name.0)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ConnectOptions {
    /// The kubeconfig's path. Default: the files in KUBECONFIG, else `~/.kube/config`.
    kubeconfig: Option<PathBuf>,
    /// Default, also for empty text: the kubeconfig's current context.
    context: Option<String>,
    /// Where things are made. Default "default".
    namespace: Option<Plain>,
}

async fn connect(cx: Cx, options: ConnectOptions) -> Result<Harvester> {
    let cluster = Cluster::of_kubeconfig(&cx, options.kubeconfig, options.context.filter(|it| !it.is_empty()))?;
    Ok(Harvester { cluster, namespace: or_default(options.namespace), through: None })
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ThroughOptions {
    /// Where things are made. Default "default".
    namespace: Option<Plain>,
}

async fn through_rancher(
    cx: Cx,
    rancher: Handle<Rancher>,
    name: String,
    options: Option<ThroughOptions>,
) -> Result<Harvester> {
    let (id, namespace) = (rancher.cluster_id(&cx, &name).await?, or_default(options.unwrap_or_default().namespace));
    Ok(Harvester { cluster: rancher.cluster(&cx, &name, &id), namespace, through: Some((rancher.0, id)) })
}

async fn setting(cx: Cx, harvester: Handle<Harvester>, Name(name): Name, Data(value): Data) -> Result<Applied> {
    if name == "cluster-registration-url" {
        return Err(Error::usage(format!("`{name}` is set by `register`, which keeps it secret and can undo it")));
    }
    let connection = &harvester.cluster.connect(&cx).await?;
    let changed = cx.converge(&Setting { connection, kind: SETTING, name: &name, value }).await?.changed;
    Ok(Applied { id: name, changed })
}
