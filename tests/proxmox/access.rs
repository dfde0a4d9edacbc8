//! Certificates, credentials and raw calls.

use serde_json::json;

use crate::bench::{Bench, RUN};
use crate::support::eventually;
use crate::support::proxmox::PROFILES;

const VERSION: &str = r#"output("release", pve.get("/version").release);"#;

#[test]
fn nothing_is_sent_to_a_server_that_is_not_trusted() {
    for profile in PROFILES {
        let Some(mut bench) = Bench::empty(profile) else { return };
        bench.connection = format!(r#"ca: "", fingerprint: "{}""#, bench.pve.fingerprint);
        assert!(bench.run(VERSION).ok().output("release").as_str().unwrap().starts_with(profile));

        let renewed = bench.pve.control("new-certificate", json!({}));
        bench.pve.requests();
        bench.run(VERSION).code(1).says("nothing was sent").says(renewed.as_str().unwrap());
        bench.connection = r#"ca: """#.to_owned();
        bench.run(VERSION).code(1).says("is not trusted");
        assert_eq!(bench.pve.requests().len(), 0);

        bench.connection = r#"ca: "", insecure: true"#.to_owned();
        bench.run(VERSION).ok().says("accepts any certificate");
    }
}

#[test]
fn a_password_signs_in_again_when_its_ticket_expires() {
    for profile in PROFILES {
        let Some(mut bench) = Bench::new(profile) else { return };
        bench.connection = r#"token_id: "", token_secret: "", user: "hl@pve", password: "lab-password""#.to_owned();
        // On the tests' usual clock a ticket runs out by itself, in under a second.
        bench.pve.control("set", json!({ "time_scale": 0.01 }));
        bench.pve.control("fault", json!({ "name": "task-hangs", "type": "qmclone" }));
        let run = bench.play(r#"pve.vm("web", usual);"#).command(RUN).spawn().unwrap();
        eventually("the clone", || !bench.guest(100).is_null());
        bench.pve.control("expire-tickets", json!({}));
        bench.pve.control("clear", json!({}));
        bench.site.ran(&run.wait_with_output().unwrap()).changed(1).never_says("lab-password");
        let requests = bench.pve.requests();
        let refusals = requests.iter().filter(|request| request["status"] == 401).count();
        assert!(refusals > 0);
        assert_eq!(requests.iter().filter(|request| request["path"] == "/access/ticket").count(), refusals + 1);
        assert!(!bench.site.tree("state").contains("lab-password"));
    }
}

#[test]
fn wrong_credentials_are_tried_once_and_never_shown() {
    let Some(mut bench) = Bench::empty("8.2") else { return };
    let password = |user: &str, password: &str| {
        format!(r#"token_id: (), token_secret: (), user: "{user}", password: "{password}""#)
    };
    for (connection, code, words, requests) in [
        (r#"token_secret: "not" + "-the-secret""#.to_owned(), 1, "(401)", 1),
        (password("hl@pve", "not-the-secret"), 1, "authentication failure", 1),
        (password("tfa@pve", "lab-password"), 1, "needs a second factor", 1),
        (password("root", "not-the-secret"), 2, "lacks its realm", 0),
        (r#"token_id: "hl@pve!lab=not" + "-the-secret""#.to_owned(), 2, "must be like", 0),
        (r#"user: "hl@pve""#.to_owned(), 2, "give either", 0),
    ] {
        bench.connection = connection;
        bench.run(VERSION).code(code).says(words).never_says("not-the-secret");
        assert_eq!(bench.pve.requests().len(), requests, "{}", bench.connection);
    }
}

#[test]
fn raw_writes_wait_for_their_task_and_are_neither_planned_nor_repeated() {
    let Some(bench) = Bench::new("9") else { return };
    bench.pve.control("set", json!({ "polls": 2 }));
    let site = bench.play(
        r#"
        output("guests", pve.get("cluster/resources", #{ type: "vm" }).len());
        pve.post("/nodes/pve/qemu/9000/clone", #{ newid: 300, full: true, name: () });
        pve.put("/nodes/pve/qemu/300/config", #{ description: "a;b=c&d" });
        pve.delete("/nodes/pve/qemu/9000", #{ purge: true });
        "#,
    );
    assert_eq!(site.hl("plan site.rhai --json").ok().summary()["actions"], 3);
    assert_eq!(bench.pve.writes(), [""; 0]);
    assert_eq!(site.hl(RUN).changed(0).output("guests"), 1);
    assert_eq!(
        (bench.guest(300)["config"]["description"].as_str(), bench.guest(9000).is_null()),
        (Some("a;b=c&d"), true)
    );

    bench.pve.control("fault", json!({ "name": "timeout-after-write" }));
    bench.pve.writes();
    bench.run(r#"pve.post("/pools", #{ poolid: "p" });"#).code(1).says("(596)").says("may have taken effect");
    assert_eq!(bench.pve.writes(), ["POST /pools"]);
    bench.play(
        r#"ensure("local takes snippets", || "snippets" in pve.get("/storage/local").content,
            || pve.put("/storage/local", #{ content: "iso,snippets" }));"#,
    );
    bench.site.hl(RUN).ok();
    bench.is_settled();
    bench.run(r#"pve.get("/nodes/pve/qemu/999/config");"#).code(1).says("999.conf' does not exist");
}
