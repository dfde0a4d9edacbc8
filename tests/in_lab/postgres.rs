//! `postgres-ha`, with real PostgreSQL, Patroni and etcd on the VMs of the stand-in for Harvester.

use std::time::{Duration, Instant};

use crate::lab::{Lab, changes};

const PLAYBOOK: &str = "postgres-ha";
const PSQL: &str = r#"PGPASSWORD=$(hl secret show db_password) psql --no-psqlrc -qAt "$(hl output connection)"#;
const GET: &str = "kubectl --kubeconfig $HL_VAR_HARVESTER_KUBECONFIG -n team-a get";
const REPLICA: &str = "target_session_attrs=standby";

/// Shell text that runs SQL through the output `connection`, with `options` added to that.
fn psql(options: &str, sql: &str) -> String {
    format!(r#"{PSQL} {options}" --command "{sql}""#)
}

#[test]
fn the_database_survives_kills_a_power_cut_and_a_destroy() {
    let Some(lab) = registered_lab() else { return };
    let hl = |verb: &str, flags: &str| lab.sh(&format!("hl {verb} {PLAYBOOK} {flags}"));
    let everything = || lab.text(&format!("{GET} virtualmachines,persistentvolumeclaims,secrets -o name"));
    let kill_at = |verb: &str, flags: &str, title: &str| {
        lab.kill_at(&format!("{verb} {PLAYBOOK} {flags}"), &[r#""started""#, title], Duration::from_millis(300));
    };

    hl("run", "--var db_user=postgres").code(2).says("db_user cannot be postgres");
    hl("plan", "--exit-code").code(3).says("database and its owner").never_says("incomplete");
    assert_eq!(everything(), "");

    for title in ["vm postgres-1", "packages", "service postgres-ha-etcd", "to replicate"] {
        kill_at("run", "", title);
    }
    let ran = hl("run", "-v").ok();
    let password = lab.text("hl secret show db_password --stack postgres-ha");
    ran.never_says(&password);
    assert_eq!(changes(&hl("run", "--json").ok()), [""; 0]);

    lab.text(&psql("", "CREATE TABLE notes AS SELECT 'first' AS note"));
    assert_eq!(lab.eventually(&psql(REPLICA, "SELECT note, pg_is_in_recovery() FROM notes")), "first|t");
    only_members_and_the_owner_get_in(&lab);

    let primary = lab.text(&psql("", "SELECT host(inet_server_addr())"));
    cut_power(&lab, &primary);
    let cut = Instant::now();
    lab.eventually(&psql("", "INSERT INTO notes VALUES ('second')"));
    assert!(cut.elapsed() < Duration::from_secs(60), "the failover took {:?}", cut.elapsed());

    hl("run", "").ok();
    let count = "SELECT count(*), pg_is_in_recovery() FROM notes HAVING count(*) = 2";
    assert_eq!(lab.eventually(&format!("{} | grep .", psql(&format!("{REPLICA} host={primary}"), count))), "2|t");

    kill_at("destroy", "--yes", "vm postgres-");
    hl("destroy", "--yes").ok();
    let disks = [0, 1, 2].map(|i| format!("persistentvolumeclaim/postgres-{i}-data"));
    assert_eq!(everything(), disks.join("\n"));
    assert_eq!(lab.text("ls $HL_LAB_DIR/state/rancher/volumes/*/postgresql/PG_VERSION | wc -l"), "3");
    assert_eq!(lab.text("hl secret show db_password --stack postgres-ha"), password);

    // Every disk has been declared by then, so the stack knows that they may go.
    kill_at("run", "--var keep_data=false", "packages");
    hl("destroy", "--yes").ok();
    assert_eq!(everything(), "");
    lab.sh("hl status").ok().stdout("");
}

#[test]
#[ignore = "slow: it installs the cluster twice"]
fn new_vms_take_up_the_disks_that_a_destroy_left() {
    let Some(lab) = registered_lab() else { return };
    lab.text(&format!("hl run {PLAYBOOK}"));
    let before = lab.text("hl output connection");
    lab.text(&psql("", "CREATE TABLE notes AS SELECT 'first' AS note"));

    lab.text(&format!("hl destroy {PLAYBOOK} --yes; hl run {PLAYBOOK}"));
    assert_ne!(lab.text("hl output connection"), before, "the new VMs should have new addresses");
    assert_eq!(lab.text(&psql("", "INSERT INTO notes VALUES ('second'); TABLE notes")), "first\nsecond");
}

fn registered_lab() -> Option<Lab> {
    let lab = Lab::with("")?;
    lab.text(r#"lab-rancher register '{"name": "harvester"}'"#);
    Some(lab)
}

fn only_members_and_the_owner_get_in(lab: &Lab) {
    lab.sh(&psql("password=wrong", "SELECT 1")).code(2).says("password authentication failed");
    lab.sh(&psql("user=postgres", "SELECT 1")).code(2).says("requires a valid client certificate");
    lab.sh(&psql("sslmode=disable", "SELECT 1")).code(2).says("no pg_hba.conf entry");

    let member = lab.text(&psql("", "SELECT host(inet_server_addr())"));
    let status =
        |request: &str| lab.sh(&format!("curl -sk -o /dev/null -w '%{{http_code}}' https://{member}:{request}")).stdout;
    assert_eq!(status("8008/primary"), "200");
    assert_eq!(status("8008/reload -X POST"), "403");
    assert_eq!(status("2379/version"), "000", "etcd answered a client that has no certificate");
}

fn cut_power(lab: &Lab, address: &str) {
    let columns = "-o custom-columns=NAME:.metadata.name,ADDRESS:.status.interfaces[0].ipAddress";
    let vm = lab.text(&format!("{GET} virtualmachineinstances {columns} | grep -w {address} | cut -d ' ' -f 1"));
    lab.text(&format!(r#"lab-rancher power-cut '{{"vm": "team-a/{vm}"}}'"#));
}
