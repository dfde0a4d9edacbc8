//! The pod network: its makers' manifest, fitted to the cluster.

use hl_engine::{Cx, Error, Result, yaml};
use serde_json::{Value, json};

use super::spec::{Cni, Spec};
use crate::http;

const WEAVE_VERSION: &str = "2.8.1";
const FLANNEL_VERSION: &str = "0.28.9";

/// The namespace and name of the DaemonSet that has to be ready.
pub fn daemon_set(cni: Cni) -> Option<(&'static str, &'static str)> {
    match cni {
        Cni::Flannel => Some(("kube-flannel", "kube-flannel-ds")),
        Cni::Weave => Some(("kube-system", "weave-net")),
        Cni::None => None,
    }
}

pub async fn manifest(cx: &Cx, spec: &Spec) -> Result<Vec<Value>> {
    let flannel = spec.flannel_version.as_deref().unwrap_or(FLANNEL_VERSION).trim_start_matches('v');
    let release = match spec.cni {
        Cni::Flannel => format!("flannel-io/flannel/releases/download/v{flannel}/kube-flannel.yml"),
        Cni::Weave => format!("weaveworks/weave/releases/download/v{WEAVE_VERSION}/weave-daemonset-k8s.yaml"),
        Cni::None => return Ok(Vec::new()),
    };
    let fitted = |bytes: &[u8]| fit(spec.cni, &String::from_utf8_lossy(bytes), &spec.pod_cidr.0.to_string());
    match spec.cni_manifest.clone().unwrap_or_else(|| format!("{}/{release}", spec.mirrors.github())) {
        url if url.contains("://") => http::get_pinned(cx, &url, fitted).await,
        path => fitted(
            &std::fs::read(cx.path(&path)).map_err(|error| Error::usage(format!("cannot read {path}: {error}")))?,
        ),
    }
}

fn fit(cni: Cni, text: &str, pod_cidr: &str) -> Result<Vec<Value>> {
    let documents = yaml::parse_all(text)?;
    let mut objects: Vec<Value> = documents
        .into_iter()
        .flat_map(|document| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]))
        .collect();
    let fitted =
        if cni == Cni::Weave { fit_weave(&mut objects, pod_cidr) } else { fit_flannel(&mut objects, pod_cidr) };
    fitted.map(|()| objects).ok_or_else(|| Error::new(format!("it does not have the objects of {cni:?}'s manifest")))
}

fn fit_flannel(objects: &mut [Value], pod_cidr: &str) -> Option<()> {
    let text = object(objects, "ConfigMap", "kube-flannel-cfg")?.pointer_mut("/data/net-conf.json")?;
    let mut network: serde_json::Map<String, Value> = serde_json::from_str(text.as_str()?).ok()?;
    network.insert("Network".to_owned(), pod_cidr.into());
    *text = Value::from(network).to_string().into();

    // Left alone, it takes the default route's interface, which need not be the one that the node's address is on.
    let flannel = container(object(objects, "DaemonSet", "kube-flannel-ds")?, "kube-flannel")?;
    append(
        flannel,
        "env",
        json!({ "name": "NODE_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.hostIP" } } }),
    )?;
    append(flannel, "args", "--iface=$(NODE_IP)".into())
}

/// Weave ignores the cluster's pod range, and its manifest may name floating images.
fn fit_weave(objects: &mut [Value], pod_cidr: &str) -> Option<()> {
    let daemon_set = object(objects, "DaemonSet", "weave-net")?;
    for list in ["initContainers", "containers"] {
        let containers = daemon_set.pointer_mut(&format!("/spec/template/spec/{list}")).and_then(Value::as_array_mut);
        for image in containers.into_iter().flatten().filter_map(|container| container.get_mut("image")) {
            *image = image.as_str()?.replace(":latest", &format!(":{WEAVE_VERSION}")).into();
        }
    }
    append(container(daemon_set, "weave")?, "env", json!({ "name": "IPALLOC_RANGE", "value": pod_cidr }))
}

fn object<'a>(objects: &'a mut [Value], kind: &str, name: &str) -> Option<&'a mut Value> {
    objects.iter_mut().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
}

fn container<'a>(workload: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    workload
        .pointer_mut("/spec/template/spec/containers")?
        .as_array_mut()?
        .iter_mut()
        .find(|container| container["name"] == name)
}

/// An item of the same name gives way.
fn append(container: &mut Value, list: &str, item: Value) -> Option<()> {
    let items = container.as_object_mut()?.entry(list).or_insert(json!([])).as_array_mut()?;
    items.retain(|other| item["name"].is_null() || other["name"] != item["name"]);
    items.push(item);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flannel_gets_the_pod_range_and_the_nodes_address() {
        let text = "{kind: ConfigMap, metadata: {name: kube-flannel-cfg}, \
                    data: {net-conf.json: '{\"Network\": \"x\", \"A\": 1}'}}\n---\n\
                    {kind: DaemonSet, metadata: {name: kube-flannel-ds}, \
                    spec: {template: {spec: {containers: [{name: kube-flannel, args: [-a]}]}}}}";
        let objects = fit(Cni::Flannel, text, "10.1.0.0/16").unwrap();
        assert_eq!(objects[0]["data"]["net-conf.json"], r#"{"Network":"10.1.0.0/16","A":1}"#);
        assert_eq!(
            objects[1]["spec"]["template"]["spec"]["containers"][0]["args"],
            json!(["-a", "--iface=$(NODE_IP)"])
        );
    }

    #[test]
    fn weave_gets_the_pod_range_and_pinned_images() {
        let text = "{kind: List, items: [{kind: DaemonSet, metadata: {name: weave-net}, \
                    spec: {template: {spec: {containers: [{name: weave, image: 'w:latest', \
                    env: [{name: IPALLOC_RANGE, value: x}]}]}}}}]}";
        let objects = fit(Cni::Weave, text, "10.1.0.0/16").unwrap();
        let env = json!([{ "name": "IPALLOC_RANGE", "value": "10.1.0.0/16" }]);
        let expected = json!({ "name": "weave", "image": "w:2.8.1", "env": env });
        assert_eq!(objects[0]["spec"]["template"]["spec"]["containers"][0], expected);
    }

    #[test]
    fn a_proxys_error_page_is_refused() {
        assert!(fit(Cni::Flannel, "<html>Access denied</html>", "10.1.0.0/16").is_err());
    }
}
