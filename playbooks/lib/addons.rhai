//! What runs on a new cluster: an ingress controller, storage on NFS, Argo CD and monitoring.
import "charts" as charts;
import "ingress" as ingress;
import "monitoring" as monitoring;

export const HTTP_PORT = ingress::HTTP_PORT;
export const HTTPS_PORT = ingress::HTTPS_PORT;

fn params() {
    ingress::params() + monitoring::params() + #{
        nfs: param("nfs", true, "Run an NFS server, and make it the default storage", #{ remember: true }),
        argocd: param("argocd", true, "Install Argo CD", #{ remember: true }),
        monitoring: param("monitoring", true, "Install Prometheus, Alertmanager and Grafana", #{ remember: true }),
        charts: charts::params(),
    }
}

/// Returns the applications' URLs by name. `edge` forwards port 80 to the cluster; `storage` is what `nfs::serve` gave.
fn install(cluster, settings, edge, storage) {
    let entrance = ingress::entrance_at(settings, edge.address, 80, edge);
    let groups = parallel(["ingress", "argocd", "storage"], |group| switch group {
        "ingress" => { ingress::install(cluster, settings, ""); [] }
        "argocd" => if settings.argocd { argocd(cluster, settings, entrance) },
        "storage" => {
            if settings.nfs { provisioner(cluster, settings, storage); }
            if settings.monitoring { monitoring::install(cluster, settings, #{ persistent: settings.nfs }) }
        }
    });
    ingress::publish(cluster, entrance, groups.reduce(|sites, group| sites + (group ?? []), []))
}

/// Returns the site that it adds.
private fn argocd(cluster, settings, entrance) {
    let values = template("charts/argocd.yaml.j2", #{
        admin_password_hash: bcrypt(password("argocd")),
        url: ingress::url(entrance, "argocd"),
    });
    helm::release(cluster, "argocd", settings.charts.argocd + #{ namespace: "argocd", values: values });
    [#{ name: "argocd", namespace: "argocd", service: "argocd-server", port: 80 }]
}

private fn provisioner(cluster, settings, storage) {
    let values = template("charts/nfs-provisioner.yaml.j2", storage);
    helm::release(cluster, "nfs-provisioner", settings.charts.nfs + #{ namespace: "nfs-provisioner", values: values });
}
