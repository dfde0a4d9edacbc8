//! Facts, declarations that contradict each other, and mistakes that are refused before a host is reached.

use std::process::Command;

use crate::bench::Bench;
use crate::support::Site;

everywhere!(facts_agree_with_the_machine);

fn facts_agree_with_the_machine(bench: &Bench) {
    let uname = String::from_utf8(Command::new("uname").arg("-nrm").output().unwrap().stdout).unwrap();
    bench.play(
        "let it = host.facts(); print(`${it.hostname} ${it.kernel} ${it.machine}`);
         print(it.cpus > 0 && it.memory_mb > 64 && it.os != \"\");",
    );
    bench.hl("plan").ok().says(&format!("{uname}true\n"));
}

#[test]
fn a_path_that_is_declared_in_two_ways_draws_one_warning() {
    let one = r#"localhost().file("f", #{ content: "1", mode: "0644" });"#;
    for (other, warning) in [
        (r#"file("./f", #{ content: "2" })"#, Some("with a different content")),
        (r#"file("f", #{ mode: "0600" })"#, Some("with a different mode")),
        (r#"line("f", "more")"#, Some("with a different content")),
        (r#"absent("f")"#, Some("as a file and as absent")),
        (r#"file("f", #{ content: "1" })"#, None),
        (r#"file("g", #{ content: "2" })"#, None),
    ] {
        let site = Site::with(&format!("{one} localhost().{other}; {one}"));
        site.write("f", "");
        for verb in ["plan", "run"] {
            let ran = site.hl(&format!("{verb} site.rhai")).ok();
            assert_eq!(ran.stderr.matches("is declared twice").count(), usize::from(warning.is_some()), "{ran}");
            ran.says(warning.unwrap_or_default());
        }
    }
}

#[test]
fn check_sees_mistakes_in_options() {
    for (call, message) in [
        (r#"file("f", #{ content: "a", source: "site.rhai" })"#, "give `content` or `source`, not both"),
        (r#"line("f", "a", #{ before: "b", after: "c" })"#, "give `before` or `after`, not both"),
        (r#"user("ann", #{ shell: "bash" })"#, "`shell`: it must be an absolute path"),
        (r#"user("ann", #{ group: "a b" })"#, "`group`: it must be a name or a number"),
        (r#"user("ann", #{ password_hash: "hunter2" })"#, "`password_hash`: it must be a hash"),
    ] {
        Site::with(&format!("localhost().{call};")).hl("check site.rhai").code(2).says(message);
    }
}

#[test]
fn mistakes_are_refused_before_the_host_is_reached() {
    let Some(bench) = Bench::ssh() else { return };
    for (call, message) in [
        (r#"user("-r")"#, "cannot name a user"),
        (r#"user("ann", #{ comment: "a:0:0" })"#, "cannot hold a colon"),
        (r#"user("ann", #{ password_hash: "hunter2" })"#, "must be a hash"),
        (r#"authorized_key("ann", "~/.ssh/id_ed25519.pub")"#, "use `read_file(path)`"),
        (r#"authorized_key("ann", "-----BEGIN OPENSSH PRIVATE KEY-----")"#, "that is a private key"),
        (r#"sysctl("vm/../../a", 1)"#, "is not a kernel parameter"),
        (r#"unit("app", "")"#, "is not a unit's file"),
        (r#"timer("a b", #{ command: "true", schedule: "daily" })"#, "cannot name a timer"),
        (r#"mount("/", #{ source: "a" })"#, "a directory below /"),
        (r#"mount("/m", #{ source: "//nas/a", options: "user=a,password=b" })"#, "everyone can read a password"),
        (r#"download("file:///f", "f", #{ sha256: sha256("") })"#, "must begin with https://"),
        (r#"download("http://localhost/f", "f", #{ sha256: "abc" })"#, "is not a SHA-256"),
        (r#"absent_packages(["a=1"])"#, "has a version"),
        (r#"apt_repository("a", #{ url: "http://localhost", suites: ["stable"] })"#, "with `components`"),
        (r#"apt_repository("a", #{ url: "http://localhost", suites: ["/"], key: "<html>" })"#, "not an OpenPGP"),
        (
            r#"apt_repository("a", #{ url: "http://localhost", suites: ["/"], key_url: "http://localhost/k" })"#,
            "needs `key_sha256`",
        ),
    ] {
        // A plan, so that a check that is missing changes nothing on this machine.
        bench.play(&format!("host.{call};")).hl("plan").code(2).says(message);
    }
    assert_eq!(bench.sshd().connections(), 0);
    Site::with("localhost().reboot();").hl("plan site.rhai").code(2).says("the machine that it runs on");
}
