//! A drift check under the real cron daemon. It takes up to a minute, as cron counts in those.

use std::process::Child;

use crate::files;
use crate::support::{HL, Site, eventually, program, skip};

/// Gives the daemon its own crontabs, pid file and mail program, and hides the machine's.
const START: &str = r#"
    set -e
    mount -t tmpfs none /run
    mount -t tmpfs none /var/spool/cron
    mkdir /var/spool/cron/crontabs
    mount -t tmpfs -o mode=755 none /etc/cron.d
    install -m 644 /dev/null /run/empty
    [ ! -e /etc/crontab ] || mount --bind /run/empty /etc/crontab
    install -m 644 crontab /etc/cron.d/drift
    cp "$1" daemon
    mount -t tmpfs -o mode=755 none /usr/sbin
    install sendmail /usr/sbin/sendmail
    exec ./daemon -f
"#;

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_drift_check_is_silent_until_there_is_drift() {
    let (Some(cron), Some(unshare)) = (program("cron"), program("unshare")) else { return };
    let site = Site::with(&files(&["a"]));
    if site.run(site.program(&unshare).args(["--mount", "true"])).code != Some(0) {
        return skip("cron needs root, in a mount namespace");
    }
    // With no HL_STATE_DIR, as in a crontab that says as little as it can.
    site.run(site.command("run site.rhai").env_remove("HL_STATE_DIR")).ok();

    let root = site.path("").display().to_string();
    let check = format!("cd / && {HL} plan -q --exit-code {root}site.rhai; echo $? >>{root}exits");
    site.write("crontab", &format!("HOME={root}home\n@reboot root {check}\n* * * * * root {check}\n"));
    site.write("sendmail", &format!("#!/bin/sh\ncat >>{root}mail\n")).write("exits", "");
    let mut start = site.program(unshare);
    start.args(["--mount", "sh", "-c", START, "sh"]).arg(cron).stderr(std::process::Stdio::inherit());
    let _daemon = Daemon(start.spawn().unwrap());

    eventually("the first check", || !site.read("exits").is_empty());
    assert!(site.read("exits").starts_with("0\n") && !site.has("mail"));
    site.write("a", "drifted");
    eventually("mail about the drift", || site.has("mail") && site.read("mail").contains("+ours"));
    let mail = site.read("mail");
    assert_eq!(mail.matches("Subject: ").count(), 1, "{mail}");
    assert!(mail.contains("update    localhost: file") && !mail.contains('\u{1b}'), "{mail}");
    eventually("its exit code", || site.read("exits").ends_with("3\n"));
}
