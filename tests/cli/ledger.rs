//! The stack's files under faults.

use std::fs;

use crate::files;
use crate::support::{HL, Site, program, skip};

const LEDGER: &str = "state/stacks/site/ledger.jsonl";
const SECRETS: &str = "state/stacks/site/secrets.json";

fn after_a_run() -> Site {
    let site = Site::with(&format!("password(`p`);\n{}", files(&["a"])));
    site.hl("run site.rhai").ok();
    site
}

/// The fixture is what the first release wrote. It never changes: a new format gets a new one.
#[test]
fn format_1_is_read() {
    let site = Site::with(r#"print(param("size", 1, "Size", #{ remember: true }));"#);
    site.write(LEDGER, include_str!("../fixtures/format-1/ledger.jsonl"));
    site.write(SECRETS, include_str!("../fixtures/format-1/secrets.json"));
    site.hl("output url").ok().stdout("db://fixture-password@here\n");
    site.hl("status -v").ok().stdout(
        "
        site
          playbook  /srv/example/site.rhai
          owns      3 resources
            localhost: directory /srv/example/app
            localhost: file /srv/example/app/config
            localhost: file /srv/example/found (found)
            localhost: block ours in /srv/example/theirs
        ",
    );
    site.hl("run site.rhai --stack site").ok().stdout("3\n").says("No longer in the playbook");
    // Each record is understood, and describes a machine that is not this one.
    assert_eq!(site.hl("destroy --yes").ok().stderr.matches("stays: another machine answers there now").count(), 3);
}

#[test]
fn format_1_of_every_kind_is_read() {
    let site = Site::new();
    site.write(SECRETS, include_str!("../fixtures/format-1/secrets.json"));
    let cluster = include_str!("../fixtures/format-1/cluster.jsonl");
    site.write(LEDGER, cluster).hl("status -v").ok().says("vm haproxy (holds data)").says("release argocd/argocd");
    site.write(LEDGER, &cluster.replace("host_key", "renamed")).hl("status").code(1).says("multipass.vm:haproxy");

    let mut missing: Vec<&str> = hl_stdlib::library().kinds().collect();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1")).unwrap();
    for file in files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "jsonl") {
        let ledger = fs::read_to_string(file).unwrap();
        site.write(LEDGER, &ledger).hl("status -v").ok();
        missing.retain(|kind| !ledger.contains(&format!("\"{kind}:")));
    }
    assert_eq!(missing, [""; 0], "add an entry of each to a new file among the fixtures");
}

#[test]
fn a_torn_last_line_is_survived() {
    let site = after_a_run();
    site.write(LEDGER, &format!("{}{{\"put\":{{\"key", site.read(LEDGER)));
    site.hl("run site.rhai --json").changed(0);
    site.hl("destroy --yes --json").changed(1);
}

#[test]
fn a_damaged_or_newer_file_is_refused_by_name_and_left_untouched() {
    for (file, from, to) in
        [(LEDGER, ":1}", ":2}"), (LEDGER, "\"owner\"", "owner"), (SECRETS, ": 1", ": 2"), (SECRETS, "{", "[")]
    {
        let site = after_a_run();
        let damaged = site.read(file).replacen(from, to, 1);
        site.write(file, &damaged);
        for command in ["run site.rhai", "plan site.rhai", "destroy site.rhai --yes", "status"] {
            site.hl(command).code(1).says(file);
        }
        assert!(site.read(file) == damaged && site.has("a"));
    }
}

#[test]
fn after_a_lost_ledger_a_rerun_changes_nothing() {
    let site = after_a_run();
    let password = site.hl("secret show p").stdout;
    fs::remove_file(site.path(LEDGER)).unwrap();
    site.hl("run site.rhai --json").changed(0);
    site.hl("secret show p").stdout(&password);
}

#[test]
fn lost_secrets_are_not_made_anew() {
    let site = after_a_run();
    fs::remove_file(site.path(SECRETS)).unwrap();
    site.hl("run site.rhai").code(1).says("the stack's key and passwords are lost");
    assert!(!site.has(SECRETS));
}

#[test]
fn state_is_readable_by_its_owner_alone() {
    let site = after_a_run();
    site.run(site.program("find").args(["state", "-perm", "-g=r", "-o", "-perm", "-o=r"])).ok().stdout("");
}

#[test]
fn a_full_disk_stops_the_run_before_it_creates_something_unrecorded() {
    let site = Site::with(
        r#"for n in 0..400 { try { localhost().file(`world/${n}`, #{}); } catch (e) { warn(e.message); } }"#,
    );
    let Some(unshare) = program("unshare") else { return };
    let on_a_small_disk = |script: &str| {
        let script = format!("mkdir -p state && mount -t tmpfs -o size=48k none state && {script}");
        site.run(site.program(&unshare).args(["--map-root-user", "--mount", "sh", "-c", &script, HL]))
    };
    if on_a_small_disk("true").code != Some(0) {
        return skip("cannot mount a small file system");
    }
    let script = r#""$0" run site.rhai; echo "exit $?"; ls world | grep -qx 0 && cp -a state roomy"#;
    on_a_small_disk(script).ok().stdout("exit 1\n").says("No space left on device").says("free some space");
    assert!(!site.has("world/399"));
    site.run(site.command("destroy --yes").env("HL_STATE_DIR", "roomy")).ok();
    assert!(!site.has("world"));
}
