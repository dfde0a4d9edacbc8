//! The switches of `proxmox-bootstrap`, as plans for a cluster that does not exist yet.

#![allow(clippy::unwrap_used, reason = "a failed plan fails the test")]

use std::collections::BTreeSet;

use crate::support::{Ran, Site};

fn plan(variables: &str) -> Ran {
    let site = Site::new()
        .env("HL_VAR_BOOTSTRAP_CLUSTER", "false")
        .env("HL_VAR_KUBECONFIG", "absent")
        .env("HL_VAR_TRY_ROUTES", "false")
        .env("HL_VAR_METALLB_POOL", "192.0.2.35-192.0.2.45")
        .env("HL_VAR_NFS_SERVER", "nas.test")
        .env("HL_SECRET_PROXMOX_TOKEN", "never-sent");
    let flag = |variable: &str| format!(" --{} {variable}", if variable.contains('=') { "var" } else { "vars" });
    site.hl(&format!("plan proxmox-bootstrap --json{}", variables.split_whitespace().map(flag).collect::<String>()))
}

fn resources(variables: &str) -> BTreeSet<String> {
    let events = plan(variables).ok().never_says("incomplete").events();
    let resources = events.iter().filter(|event| event["event"] == "finished" && event["kind"] == "resource");
    resources.map(|event| event["title"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_switch_takes_out_its_own_part_alone() {
    let all = resources("");
    for (variables, words) in [
        ("metallb=false ingress_ip=192.0.2.9", &["metallb-system"][..]),
        ("nfs=false backups=false storage_class=fast", &["nfs", "backup"]),
        ("prometheus=false", &["/prometheus", "/alertmanager", "Rule backup/", "Monitor backup/"]),
        ("grafana=false", &["/grafana"]),
        ("loki=false", &["/loki", "/alloy", "/syslog"]),
        ("mimir=false", &["/mimir"]),
        ("log_collector=none", &["/alloy"]),
        ("syslog=false", &["/syslog"]),
        ("mylar=false", &["media"]),
        ("n8n=false", &["automation"]),
        ("backups=false", &["backup"]),
        ("backup_etcd=false", &["etcd-backup"]),
        ("ingress=none", &["traefik", "Ingress "]),
    ] {
        let has = |title: &String, word: &&str| title.contains(word);
        assert!(words.iter().all(|word| all.iter().any(|title| has(title, word))), "{variables}: {all:?}");
        let rest = all.iter().filter(|title| !words.iter().any(|word| has(title, word))).cloned().collect();
        assert_eq!(resources(variables), rest, "{variables}");
    }
}

#[test]
fn the_classic_file_gives_the_older_parts() {
    let classic = resources("proxmox-bootstrap-classic.toml");
    assert!(
        classic.contains("release ingress-nginx/ingress-nginx") && classic.contains("DaemonSet monitoring/promtail")
    );
    let plan = plan("proxmox-bootstrap-classic.toml").never_says("has no parameter");
    assert_eq!(plan.summary()["outputs"]["n8n"], "http://automate.home");
}

#[test]
fn variables_that_cannot_work_together_are_refused() {
    for (variables, reason) in [
        ("kubeconfig=", "go together"),
        ("bootstrap_cluster=true", "go together"),
        ("bootstrap_cluster=true kubeconfig=", "set vm_subnet"),
        ("bootstrap_cluster=true kubeconfig= vm_subnet=192.0.2.0/24", "set proxmox_url"),
        ("metallb_pool=", "set metallb_pool"),
        ("metallb_pool=192.0.2.35-192.0.2.35", "no address left for syslog_ip"),
        ("metallb_pool=192.0.2.45-192.0.2.35", "192.0.2.45"),
        ("ingress_ip=192.0.2.46", "outside metallb_pool"),
        ("syslog_ip=192.0.2.35", "must differ"),
        ("nfs_server=192.0.2.40", "holds the address of the NFS server"),
        ("nfs_server=", "set nfs_server"),
        ("nfs=false", "backups=false"),
        ("nfs=false backups=false", "set storage_class"),
    ] {
        plan(variables).code(2).says(reason);
    }
}

#[test]
fn a_layout_that_cannot_work_is_refused_before_proxmox_is_asked() {
    let build = "bootstrap_cluster=true kubeconfig= proxmox_url=127.0.0.1:1 proxmox_token_id=hl@pve!test";
    for (variables, reason) in [
        ("workers=prime=32", "192.0.2.32 is given to both"),
        ("workers=prime=36", "holds the address of prime"),
        ("workers=prime=first", "must be a host number"),
        ("workers=Prime=33", "use lower case"),
        ("workers=bumblebee=33", "both the control plane and a worker"),
        ("control_plane_host=1", "is the gateway"),
        ("vm_gateway=192.0.2.40", "holds the address of the gateway"),
        ("vm_gateway=192.0.3.1", "outside vm_subnet"),
        ("pod_cidr=192.0.0.0/16", "overlaps 192.0.2.0/24"),
    ] {
        plan(&format!("{build} vm_subnet=192.0.2.0/24 {variables}")).code(2).says(reason);
    }
}
