//! Snapshots, backups, restores and schedules.

use serde_json::json;

use crate::bench::{Bench, DESTROY, web};

#[test]
fn a_snapshot_is_taken_once_rolled_back_to_and_pruned() {
    let Some(bench) = Bench::new("9") else { return };
    let with = |more: &str| format!("{} {more}", web(""));
    bench.play(&with(r#"web.snapshot("clean");"#)).hl("plan site.rhai --json").changed(2);
    bench.run(&with(r#"web.snapshot("clean");"#)).changed(2);
    bench.run(&with(r#"web.snapshot("clean", #{ description: "Before." });"#)).changed(1);
    bench.is_settled();

    bench.pve.control("edit", json!({ "vmid": 101, "config": { "onboot": 1 } }));
    assert_eq!(bench.run(&with(r#"web.rollback("clean");"#)).ok().summary()["actions"], 1);
    let guest = bench.guest(101);
    assert_eq!(
        json!([guest["status"], guest["config"]["onboot"], guest["snapshots"]]),
        json!(["running", null, ["clean"]])
    );
    bench.run(&with(r#"web.rollback("other");"#)).code(1).says("snapshot 'other' does not exist");

    bench.play(&with("")).hl("run site.rhai --prune --yes").ok();
    assert_eq!(bench.guest(101)["snapshots"], json!([]));
}

#[test]
fn a_backup_restores_in_place_or_as_another_guest_and_outlives_the_stack() {
    let Some(bench) = Bench::new("9") else { return };
    let with = |more: &str| bench.run(&format!("{} {more}", web("")));
    let archive = with(r#"output("archive", web.backup(#{ notes: "a\nb" }));"#).ok().output("archive");
    assert_eq!(with(r#"output("all", web.backups());"#).changed(0).output("all"), json!([archive]));

    bench.pve.control("edit", json!({ "vmid": 101, "config": { "onboot": 1 } }));
    with(r#"web.restore("local:backup/none.vma.zst");"#).code(1).says("has no backup");
    assert_eq!(bench.guest(101)["status"], "running");
    with(&format!("web.restore({archive});")).ok();
    assert_eq!(json!([bench.guest(101)["status"], bench.guest(101)["config"]["onboot"]]), json!(["running", null]));

    with(&format!(r#"pve.vm("twin", #{{ id: 102, restore: {archive}, wait: "none" }});"#)).changed(1);
    assert_eq!(bench.guest(102)["hostname"], "twin");
    assert_ne!(bench.guest(102)["config"]["net0"], bench.guest(101)["config"]["net0"]);
    bench.is_settled();

    let archives = || bench.world().matches("backup/").count();
    with("web.backup();").ok();
    assert_eq!(archives(), 2);
    with("web.backup(#{ retain: #{ last: 1 } });").ok();
    bench.site.hl(DESTROY).ok();
    assert_eq!((archives(), bench.world().contains("vm-10")), (1, false));
}

#[test]
fn a_container_is_saved_and_restored() {
    let Some(bench) = Bench::empty("8.4") else { return };
    bench.pve.control("file", json!({ "volid": "local:vztmpl/debian.tar.zst", "text": "hl lab container template\n" }));
    let dns = r#"let dns = pve.container("dns", #{ template: "local:vztmpl/debian.tar.zst", wait: "none" });"#;
    bench.run(&format!(r#"{dns} dns.snapshot("clean"); dns.rollback("clean"); dns.restore(dns.backup());"#)).ok();
    assert_eq!(bench.guest(100)["status"], "running");
    bench.play(dns);
    bench.is_settled();
}

#[test]
fn a_schedule_is_kept_as_declared_and_a_strangers_is_refused() {
    let Some(bench) = Bench::new("9") else { return };
    let nightly = |options: &str| {
        let job = format!(r#"#{{ schedule: "02:30", storage: "shared", {options} }}"#);
        bench.play(&format!(r#"let web = pve.vm("web", usual); pve.backup_schedule("nightly", {job});"#))
    };
    nightly("guests: [web], retain: #{ daily: 7, last: 2 }")
        .hl("plan site.rhai --json")
        .changed(2)
        .never_says("incomplete");
    bench.site.hl("run site.rhai").ok();
    assert_eq!(bench.pve.state()["jobs"]["nightly"]["vmid"], "100");
    bench.is_settled();
    nightly(r#"all: true, mode: "stop", enabled: false"#).hl("run site.rhai --json").changed(1);
    assert!(bench.pve.state()["jobs"]["nightly"]["vmid"].is_null());
    bench.is_settled();
    bench.site.hl(DESTROY).ok();
    assert_eq!(bench.pve.state()["jobs"], json!({}));

    bench.run(r#"pve.post("/cluster/backup", #{ id: "nightly", schedule: "01:00", all: true });"#).ok();
    nightly("all: true")
        .hl("run site.rhai")
        .code(1)
        .says("the backup job nightly exists, and this stack did not make it");
    nightly("all: true, adopt: true").hl("run site.rhai").ok();
    bench.site.hl(DESTROY).ok();
    assert_eq!(bench.pve.state()["jobs"]["nightly"]["schedule"], "02:30");
}
