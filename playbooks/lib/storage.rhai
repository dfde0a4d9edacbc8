//! Volumes as directories of one NFS share, through the NFS CSI driver.
import "mirror" as mirror;

/// `class` is the StorageClass for claims, or "" if there is none.
fn params() {
    let repo = "https://raw.githubusercontent.com/kubernetes-csi/csi-driver-nfs/master/charts";
    let nfs = param("nfs", true, "Keep volumes on NFS, and make that the default storage", #{ remember: true });
    let other = param("storage_class", "", "With nfs=false, a StorageClass that the cluster has", #{ remember: true });
    #{
        nfs: nfs,
        class: if nfs { "nfs-storage" } else { other },
        server: param("nfs_server", "", "The NFS server. Default: the first control plane becomes one", #{
            pattern: `[\w.-]*`,
            remember: true,
        }),
        path: param("nfs_path", "/srv/kubernetes", "Its share", #{ pattern: `/\S*`, remember: true }),
        chart: mirror::chart(repo, "csi-driver-nfs",
            param("csi_nfs_version", "4.13.4", "The version of the NFS driver's chart", #{ remember: true })),
    }
}

fn install(cluster, settings) {
    if !settings.nfs { return; }
    let values = template("charts/csi-driver-nfs.yaml.j2");
    helm::release(cluster, "csi-driver-nfs", settings.chart + #{ namespace: "kube-system", values: values });
    cluster.apply(template("apps/storage-class.yaml.j2", settings));
}
