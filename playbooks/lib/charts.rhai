//! Where the add-ons' charts come from, and at which versions.
import "ingress" as ingress;
import "mirror" as mirror;
import "monitoring" as monitoring;

/// For each add-on, the `repo`, `chart` and `version` options of `helm::release`.
fn params() {
    let provisioner = "nfs-subdir-external-provisioner";
    ingress::charts() + monitoring::charts() + #{
        argocd: mirror::chart("https://argoproj.github.io/argo-helm", "argo-cd",
            param("argocd_version", "10.1.1", "The version of Argo CD's chart", #{ remember: true })),
        nfs: mirror::chart(`https://kubernetes-sigs.github.io/${provisioner}`, provisioner,
            param("nfs_provisioner_version", "4.0.18", "The version of the provisioner's chart", #{ remember: true })),
    }
}
