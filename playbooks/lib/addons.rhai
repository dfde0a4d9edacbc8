//! What runs on a new cluster: an ingress controller, storage on NFS, Argo CD and monitoring.
import "charts" as charts;

/// The ingress controller's NodePorts.
export const HTTP_PORT = 30080;
export const HTTPS_PORT = 30443;

fn params() {
    #{
        ingress: param("ingress", "traefik", "The ingress controller", #{
            choices: ["traefik", "nginx", "none"],
            remember: true,
        }),
        nfs: param("nfs", true, "Run an NFS server, and make it the default storage", #{ remember: true }),
        argocd: param("argocd", true, "Install Argo CD", #{ remember: true }),
        monitoring: param("monitoring", true, "Install Prometheus, Alertmanager and Grafana", #{ remember: true }),
        retention: param("retention", "15d", "How long metrics are kept", #{ pattern: `\d+[hdwy]`, remember: true }),
        domain: param("domain", "", "The applications' domain, if not EDGE.nip.io", #{
            pattern: "([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?",
            remember: true,
        }),
        charts: charts::params(),
    }
}

/// Returns the applications' URLs by name. `edge` forwards port 80 to the cluster; `storage` is what `nfs::serve` gave.
fn install(cluster, settings, edge, storage) {
    let domain = if settings.domain == "" { `${edge.address}.nip.io` } else { settings.domain };
    let groups = parallel(["ingress", "argocd", "storage"], |group| switch group {
        "ingress" => ingress(cluster, settings),
        "argocd" => argocd(cluster, settings, domain),
        "storage" => provisioner(cluster, settings, storage) + monitoring(cluster, settings),
    });
    if settings.ingress == "none" { return #{}; }

    let sites = groups.reduce(|all, group| all + group, []);
    let urls = parallel(sites, |site| {
        publish(cluster, edge, site + #{ host: `${site.name}.${domain}`, class: settings.ingress })
    });
    urls.reduce(|all, url| all + url, #{})
}

// Each of these returns the sites that it adds.

private fn ingress(cluster, settings) {
    if settings.ingress == "none" { return []; }
    let name = if settings.ingress == "nginx" { "ingress-nginx" } else { "traefik" };
    if name == "ingress-nginx" { warn("ingress-nginx has had no security fixes since March 2026"); }
    let chart = settings.charts[name];
    helm::release(cluster, name, chart + #{ namespace: name, values: template(`charts/${name}.yaml.j2`, #{
        version: chart.version,
        class: settings.ingress,
        replicas: 2,
        http_port: global::HTTP_PORT,
        https_port: global::HTTPS_PORT,
    }) });
    []
}

private fn argocd(cluster, settings, domain) {
    if !settings.argocd { return []; }
    let values = template("charts/argocd.yaml.j2", #{
        admin_password_hash: bcrypt(password("argocd")),
        url: `http://argocd.${domain}`,
    });
    helm::release(cluster, "argocd", settings.charts.argocd + #{ namespace: "argocd", values: values });
    [#{ name: "argocd", namespace: "argocd", service: "argocd-server", port: 80 }]
}

private fn provisioner(cluster, settings, storage) {
    if !settings.nfs { return []; }
    let values = template("charts/nfs-provisioner.yaml.j2", storage);
    helm::release(cluster, "nfs-provisioner", settings.charts.nfs + #{ namespace: "nfs-provisioner", values: values });
    []
}

private fn monitoring(cluster, settings) {
    if !settings.monitoring { return []; }
    let values = template("charts/monitoring.yaml.j2", #{
        grafana_password: password("grafana"),
        persistent: settings.nfs,
        retention: settings.retention,
    });
    let options = settings.charts.monitoring + #{ namespace: "monitoring", values: values, timeout: "10m" };
    helm::release(cluster, "kube-prometheus-stack", options);
    [["grafana", 80], ["prometheus", 9090], ["alertmanager", 9093]].map(|site| #{
        name: site[0],
        namespace: "monitoring",
        service: `kube-prometheus-stack-${site[0]}`,
        port: site[1],
    })
}

/// Asks the way a browser would, since a chart can be ready before the pods that its operator makes.
private fn publish(cluster, edge, site) {
    cluster.apply(template("ingress.yaml.j2", site));
    let url = `http://${site.host}`;
    wait_until(url, #{ timeout: "10m", every: "1s" }, || {
        let answer = edge.query(["curl", "-fsS", "-m", 5, "--noproxy", "*", "-H", `Host: ${site.host}`, "127.0.0.1"]);
        if answer.code != 0 { throw answer.stderr; }
        true
    });
    let urls = #{};
    urls[site.name] = url;
    urls
}
