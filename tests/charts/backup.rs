//! The script of the backup jobs, run by BusyBox as it is in their pods.

#![allow(clippy::unwrap_used, reason = "a failed set-up fails the test")]

use std::path::PathBuf;

use crate::support::{Ran, Site, program};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/templates/backup/backup.sh");

struct Pod {
    site: Site,
    busybox: PathBuf,
}

impl Pod {
    /// BusyBox's programs are the only ones on its PATH.
    fn new() -> Option<Self> {
        let (busybox, site) = (program("busybox")?, Site::new());
        let (bin, backups) = (site.path("bin"), site.path("backups"));
        [&bin, &backups].map(std::fs::create_dir).into_iter().for_each(Result::unwrap);
        site.run(site.program(&busybox).args(["--install", "-s"]).arg(&bin)).ok();
        Some(Self { site: site.env("PATH", bin).env("BACKUPS", backups).env("SCRIPT", SCRIPT), busybox })
    }

    /// In this shell text, `backup` is the script.
    fn sh(&self, text: &str) -> Ran {
        let text = format!("backup() {{ sh \"$SCRIPT\" \"$@\"; }}\n{text}");
        self.site.run(self.site.program(&self.busybox).args(["sh", "-ec", &text]))
    }
}

#[test]
fn each_volume_that_is_not_skipped_can_be_restored() {
    let Some(pod) = Pod::new() else { return };
    pod.site
        .write("share/automation_n8n-data_pvc-1/.hidden/a b.sqlite", "rows")
        .write("share/automation_n8n-data_pvc-1/config", "key")
        .write("share/monitoring_loki-data_pvc-2/chunk", "logs")
        .write("share/notes/x", "not a volume");
    pod.sh("chmod 600 share/*/config; backup volumes share 'monitoring/loki-*' 'other/*'")
        .ok()
        .says("skipped monitoring_");

    pod.sh("ls backups; stat -c %a backups/*/*").ok().stdout("automation_n8n-data_pvc-1\n600\n");
    pod.sh("mkdir restored; tar -xzf backups/*/*.tar.gz -C restored").ok();
    let original =
        pod.site.tree("share/automation_n8n-data_pvc-1").replace("share/automation_n8n-data_pvc-1", "restored");
    assert_eq!(pod.site.tree("restored"), original);
}

#[test]
fn a_volume_that_fails_fails_the_job_and_spares_the_others() {
    let Some(pod) = Pod::new() else { return };
    pod.site.write("share/a_a_1/x", "x").write("share/b_b_2/y", "y").write("backups/a_a_1", "in the way");
    pod.sh("backup volumes share").code(1).says("wrote [SITE]/backups/b_b_2/");
    pod.sh("backup volumes elsewhere").code(1).says("there is no elsewhere");
}

#[test]
fn a_volume_that_is_written_while_it_is_read_is_read_again() {
    let Some(pod) = Pod::new() else { return };
    pod.site.write("share/a_a_1/database", "half");
    let tar_with_a_writer =
        r#"tar() { command tar "$@"; [ -e once ] || { touch once; echo whole >share/a_a_1/database; }; }"#;
    pod.sh(&format!("{tar_with_a_writer}; set -- volumes share; . \"$SCRIPT\"")).ok().says("attempt 1 of 3");
    pod.sh("tar -xzOf backups/a_a_1/* ./database").ok().stdout("whole\n");
}

#[test]
fn etcd_without_a_snapshot_is_no_backup() {
    let Some(pod) = Pod::new() else { return };
    pod.site.write("etcd/pki/ca.key", "key").write("etcd/snapshot.db", "");
    pod.sh("backup etcd etcd").code(1).says("there is no snapshot");
    pod.site.write("etcd/snapshot.db", "data");
    pod.sh("backup etcd etcd; tar -tzf backups/etcd/*").ok().says("./pki/ca.key").says("./snapshot.db");
}

#[test]
fn cleaning_spares_the_recent_the_newest_and_what_is_not_a_backup() {
    let Some(pod) = Pod::new() else { return };
    let old = [
        "a_a_1/20200101-030000.tar.gz",
        "a_a_1/20200102-030000.tar.gz",
        "etcd/20200101-020000.tar.gz",
        "etcd/20200102-020000.tar.gz.part",
        "etcd/mine.tar.gz",
        "photos/20200101-020000.tar.gz",
        "photos/20200102-020000.tar.gz",
    ];
    for name in old.into_iter().chain(["etcd/20990101-020000.tar.gz", "etcd/20990102-020000.tar.gz"]) {
        pod.site.write(&format!("backups/{name}"), "four");
    }
    pod.sh(&format!("cd backups; TZ=UTC touch -t 202001020000 {}", old.join(" "))).ok();

    pod.sh("backup clean 30 >/dev/null; cd backups; ls -1d */*").ok().stdout(
        "
        a_a_1/20200102-030000.tar.gz
        etcd/20990101-020000.tar.gz
        etcd/20990102-020000.tar.gz
        etcd/mine.tar.gz
        photos/20200101-020000.tar.gz
        photos/20200102-020000.tar.gz
        ",
    );
    pod.sh("backup metrics")
        .ok()
        .says("backup_archives{kind=\"etcd\",set=\"etcd\"} 2\n")
        .says("backup_newest_bytes{kind=\"volume\",set=\"a_a_1\"} 4\n")
        .says("backup_newest_timestamp_seconds{kind=\"volume\",set=\"a_a_1\"} 1577923200\n")
        .never_says("photos");
}
