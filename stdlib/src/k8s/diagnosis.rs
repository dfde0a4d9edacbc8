//! Says why a workload is not ready: its pods' reasons, its warnings and its last log lines.
//!
//! All of it is a courtesy on the way to an error, so what cannot be fetched is left out.

use std::time::Duration;

use hl_engine::Error;
use serde_json::Value;

use super::Api;
use super::client::escape;
use super::json::Fields as _;
use super::readiness::{self, Readiness, condition, explain};

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_PODS: usize = 3;
const MOST_EVENTS: usize = 6;
const LOG_LINES: usize = 15;

impl Api {
    /// Adds the trouble of the first pod that has any, for a line of progress.
    pub async fn with_cause(&self, why: String, workload: &Value) -> String {
        let pods = self.troubled_pods(workload).await;
        match pods.iter().find_map(|pod| Some((pod.name(), troubles(pod).into_iter().next()?))) {
            Some((pod, trouble)) => format!("{why} ({pod}: {trouble})"),
            None => why,
        }
    }

    pub async fn diagnose(&self, error: Error, object: &Value) -> Error {
        let mut details = Vec::new();
        let _ = tokio::time::timeout(PATIENCE, self.gather(object, &mut details)).await;
        details.into_iter().fold(error, |error, (label, text)| error.detail(label, text))
    }

    async fn gather(&self, object: &Value, details: &mut Vec<(String, String)>) {
        let base = namespace_path(object);
        let pods = self.troubled_pods(object).await;
        details.extend(pods.iter().map(|pod| (format!("pod {}", pod.name()), troubles(pod).join("\n"))));

        let events = self.client.list(&format!("{base}/events?fieldSelector=type%3DWarning")).await;
        details.push(("events".to_owned(), warnings(events.unwrap_or_default(), object, &pods)));

        // Replicas fail alike, so one pod's log is enough.
        let logged = pods.iter().find_map(|pod| Some((pod, containers(pod).find(|it| has_failed_run(it))?)));
        if let Some((pod, container)) = logged {
            let (pod, name, previous) = (pod.name(), container.text("/name"), container.has("/state/waiting"));
            let query = format!("container={}&tailLines={LOG_LINES}&previous={previous}", escape(name));
            let log = self.client.get_text(&format!("{base}/pods/{}/log?{query}", escape(pod))).await;
            // The kubelet may have kept the end of the output in the container's status.
            let log = log
                .ok()
                .filter(|log| !log.is_empty())
                .unwrap_or_else(|| container.text("/lastState/terminated/message").to_owned());
            details.push((format!("log of {pod}/{name}"), log));
        }
    }

    async fn troubled_pods(&self, object: &Value) -> Vec<Value> {
        let pods = match selector(object.at("/spec/selector")) {
            _ if object.kind() == ("", "Pod") => vec![object.clone()],
            Some(selector) if readiness::is_workload(object) => {
                let path = format!("{}/pods?labelSelector={}", namespace_path(object), escape(&selector));
                self.client.list(&path).await.unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let is_well = |pod: &Value| {
            pod.text("/status/phase") == "Succeeded" || readiness::of_condition(pod, "Ready") == Readiness::Ready
        };
        pods.into_iter().filter(|pod| !pod.is_terminating() && !is_well(pod)).take(MOST_PODS).collect()
    }
}

/// Events about what has no namespace are kept in the default one.
fn namespace_path(object: &Value) -> String {
    format!("/api/v1/namespaces/{}", escape(object.at("/metadata/namespace").as_str().unwrap_or("default")))
}

fn selector(selector: &Value) -> Option<String> {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", value.text("")));
    let expressions = selector.items("/matchExpressions").iter().map(|expression| {
        let values: Vec<&str> = expression.items("/values").iter().filter_map(Value::as_str).collect();
        match (expression.text("/key"), expression.text("/operator")) {
            (key, "Exists") => key.to_owned(),
            (key, "DoesNotExist") => format!("!{key}"),
            (key, operator) => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        }
    });
    Some(labels.chain(expressions).collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    let all = pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"));
    all.filter(|container| container["ready"] != true && container.at("/state/terminated/exitCode") != 0)
}

fn has_failed_run(container: &Value) -> bool {
    !container.has("/state/waiting") || container.has("/lastState/terminated")
}

fn troubles(pod: &Value) -> Vec<String> {
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|it| it["status"] == "False") {
        return vec![explain(unscheduled)];
    }
    let exit = |ended: &Value| format!("exited with code {} ({})", ended["exitCode"], ended.text("/reason"));
    let of_container = |container: &Value| {
        let state = match (container.at("/state/waiting"), container.at("/lastState/terminated")) {
            (Value::Null, _) if container.has("/state/terminated") => exit(container.at("/state/terminated")),
            (Value::Null, _) => "is running but not ready".to_owned(),
            (waiting, Value::Null) => format!("is waiting: {}", explain(waiting)),
            (waiting, last) => format!("{}, and is in {}", exit(last), waiting.text("/reason")),
        };
        format!("{} {state}", container.text("/name"))
    };
    let found: Vec<String> = containers(pod).map(of_container).collect();
    match pod.at("/status") {
        status if status.has("/reason") => vec![explain(status)],
        _ if !found.is_empty() => found,
        _ if !pod.has("/spec/nodeName") => vec!["it has not been given a node".to_owned()],
        _ => vec![format!("the node {} has not reported it ready", pod.text("/spec/nodeName"))],
    }
}

/// The latest warnings about the object, its ReplicaSets, its pods and their claims.
fn warnings(mut events: Vec<Value>, object: &Value, pods: &[Value]) -> String {
    let volumes = pods.iter().flat_map(|pod| pod.items("/spec/volumes"));
    let claims = volumes.map(|volume| volume.text("/persistentVolumeClaim/claimName"));
    let names: Vec<&str> = pods.iter().chain([object]).map(Value::name).chain(claims).collect();
    events.retain(|event| match (event.text("/involvedObject/kind"), event.text("/involvedObject/name")) {
        ("ReplicaSet", name) => name.rsplit_once('-').is_some_and(|(owner, _)| owner == object.name()),
        (_, name) => names.contains(&name),
    });
    let time = |event: &Value| event.text("/lastTimestamp").max(event.text("/eventTime")).to_owned();
    events.sort_by_cached_key(time);
    let line = |event: &Value| format!("{}: {}", event.text("/involvedObject/name"), explain(event));
    events[events.len().saturating_sub(MOST_EVENTS)..].iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_says_what_is_wrong_with_it() {
        let container =
            |state, last| json!({ "containerStatuses": [{ "name": "web", "state": state, "lastState": last }] });
        let waiting = |reason| json!({ "waiting": { "reason": reason, "message": "why" } });
        let ended = json!({ "terminated": { "exitCode": 137, "reason": "OOMKilled" } });
        let unscheduled =
            json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full" });
        for (status, expected) in [
            (json!({ "conditions": [unscheduled] }), "Unschedulable: full"),
            (json!({ "reason": "Evicted", "message": "no disk" }), "Evicted: no disk"),
            (container(waiting("ErrImagePull"), json!({})), "web is waiting: ErrImagePull: why"),
            (container(json!({ "running": {} }), json!({})), "web is running but not ready"),
            (container(ended.clone(), json!({})), "web exited with code 137 (OOMKilled)"),
            (
                container(waiting("CrashLoopBackOff"), ended),
                "web exited with code 137 (OOMKilled), and is in CrashLoopBackOff",
            ),
            (json!(7), "it has not been given a node"),
        ] {
            assert_eq!(troubles(&json!({ "status": status })), [expected]);
        }
    }

    #[test]
    fn a_selector_becomes_a_query() {
        let expressions =
            json!([{ "key": "b", "operator": "NotIn", "values": ["x", "y"] }, { "key": "c", "operator": "Exists" }]);
        let given = json!({ "matchLabels": { "a": "1" }, "matchExpressions": expressions });
        assert_eq!(selector(&given).unwrap(), "a=1,b notin (x,y),c");
        assert_eq!(selector(&json!({})), None);
    }
}
