//! Applications that are one container, and need no chart.

/// Makes a namespace whose pods may use their node's network and files, and returns its name.
fn privileged_namespace(cluster, name) {
    let labels = #{ "pod-security.kubernetes.io/enforce": "privileged" };
    cluster.apply(#{ apiVersion: "v1", kind: "Namespace", metadata: #{ name: name, labels: labels } });
    name
}

/// Runs what `app` describes, and returns its site. `apps/workload.yaml.j2` lists the keys.
fn run(cluster, app) {
    let app = #{ health: "", args: [], env: #{}, config: #{}, volumes: [], host_paths: [] } + app;
    app.config_digest = sha256(to_json(app.config));
    cluster.apply(template("apps/workload.yaml.j2", app), #{ namespace: app.namespace, timeout: "10m" });
    #{ name: app.name, namespace: app.namespace, service: app.name, port: app.port, health: app.health }
}
