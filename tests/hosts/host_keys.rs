//! Which host keys are accepted.

use std::fs;

use crate::bench::Bench;
use crate::support::Ran;

const KNOWN_HOSTS: &str = "home/.ssh/known_hosts";

fn bench() -> Option<Bench> {
    let bench = Bench::ssh()?;
    bench.play(r#"host.query("touch reached");"#);
    Some(bench)
}

/// Writes the user's `known_hosts`, with HOST for the host's name, KEY for its key and OTHER for another.
fn know(bench: &Bench, lines: &str) {
    let sshd = bench.sshd();
    sshd.new_key("other", "ed25519");
    let key = |name| fs::read_to_string(sshd.path(name)).unwrap().trim().to_owned();
    let host = format!("[127.0.0.1]:{}", sshd.port);
    let word = |word: &str| match word.trim() {
        "KEY" => word.replace("KEY", &key("host_key.pub")),
        "OTHER" => word.replace("OTHER", &key("other.pub")),
        _ => word.replace("HOST", &host),
    };
    bench.site.write(KNOWN_HOSTS, &lines.split_inclusive(char::is_whitespace).map(word).collect::<String>());
}

#[track_caller]
fn accepted(bench: &Bench) -> Ran {
    let ran = bench.run().ok();
    bench.remove("reached");
    ran
}

/// At once, and before any key of the user's is offered.
#[track_caller]
fn refused(bench: &Bench, why: &str) {
    let logins = || fs::read_to_string(bench.sshd().path("log")).unwrap_or_default().matches("Accepted").count();
    let before = (bench.sshd().connections(), logins());
    bench.run().code(1).says(why).never_says("check that the host is up");
    assert!(!bench.has("reached") && bench.sshd().connections() <= before.0 + 1 && logins() == before.1);
}

#[test]
fn a_new_key_is_pinned_and_a_changed_one_refused() {
    let Some(bench) = bench() else { return };
    accepted(&bench).says("is new; its host key is SHA256:");
    accepted(&bench).never_says("is new");
    assert!(!bench.site.has(KNOWN_HOSTS));
    for kind in ["ed25519", "ecdsa"] {
        bench.sshd().new_key("host_key", kind);
        refused(&bench, "has changed");
    }
    know(&bench, "HOST KEY");
    accepted(&bench);
}

#[test]
fn destroy_checks_the_key_and_then_forgets_it() {
    let Some(bench) = bench() else { return };
    bench.play(r#"host.file("f");"#).run().ok();
    bench.sshd().new_key("host_key", "ed25519");
    bench.hl("destroy --yes").code(1).says("has changed");
    assert!(bench.has("f"));
    know(&bench, "HOST KEY");
    bench.destroy();
    know(&bench, "");
    bench.run().ok().says("is new");
}

#[test]
fn every_form_of_line_makes_a_host_known() {
    let Some(bench) = bench() else { return };
    for form in ["HOST ", "a,HOST,b ", "  HOST\t", "HOST   ", "[127.0.0.?]:* ", "# é\r\n\nbroken\nHOST "] {
        know(&bench, &format!("{form}OTHER"));
        refused(&bench, "has changed");
        know(&bench, &format!("{form}OTHER\n{form}KEY\n"));
        accepted(&bench).never_says("is new");
    }
    know(&bench, "127.0.0.1 OTHER\n*,!HOST OTHER\n#HOST OTHER\n");
    accepted(&bench).says("is new");
}

#[test]
fn a_hashed_line_makes_a_host_known() {
    let Some(bench) = bench() else { return };
    let hash = |lines| {
        know(&bench, lines);
        bench.site.run(bench.site.program("ssh-keygen").args(["-H", "-f", KNOWN_HOSTS])).ok();
        assert!(bench.site.read(KNOWN_HOSTS).starts_with("|1|"));
    };
    hash("HOST OTHER\n");
    refused(&bench, "has changed");
    hash("HOST KEY\n");
    accepted(&bench).never_says("is new");
}

#[test]
fn a_revoked_key_is_refused_though_it_is_known_and_pinned() {
    let Some(bench) = bench() else { return };
    accepted(&bench);
    know(&bench, "HOST KEY\n@revoked * KEY\n");
    refused(&bench, "is revoked");
}

#[test]
fn what_cannot_be_read_does_not_make_a_host_new() {
    let Some(bench) = bench() else { return };
    know(&bench, "HOST ssh-future AAAA\n");
    refused(&bench, "a key that cannot be read");
    fs::remove_file(bench.site.path(KNOWN_HOSTS)).unwrap();
    fs::create_dir(bench.site.path(KNOWN_HOSTS)).unwrap();
    refused(&bench, "cannot read");
}

#[test]
fn the_known_type_of_key_is_asked_for() {
    for kind in ["ecdsa", "rsa"] {
        let Some(bench) = bench() else { return };
        bench.sshd().new_key("host_key", kind);
        accepted(&bench);
        bench.sshd().configure(&format!("HostKey {}", bench.sshd().new_key("newer", "ed25519").display()));
        accepted(&bench).never_says("is new");
    }
}
