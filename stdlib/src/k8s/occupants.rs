//! What would be lost with a namespace, or with a kind's definition.

use std::collections::HashSet;

use hl_engine::Result;
use serde_json::Value;

use super::discovery::Kind;
use super::json::Fields as _;
use super::manifest::{DEFINITION, NAMESPACE};
use super::{Api, address, several};

const MOST_NAMED: usize = 3;

/// Why `container` must stay, if it must, to follow the word "it". What `goes_too` is no reason.
pub async fn objection(api: &Api, container: &Value, goes_too: impl Fn(&Value) -> bool) -> Result<Option<String>> {
    let (kinds, namespace) = match container.kind() {
        NAMESPACE => {
            let survey = api.discovery.survey().await?;
            if let Some(broken) = survey.broken.first() {
                return Ok(Some(format!("may not be empty, as the API {broken} does not answer")));
            }
            let mut seen = HashSet::new();
            let kinds = survey.served.into_iter().filter(|served| served.is_stored).map(|served| served.kind);
            let kinds = kinds.filter(|kind| kind.namespaced && kind.name != "Event");
            let once = |kind: &Kind| seen.insert((kind.group().to_owned(), kind.name.clone()));
            (kinds.filter(once).collect(), Some(container.name()))
        }
        DEFINITION => match api.discovery.written(container.name()).await? {
            Some(kind) => (vec![kind], None),
            None if container.items("/spec/versions").iter().any(|version| version["served"] == true) => {
                return Ok(None);
            }
            None => return Ok(Some("may have objects, but serves no version to list them in".to_owned())),
        },
        _ => return Ok(None),
    };

    let list = async |kind: &Kind| api.client.list_metadata(&kind.collection(namespace)).await;
    let mut left = Vec::new();
    for (kind, objects) in kinds.iter().zip(several(kinds.iter().map(list)).await?) {
        for object in objects.iter().filter(|object| !object.is_terminating() && !goes_too(object)) {
            let is_fixture = namespace.is_some() && is_fixture(kind, object);
            if !is_fixture && !follows_owners(api, object, namespace.is_some()).await? {
                let place = object.at("/metadata/namespace").as_str().filter(|_| namespace.is_none());
                left.push(address::title(&kind.name, place, object.name()));
            }
        }
    }
    if left.len() > MOST_NAMED {
        let more = left.split_off(MOST_NAMED).len();
        left.push(format!("and {more} more"));
    }
    Ok((!left.is_empty()).then(|| format!("still holds {}", left.join(", "))))
}

/// What Kubernetes and its controllers leave in any namespace that has been used.
fn is_fixture(kind: &Kind, object: &Value) -> bool {
    match (kind.group(), kind.name.as_str()) {
        ("", "ServiceAccount") => object.name() == "default",
        ("", "ConfigMap") => object.name() == "kube-root-ca.crt",
        // These mean nothing without their Service, or their holder, which count for themselves.
        ("", "Endpoints") | ("coordination.k8s.io", "Lease") => true,
        _ => false,
    }
}

/// Whether the object has owners, and each is either gone or, `in_namespace`, one that is counted for itself.
async fn follows_owners(api: &Api, object: &Value, in_namespace: bool) -> Result<bool> {
    let owners = object.items("/metadata/ownerReferences");
    for owner in owners {
        let Some(kind) = api.discovery.exact(owner.text("/apiVersion"), owner.text("/kind")).await? else {
            return Ok(false);
        };
        if in_namespace && kind.namespaced {
            continue;
        }
        let address = super::Address::new(kind, object.text("/metadata/namespace"), owner.text("/name"));
        if api.client.get(&address.path()).await?.is_some() {
            return Ok(false);
        }
    }
    Ok(!owners.is_empty())
}
