//! Objects of a release that were deleted or edited behind Helm's back.
//!
//! They are put back from the stored manifest. That needs no repository, runs no hook, and draws no new random
//! password, all of which an upgrade would.

use hl_engine::{Change, Cx, Result};
use serde_json::{Map, Value};

use super::storage::{MANAGER, ReleaseId, Revision};
use crate::k8s::json::{Fields as _, set, take};
use crate::k8s::{Address, Api, Mode, changes, secret, several};

/// A field that charts fill with a placeholder, for a hook or an injector to replace.
const INJECTED: &str = "f:caBundle";
/// Words in the names of field managers that act by design. `hl-` is a playbook's own `apply` or `patch`.
const CONTROLLERS: [&str; 7] = ["controller", "operator", "manager", "injector", "certgen", "keda", "hl-"];

#[derive(Default)]
pub struct Drift {
    /// The release's objects that exist.
    pub live: Vec<(Address, Value)>,
    pub changes: Vec<Change>,
    /// A kind is gone, and only the chart has its definition.
    pub needs_upgrade: bool,
    repairs: Vec<Repair>,
}

enum Repair {
    /// Helm 4's way, with the whole object.
    Apply(Address, Value),
    Create(Address, Value),
    Patch(Address, Value),
}

impl Repair {
    async fn send(&self, api: &Api, mode: Mode) -> Result<Value> {
        let client = &api.client;
        match self {
            Self::Apply(address, object) => client.apply(&address.path(), object, MANAGER, mode).await?.into_json(),
            Self::Create(address, object) => {
                client.create(&format!("{}?fieldManager={MANAGER}", address.collection()), object).await
            }
            Self::Patch(address, patch) => {
                client.patch(&address.path(), patch, MANAGER, "Ignore", mode).await?.into_json()
            }
        }
    }

    fn address(&self) -> &Address {
        let (Self::Apply(address, _) | Self::Create(address, _) | Self::Patch(address, _)) = self;
        address
    }
}

impl Drift {
    pub async fn find(cx: &Cx, api: &Api, release: &ReleaseId, revision: &Revision) -> Result<Self> {
        let inspect = |object| Self::inspect(cx, api, release, revision.is_server_side, object);
        let mut all = Self::default();
        for one in several(revision.objects().into_iter().map(inspect)).await? {
            all.live.extend(one.live);
            all.changes.extend(one.changes);
            all.needs_upgrade |= one.needs_upgrade;
            all.repairs.extend(one.repairs);
        }
        Ok(all)
    }

    /// Goes in the manifest's order, which is Helm's order of installing.
    pub async fn repair(&self, cx: &Cx, api: &Api) -> Result<()> {
        for repair in &self.repairs {
            let doing = format!("cannot restore {}", repair.address());
            cx.progress(format!("restoring {}", repair.address()));
            repair.send(api, Mode::Write).await.map_err(|error| error.context(doing))?;
        }
        Ok(())
    }

    async fn inspect(cx: &Cx, api: &Api, release: &ReleaseId, server_side: bool, mut wanted: Value) -> Result<Self> {
        let mut drift = Self::default();
        let Some(address) = api.place(&wanted, &release.namespace).await? else {
            drift.changes.push(Change::named(format!("the kind {}, which is gone", wanted.text("/kind"))));
            return Ok(Self { needs_upgrade: true, ..drift });
        };
        as_helm_sends(&mut wanted, release);

        let Some(live) = api.client.get(&address.path()).await? else {
            // These run once and may then be cleared away. Putting one back would run it again.
            if wanted.kind() != ("batch", "Job") {
                drift.changes.push(Change::new(&address, "missing", "restored"));
                drift.repairs.push(if server_side { Repair::Apply } else { Repair::Create }(address, wanted));
            }
            return Ok(drift);
        };

        defer_to_controllers(&mut wanted, &live);
        // Most objects plainly match. Of the rest, only the server knows whether `0.5` is `500m`.
        if let Some(patch) = unmatched(&wanted, &live).filter(|_| !live.is_terminating()) {
            let repair = if server_side {
                Repair::Apply(address.clone(), wanted)
            } else {
                Repair::Patch(address.clone(), patch)
            };
            match repair.send(api, Mode::DryRun).await {
                Ok(outcome) => drift.changes = changes::of_object(&format!("{address} "), &live, &outcome)?,
                Err(error) if error.is_transient() => return Err(error),
                Err(_) if secret::is_secret(&live) => {
                    cx.warn(format!("{address} differs from the {release}, and cannot be restored"))
                }
                Err(error) => cx.warn(format!("{address} differs from the {release}, and cannot be restored: {error}")),
            }
            drift.repairs.extend((!drift.changes.is_empty()).then_some(repair));
        }
        drift.live.push((address, live));
        Ok(drift)
    }
}

fn as_helm_sends(object: &mut Value, release: &ReleaseId) {
    take(object, "", "status");
    take(object, "/metadata", "namespace");
    set(object, &["metadata", "labels", "app.kubernetes.io/managed-by"], "Helm");
    for (name, value) in release.annotations() {
        set(object, &["metadata", "annotations", name], value);
    }
    if secret::is_secret(object) {
        // Helm has installed it, so it is well formed.
        let _ = secret::encode(object);
    }
}

/// Takes the live value of each field that a controller has set, such as an autoscaler's count of replicas.
fn defer_to_controllers(wanted: &mut Value, live: &Value) {
    for entry in live.items("/metadata/managedFields") {
        let is_controller = CONTROLLERS.iter().any(|word| entry.text("/manager").contains(word));
        defer(wanted, live, &entry["fieldsV1"], is_controller);
    }
}

/// `owned` is a tree of keys: `f:name` for a field, and `k:{...}` for the item of a list that has those fields.
fn defer(wanted: &mut Value, live: &Value, owned: &Value, is_controller: bool) {
    for (key, inner) in owned.as_object().into_iter().flatten() {
        let pair = match key.split_once(':') {
            Some(("f", name)) => wanted.get_mut(name).zip(live.get(name)),
            Some(("k", fields)) => {
                let fields: Map<String, Value> = serde_json::from_str(fields).unwrap_or_default();
                // A chart may leave out a key that has a default, such as a port's protocol.
                let is_it =
                    |item: &Value| fields.iter().all(|(name, value)| item.get(name).is_none_or(|it| it == value));
                let item = wanted.as_array_mut().and_then(|items| items.iter_mut().find(|item| is_it(item)));
                item.zip(live.items("").iter().find(|item| is_it(item)))
            }
            _ => None,
        };
        match pair {
            Some((wanted, live)) if inner.as_object().is_some_and(|fields| !fields.is_empty()) => {
                defer(wanted, live, inner, is_controller);
            }
            Some((wanted, live)) if is_controller || is_blank(wanted) || key == INJECTED => {
                *wanted = live.clone();
            }
            _ => {}
        }
    }
}

/// What a chart writes for a field that it leaves to others.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// The parts of `wanted` that `live` does not have as written. Fields that only `live` has do not count.
fn unmatched(wanted: &Value, live: &Value) -> Option<Value> {
    let matches = match (wanted, live) {
        (Value::Object(fields), _) => {
            let differing = fields.iter().filter_map(|(key, value)| Some((key.clone(), unmatched(value, &live[key])?)));
            return Some(differing.collect::<Map<_, _>>()).filter(|fields| !fields.is_empty()).map(Value::Object);
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len()
                && wanted.iter().zip(live).all(|(wanted, live)| unmatched(wanted, live).is_none())
        }
        (Value::Null, _) => true,
        // The server leaves out what is empty, false or zero.
        (_, Value::Null) => is_blank(wanted) || wanted == false || wanted == 0,
        _ => wanted == live,
    };
    (!matches).then(|| wanted.clone())
}

#[cfg(test)]
mod tests {
    use hl_engine::yaml::parse;

    use super::*;

    #[test]
    fn only_what_the_chart_says_is_compared() {
        for (wanted, live, expected) in [
            ("{a: 1}", "{a: 1, defaulted: 2}", "null"),
            ("{a: null, b: '', c: [], d: {}, e: false}", "{a: 1}", "null"),
            ("{a: {b: 1, c: 2}}", "{a: {b: 1, c: 3}}", "{a: {c: 2}}"),
            ("{a: {b: 1}}", "{}", "{a: {b: 1}}"),
            ("{ports: [{port: 80}]}", "{ports: [{port: 80, protocol: TCP}]}", "null"),
            ("{rules: [{verb: get}]}", "{rules: [{verb: get}, {verb: delete}]}", "{rules: [{verb: get}]}"),
        ] {
            let found = unmatched(&parse(wanted).unwrap(), &parse(live).unwrap());
            assert_eq!(found.unwrap_or_default(), parse(expected).unwrap(), "{wanted} against {live}");
        }
    }

    #[test]
    fn a_controller_keeps_its_fields_and_a_person_does_not() {
        let hook = r#"{'f:hooks': {'k:{"name":"a"}': {'f:caBundle': {}, 'f:mode': {}}}}"#;
        for (manager, owned, expected) in [
            (
                "kube-controller-manager",
                "{'f:replicas': {}}",
                "{replicas: 5, hooks: [{name: a, caBundle: x, mode: x}]}",
            ),
            ("kubectl", "{'f:replicas': {}}", "{replicas: 1, hooks: [{name: a, caBundle: x, mode: x}]}"),
            ("anything", hook, "{replicas: 1, hooks: [{name: a, caBundle: live, mode: x}]}"),
            ("hl-patch", hook, "{replicas: 1, hooks: [{name: a, caBundle: live, mode: live}]}"),
        ] {
            let mut wanted = parse("{replicas: 1, hooks: [{name: a, caBundle: x, mode: x}]}").unwrap();
            let metadata = format!("metadata: {{managedFields: [{{manager: {manager}, fieldsV1: {owned}}}]}}");
            let live = format!("{{replicas: 5, hooks: [{{name: a, caBundle: live, mode: live}}], {metadata}}}");
            defer_to_controllers(&mut wanted, &parse(&live).unwrap());
            assert_eq!(wanted, parse(expected).unwrap(), "{manager}");
        }
    }
}
