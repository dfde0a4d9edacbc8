//! Objects of a release that were deleted or edited behind Helm's back.
//!
//! They are put back from the stored manifest. That needs no repository, runs no hook, and draws no new random
//! password, all of which an upgrade would.

use hl_engine::{Change, Cx, Result};
use serde_json::{Map, Value};

use super::storage::{MANAGER, ReleaseId, Revision, parse};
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
    /// The live object with the manifest laid over it. A strategic merge would take a TCP and a UDP port of one
    /// number for the same.
    Replace(Address, Value),
}

impl Repair {
    async fn send(&self, api: &Api, mode: Mode) -> Result<Value> {
        let client = &api.client;
        match self {
            Self::Apply(address, object) => client.apply(&address.path(), object, MANAGER, mode).await?.into_json(),
            Self::Create(address, object) => {
                client.create(&format!("{}?fieldManager={MANAGER}", address.collection()), object).await
            }
            Self::Replace(address, object) => client.replace(&address.path(), object, MANAGER, mode).await,
        }
    }

    fn address(&self) -> &Address {
        let (Self::Apply(address, _) | Self::Create(address, _) | Self::Replace(address, _)) = self;
        address
    }
}

impl Drift {
    pub async fn find(cx: &Cx, api: &Api, release: &ReleaseId, revision: &Revision) -> Result<Self> {
        let inspect = |object| Self::inspect(cx, api, release, revision.is_server_side, object);
        let read = async |text| Ok(if is_untouched_definition(api, text).await? { Vec::new() } else { parse(text) });
        let objects = several(revision.documents().map(read)).await?.into_iter().flatten();
        let mut all = Self::default();
        for one in several(objects.map(inspect)).await? {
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
                drift.changes.push(Change::named(format!("{address}, which is missing")));
                drift.repairs.push(if server_side { Repair::Apply } else { Repair::Create }(address, wanted));
            }
            return Ok(drift);
        };

        defer_to_controllers(&mut wanted, &live);
        // Most objects plainly match. Of the rest, only the server knows which fields it keeps, and in what form.
        let restored = overlay("", &wanted, &live);
        if restored != live && !live.is_terminating() {
            let at = address.clone();
            let repair = if server_side { Repair::Apply(at, wanted) } else { Repair::Replace(at, restored) };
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

/// A definition's schema may be a megabyte of YAML. Its metadata tells whether anyone but Helm has written to it.
async fn is_untouched_definition(api: &Api, document: &str) -> Result<bool> {
    let head = document.split_once("\nspec:").filter(|(head, _)| head.contains("CustomResourceDefinition"));
    let head = head.and_then(|(head, _)| parse(head).pop()).filter(|head| head["kind"] == "CustomResourceDefinition");
    let Some(head) = head else { return Ok(false) };
    let Some(address) = api.place(&head, "").await? else { return Ok(false) };
    let Some(live) = api.client.get_metadata(&address.path()).await? else { return Ok(false) };
    let mut writers = live.items("/metadata/managedFields").iter().filter(|entry| entry["subresource"] != "status");
    Ok(writers.all(|entry| entry["manager"] == MANAGER))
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
        let prevails: fn(&Value) -> bool = match entry.text("/manager") {
            // An edit makes its author the owner, so a value that is still Helm's is right however it reads.
            // A map or a list stays Helm's even when all that was in it has been replaced.
            MANAGER => |wanted| !wanted.is_object() && !wanted.is_array(),
            manager if CONTROLLERS.iter().any(|word| manager.contains(word)) => |_| true,
            _ => is_blank,
        };
        defer(wanted, live, &entry["fieldsV1"], prevails);
    }
}

/// `owned` is a tree of keys: `f:name` for a field, and `k:{...}` for the item of a list that has those fields.
fn defer(wanted: &mut Value, live: &Value, owned: &Value, prevails: fn(&Value) -> bool) {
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
                defer(wanted, live, inner, prevails);
            }
            Some((wanted, live)) if prevails(wanted) || key == INJECTED => {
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

/// `live` with all that `wanted` says. What others have added to a map, or to a list of named items, stays.
fn overlay(field: &str, wanted: &Value, live: &Value) -> Value {
    match (wanted, live) {
        (Value::Null, _) => live.clone(),
        (Value::Object(fields), _) => {
            let mut result = live.clone();
            for (key, value) in fields {
                let value = overlay(key, value, &live[key]);
                if value != live[key] {
                    set(&mut result, &[key], value);
                }
            }
            result
        }
        // The server leaves out what is empty.
        (_, Value::Null) if is_blank(wanted) => Value::Null,
        // An added subject is a grant of the chart's rights, and so an edit.
        (Value::Array(wanted), Value::Array(live))
            if field != "subjects" && wanted.iter().all(|it| it.has("/name")) =>
        {
            overlay_by_name(wanted, live)
        }
        (Value::Array(wanted), Value::Array(live)) if wanted.len() == live.len() => {
            wanted.iter().zip(live).map(|(wanted, live)| overlay("", wanted, live)).collect()
        }
        _ => wanted.clone(),
    }
}

/// A name may come twice, as that of a variable that is overridden does.
fn overlay_by_name(wanted: &[Value], live: &[Value]) -> Value {
    let mut items: Vec<(Value, bool)> = live.iter().map(|item| (item.clone(), false)).collect();
    for (index, item) in wanted.iter().enumerate() {
        match items.iter_mut().find(|(live, is_taken)| !is_taken && live["name"] == item["name"]) {
            Some(found) => *found = (overlay("", item, &found.0), true),
            None => items.insert(index.min(items.len()), (item.clone(), true)),
        }
    }
    items.into_iter().map(|(item, _)| item).collect()
}

#[cfg(test)]
mod tests {
    use hl_engine::yaml::parse;

    use super::*;

    #[test]
    fn only_what_the_chart_says_is_restored() {
        const SAME: &str = "";
        for (wanted, live, expected) in [
            ("{a: 1}", "{a: 1, defaulted: 2}", SAME),
            ("{a: null, b: '', c: [], d: {}}", "{a: 1}", SAME),
            ("{a: {b: 1, c: 2}}", "{a: {b: 1, c: 3, d: 4}}", "{a: {b: 1, c: 2, d: 4}}"),
            ("{a: {b: 1}}", "{}", "{a: {b: 1}}"),
            ("{ports: [{port: 53}, {port: 53, udp: 1}]}", "{ports: [{port: 53, tcp: 1}, {port: 53, udp: 1}]}", SAME),
            ("{rules: [{verb: get}]}", "{rules: [{verb: get}, {verb: delete}]}", "{rules: [{verb: get}]}"),
            ("{subjects: [{name: a}]}", "{subjects: [{name: a}, {name: b}]}", "{subjects: [{name: a}]}"),
            ("{env: [{name: a, is: 1}, {name: a}]}", "{env: [{name: added}, {name: a, is: 1}, {name: a}]}", SAME),
            (
                "{env: [{name: a}, {name: b, is: 1}]}",
                "{env: [{name: b, is: 2}]}",
                "{env: [{name: a}, {name: b, is: 1}]}",
            ),
        ] {
            let expected = parse(if expected == SAME { live } else { expected }).unwrap();
            assert_eq!(overlay("", &parse(wanted).unwrap(), &parse(live).unwrap()), expected, "{wanted} over {live}");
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
            ("helm", "{'f:replicas': {}, 'f:hooks': {}}", "{replicas: 5, hooks: [{name: a, caBundle: x, mode: x}]}"),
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
