//! Prometheus, Alertmanager and Grafana, with node-exporter and kube-state-metrics.
import "mirror" as mirror;

export const NAMESPACE = "monitoring";
export const RELEASE = "kube-prometheus-stack";

fn params() {
    #{ retention: param("retention", "15d", "How long Prometheus keeps metrics", #{
        pattern: `\d+[hdwy]`,
        remember: true,
    }) }
}

fn charts() {
    #{ monitoring: mirror::chart("https://prometheus-community.github.io/helm-charts", "kube-prometheus-stack",
        param("monitoring_version", "88.5.3", "The version of kube-prometheus-stack", #{ remember: true })) }
}

/// Returns the sites that it adds. `choices` are variables of `charts/monitoring.yaml.j2`; it needs `persistent`.
fn install(cluster, settings, choices) {
    let choices = #{ prometheus: true, grafana: true, retention: settings.retention } + choices;
    let ports = [];
    if choices.grafana {
        choices.grafana_password = password("grafana");
        ports.push(["grafana", 80]);
    }
    if choices.prometheus { ports += [["prometheus", 9090], ["alertmanager", 9093]]; }
    if ports.is_empty() { return []; }

    let namespace = global::NAMESPACE;
    let release = global::RELEASE;
    let values = template("charts/monitoring.yaml.j2", choices);
    helm::release(cluster, release, settings.charts.monitoring + #{ namespace: namespace, values: values });
    ports.map(|site| #{ name: site[0], namespace: namespace, service: `${release}-${site[0]}`, port: site[1] })
}
