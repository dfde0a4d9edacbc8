//! Where the add-ons' charts come from, and at which versions.

/// For each add-on, the `repo`, `chart` and `version` options of `helm::release`.
fn params() {
    let provisioner = "nfs-subdir-external-provisioner";
    #{
        traefik: from("https://traefik.github.io/charts", "traefik",
            param("traefik_version", "41.3.0", "The version of Traefik's chart", #{ remember: true })),
        "ingress-nginx": from("https://kubernetes.github.io/ingress-nginx", "ingress-nginx",
            param("ingress_nginx_version", "4.15.1", "The version of ingress-nginx's chart", #{ remember: true })),
        argocd: from("https://argoproj.github.io/argo-helm", "argo-cd",
            param("argocd_version", "10.1.1", "The version of Argo CD's chart", #{ remember: true })),
        nfs: from(`https://kubernetes-sigs.github.io/${provisioner}`, provisioner,
            param("nfs_provisioner_version", "4.0.18", "The version of the provisioner's chart", #{ remember: true })),
        monitoring: from("https://prometheus-community.github.io/helm-charts", "kube-prometheus-stack",
            param("monitoring_version", "88.5.3", "The version of kube-prometheus-stack", #{ remember: true })),
    }
}

private fn from(repo, chart, version) {
    let mirror = param("chart_mirror", "", "One repository that holds every chart", #{
        pattern: `((https?|oci)://\S+)?`,
        remember: true,
    });
    #{ repo: if mirror == "" { repo } else { mirror }, chart: chart, version: version }
}
