//! The test that any playbook can be put through: kill it anywhere, and nothing is lost or left.

use std::io::{BufRead as _, BufReader};

use serde_json::{Value, json};

use super::{Ran, Site};

/// Kills `hl` before, during and after each change, going by its `--json` stream alone.
///
/// After each kill the same command must reach the undisturbed end state, and a destroy must leave the world as it
/// was; so must a destroy straight after the kill, and one that was itself killed. `world` describes all that the
/// playbook could touch, by some other way than `hl`. Secrets must be given, as generated ones differ each time.
pub fn survives_every_kill(site: &Site, playbook: &str, world: impl Fn() -> String) {
    let (run, destroy) = (format!("run {playbook} --json"), format!("destroy {playbook} --yes --json"));
    let at_first = world();
    let clear = |after: &str| {
        let destroyed = site.hl(&destroy).ok();
        assert_eq!(world(), at_first, "something is left after {after}\n{destroyed}");
        site.hl("status").ok().stdout("");
        destroyed
    };

    let undisturbed = site.hl(&run).ok();
    let at_last = world();
    assert_ne!(at_last, at_first, "the playbook changes nothing that the test can see");
    let destroyed = clear("an undisturbed run");

    for moment in moments(&undisturbed) {
        kill_at(site, &run, &moment);
        let rerun = site.hl(&run).ok();
        assert_eq!(world(), at_last, "a rerun ends elsewhere after a kill at {moment}\n{rerun}");
        site.hl(&format!("plan {playbook} --exit-code")).ok();
        clear(&format!("a kill at {moment} and a rerun"));

        kill_at(site, &run, &moment);
        clear(&format!("a kill at {moment}"));
    }
    for moment in moments(&destroyed) {
        site.hl(&run).ok();
        kill_at(site, &destroy, &moment);
        clear(&format!("a destroy that was killed at {moment}"));
    }
}

/// The start and end of each change, and each command that it sends.
fn moments(ran: &Ran) -> Vec<Value> {
    let events = ran.events();
    let is_change = |event: &&Value| matches!(event["outcome"].as_str(), Some("created" | "updated" | "removed"));
    let changes: Vec<&Value> = events.iter().filter(is_change).map(|event| &event["id"]).collect();
    assert!(!changes.is_empty(), "nothing changed\n{ran}");
    let mut seen = Vec::new();
    let numbered = events.iter().map(|event| (event, moment(event, &mut seen)));
    let is_news = |event: &Value| event["event"] != "progress" && changes.contains(&&event["id"]);
    numbered.filter(|(event, _)| is_news(event)).map(|(_, moment)| moment).collect()
}

/// Names an event in a way that holds from run to run, whatever order parallel branches take.
fn moment(event: &Value, seen: &mut Vec<Value>) -> Value {
    let name = json!([event["target"], event["title"], event["event"]]);
    seen.push(name.clone());
    json!([name, seen.iter().filter(|other| **other == name).count()])
}

fn kill_at(site: &Site, command: &str, wanted: &Value) {
    let mut hl = site.command(command).spawn().unwrap();
    let (mut lines, mut seen) = (BufReader::new(hl.stdout.take().unwrap()).lines(), Vec::new());
    let event = |line: String| serde_json::from_str(&site.masked(line.as_bytes())).unwrap();
    let reached = lines.any(|line| moment(&event(line.unwrap()), &mut seen) == *wanted);
    hl.kill().unwrap();
    hl.wait().unwrap();
    // How many commands a change sends may depend on timing. Its start and end do not.
    assert!(reached || wanted[0][2] == "log", "`hl {command}` never came to {wanted}: {seen:?}");
}
