//! Nightly backups of etcd and of the volumes on NFS.
import "monitoring" as monitoring;
import "workload" as workload;

fn params() {
    #{
        wanted: param("backups", true, "Back up the volumes and etcd every night", #{ remember: true }),
        etcd: param("backup_etcd", true, "Back up etcd, which must be kubeadm's", #{ remember: true }),
        days: param("backup_days", 30, "How many days backups are kept", #{ min: 1, max: 36500, remember: true }),
        share: param("backup_share", "", "SERVER:/PATH of an NFS share for them. Default: a volume like any other", #{
            pattern: `([\w.-]+:/[^\s:]*)?`,
            remember: true,
        }),
        skip: param("backup_skip",
            ["monitoring/prometheus-*", "monitoring/loki-*", "monitoring/mimir-*", "media/*-library"],
            "Claims to leave out, as NAMESPACE/NAME with wildcards", #{ pattern: `\S+/\S+`, remember: true }),
        images: #{
            shell: param("backup_image", "docker.io/library/busybox:1.37.0", "The jobs' BusyBox", #{ remember: true }),
            etcd: param("etcd_image", "registry.k8s.io/etcd:3.6.8-0", "The image with etcdctl", #{ remember: true }),
        },
    }
}

/// `storage` is what `storage::params` gave. `watched` says that the cluster has the Prometheus of `lib/monitoring`.
fn install(cluster, settings, storage, timezone, watched) {
    let options = #{ namespace: workload::privileged_namespace(cluster, "backup") };
    let script = template("backup/backup.sh");
    let more = #{ storage: storage, timezone: timezone, script: script, script_digest: sha256(script) };
    cluster.apply(template("backup/jobs.yaml.j2", settings + more), options);
    if watched {
        let kinds = if settings.etcd { ["etcd", "volume"] } else { ["volume"] };
        cluster.apply(template("backup/alerts.yaml.j2", #{ release: monitoring::RELEASE, kinds: kinds }), options);
    }
}
