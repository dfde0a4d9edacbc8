//! Whether an object is ready, by the rules of its kind.

use serde_json::Value;

use super::json::Fields as _;
use super::manifest::{DEFINITION, NAMESPACE};

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Pending(String),
    /// Waiting would not help.
    Failed(String),
}

use Readiness::{Failed, Pending, Ready};

pub fn is_workload(object: &Value) -> bool {
    matches!(object.kind(), ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "Job") | ("", "Pod"))
}

pub fn of(object: &Value) -> Readiness {
    if let Some(pending) = is_stale(object) {
        return pending;
    }
    let phase = object.text("/status/phase");
    let failed_if = |name, status| condition(object, name).filter(|it| it["status"] == status).map(explain).map(Failed);
    match object.kind() {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("batch", "Job") if object.at("/spec/suspend") == true => Ready,
        ("batch", "Job") => failed_if("Failed", "True").unwrap_or_else(|| holds(object, "Complete")),
        ("", "Pod") if phase == "Succeeded" => Ready,
        ("", "Pod" | "PersistentVolumeClaim") if matches!(phase, "Failed" | "Lost") => Failed(format!("it is {phase}")),
        ("", "Pod" | "Node") => holds(object, "Ready"),
        ("", "PersistentVolumeClaim") => unless(phase != "Bound", || "it is not bound to a volume".to_owned()),
        ("", "Service") => unless(
            object.text("/spec/type") == "LoadBalancer" && object.items("/status/loadBalancer/ingress").is_empty(),
            || "no load balancer has given it an address".to_owned(),
        ),
        NAMESPACE if phase == "Terminating" => Failed("it is being deleted".to_owned()),
        DEFINITION => failed_if("NamesAccepted", "False").unwrap_or_else(|| holds(object, "Established")),
        ("apiregistration.k8s.io", "APIService") => holds(object, "Available"),
        _ if condition(object, "Ready").is_some() => holds(object, "Ready"),
        _ => Ready,
    }
}

/// Whether the condition of this name is true, of the object as it is now.
pub fn of_condition(object: &Value, name: &str) -> Readiness {
    is_stale(object).unwrap_or_else(|| holds(object, name))
}

fn is_stale(object: &Value) -> Option<Readiness> {
    // Only these are sure to get the field, so that its absence means "not yet".
    let always_reports = object.kind().0 == "apps" && is_workload(object);
    let observed = object.at("/status/observedGeneration").as_u64().or(always_reports.then_some(0))?;
    (observed < object.count("/metadata/generation")).then(|| Pending("its controller has not seen it yet".to_owned()))
}

fn deployment(object: &Value) -> Readiness {
    let wanted = replicas(object);
    let [all, updated, available] =
        ["replicas", "updatedReplicas", "availableReplicas"].map(|field| object.count(&format!("/status/{field}")));
    if object.at("/spec/paused") == true || [all, updated, available] == [wanted; 3] {
        return Ready;
    }
    match condition(object, "Progressing") {
        Some(progress) if progress["reason"] == "ProgressDeadlineExceeded" => Failed(explain(progress)),
        _ if updated < wanted => Pending(format!("{updated} of {wanted} pods are up to date")),
        _ if all > wanted => Pending(format!("{} of its earlier pods still run", all - wanted)),
        _ => Pending(format!("{available} of {wanted} pods are available")),
    }
}

fn stateful_set(object: &Value) -> Readiness {
    let (wanted, ready) = (replicas(object), object.count("/status/readyReplicas"));
    if ready != wanted {
        return Pending(format!("{ready} of {wanted} pods are ready"));
    }
    let due = wanted.saturating_sub(object.count("/spec/updateStrategy/rollingUpdate/partition"));
    up_to_date(object, object.count("/status/updatedReplicas"), due)
}

fn daemon_set(object: &Value) -> Readiness {
    let (wanted, available) = (object.count("/status/desiredNumberScheduled"), object.count("/status/numberAvailable"));
    if available < wanted {
        return Pending(format!("{available} of {wanted} pods are available"));
    }
    up_to_date(object, object.count("/status/updatedNumberScheduled"), wanted)
}

fn up_to_date(object: &Value, updated: u64, due: u64) -> Readiness {
    let rolls = object.text("/spec/updateStrategy/type") != "OnDelete";
    unless(rolls && updated < due, || format!("{updated} of {due} pods are up to date"))
}

fn replicas(object: &Value) -> u64 {
    object.at("/spec/replicas").as_u64().unwrap_or(1)
}

fn unless(pending: bool, why: impl FnOnce() -> String) -> Readiness {
    if pending { Pending(why()) } else { Ready }
}

fn holds(object: &Value, name: &str) -> Readiness {
    match condition(object, name) {
        Some(found) => unless(found["status"] != "True", || format!("it is not {name}: {}", explain(found))),
        None => Pending(format!("it is not {name} yet")),
    }
}

pub fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.items("/status/conditions").iter().find(|condition| condition.text("/type").eq_ignore_ascii_case(name))
}

/// The reason and the message of a condition, an event or a container's state.
pub fn explain(state: &Value) -> String {
    match (state.text("/reason"), state.text("/message").trim()) {
        ("", "") => "no reason is given".to_owned(),
        (only, "") | ("", only) => only.to_owned(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict, the API version, the kind, and the object's other fields.
    const CASES: &str = "
        pending apps/v1 Deployment  metadata: {generation: 1}, spec: {replicas: 0}
        ready   apps/v1 Deployment  metadata: {generation: 1}, spec: {replicas: 0}, status: {observedGeneration: 1}
        ready   apps/v1 Deployment  status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
        pending apps/v1 Deployment  status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1}
        failed  apps/v1 Deployment  status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}
        ready   apps/v1 StatefulSet status: {readyReplicas: 1, updatedReplicas: 1}
        pending apps/v1 StatefulSet status: {readyReplicas: 1}
        ready   apps/v1 StatefulSet spec: {updateStrategy: {type: OnDelete}}, status: {readyReplicas: 1}
        ready   apps/v1 StatefulSet spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {readyReplicas: 1}
        pending apps/v1 DaemonSet   status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1}
        ready   apps/v1 DaemonSet   status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}
        pending batch/v1 Job        status: {active: 1}
        ready   batch/v1 Job        status: {conditions: [{type: Complete, status: 'True'}]}
        failed  batch/v1 Job        status: {conditions: [{type: Failed, status: 'True'}]}
        ready   v1 Pod              status: {phase: Succeeded}
        failed  v1 Pod              status: {phase: Failed}
        pending v1 Node             status: {conditions: [{type: Ready, status: Unknown}]}
        pending v1 PersistentVolumeClaim status: {phase: Pending}
        pending v1 Service          spec: {type: LoadBalancer}
        ready   v1 Service          spec: {type: NodePort}
        ready   a.test/v1 Deployment status: nonsense
        pending a.test/v1 Thing     status: {conditions: [{type: Ready, status: 'False'}]}
        pending a.test/v1 Thing     metadata: {generation: 2}, status: {observedGeneration: 1}";

    #[test]
    fn each_kind_has_its_rule() {
        for case in CASES.trim().lines() {
            let words: Vec<&str> = case.split_whitespace().collect();
            let text = format!("{{apiVersion: {}, kind: {}, {}}}", words[1], words[2], words[3..].join(" "));
            let verdict = match of(&hl_engine::yaml::parse(&text).unwrap()) {
                Ready => "ready",
                Pending(_) => "pending",
                Failed(_) => "failed",
            };
            assert_eq!(verdict, words[0], "{case}");
        }
    }
}
