//! Which keys are offered.

use std::fs;
use std::path::Path;
use std::process::Child;

use crate::bench::Bench;
use crate::support::{Ran, eventually, program};

fn log_in(bench: &mut Bench, key: Option<&Path>) -> Ran {
    bench.host = bench.sshd().host_with(&key.map(|key| format!("key: {key:?}")).unwrap_or_default());
    bench.play("parallel(0..4, |i| host.dir(`d${i}`));");
    bench.site.run(bench.command("run").env("SSH_AUTH_SOCK", bench.site.path("agent")))
}

fn rewrite(bench: &Bench, key: &Path, options: &[&str]) {
    bench.site.run(bench.site.program("ssh-keygen").args(["-p", "-P", ""]).args(options).arg("-f").arg(key)).ok();
}

struct Agent(Child);

impl Agent {
    fn holding(bench: &Bench, keys: &[impl AsRef<Path>]) -> Option<Self> {
        let mut agent = bench.site.program(program("ssh-agent")?);
        let agent = Self(agent.args(["-D", "-a", "agent"]).spawn().unwrap());
        let mut add = bench.site.program("ssh-add");
        add.env("SSH_AUTH_SOCK", "agent").args(keys.iter().map(AsRef::as_ref));
        eventually("the agent to take the keys", || bench.site.run(&mut add).code == Some(0));
        Some(agent)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn each_type_of_key_works_from_a_file_and_from_the_agent() {
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let Some(mut bench) = Bench::ssh() else { return };
        let key = bench.sshd().new_key("key", kind);
        bench.sshd().authorize(&key);
        log_in(&mut bench, Some(&key)).ok();

        let usual = format!("home/.ssh/id_{kind}");
        bench.site.write(&usual, &fs::read_to_string(&key).unwrap());
        log_in(&mut bench, None).ok();
        fs::remove_file(bench.site.path(usual)).unwrap();

        let Some(_agent) = Agent::holding(&bench, &[bench.sshd().path("client_key"), key]) else { return };
        log_in(&mut bench, None).ok();
    }
}

#[test]
fn a_key_may_be_in_the_older_formats() {
    let Some(mut bench) = Bench::ssh() else { return };
    for (kind, format) in [("rsa", "PEM"), ("ecdsa", "PEM"), ("rsa", "PKCS8")] {
        let key = bench.sshd().new_key("key", kind);
        bench.sshd().authorize(&key);
        rewrite(&bench, &key, &["-N", "", "-m", format]);
        log_in(&mut bench, Some(&key)).ok();
    }
}

#[test]
fn a_key_with_a_passphrase_must_be_in_the_agent() {
    let Some(mut bench) = Bench::ssh() else { return };
    let key = bench.sshd().path("client_key");
    let Some(agent) = Agent::holding(&bench, &[&key]) else { return };
    rewrite(&bench, &key, &["-N", "passphrase", "-a", "1"]);
    log_in(&mut bench, Some(&key)).ok();
    drop(agent);
    log_in(&mut bench, Some(&key)).code(1).says("has a passphrase, so it must be in the agent");
}

#[test]
fn a_refused_login_is_tried_once_and_says_what_was_offered() {
    let Some(mut bench) = Bench::ssh() else { return };
    let key = bench.sshd().new_key("stranger", "ed25519");
    log_in(&mut bench, Some(&key)).code(1).says("refused the login as").says("stranger");
    // A branch that starts only after the refusal tries for itself.
    assert!(bench.sshd().connections() < 4);
    log_in(&mut bench, None).code(1).says("no key was found");
    log_in(&mut bench, Some(&key.with_extension("pub"))).code(1).says("is not a private key");
    log_in(&mut bench, Some(&key.with_extension("gone"))).code(1).says("cannot read the key");
}

#[test]
fn an_agent_with_too_many_keys_is_named_and_does_not_shut_out_the_usual_key() {
    let Some(mut bench) = Bench::ssh() else { return };
    let keys: Vec<_> = (0..8).map(|i| bench.sshd().new_key(&format!("key{i}"), "ed25519")).collect();
    let Some(_agent) = Agent::holding(&bench, &keys) else { return };
    log_in(&mut bench, None).code(1).says("too many keys");
    bench.site.write("home/.ssh/id_ed25519", &fs::read_to_string(bench.sshd().path("client_key")).unwrap());
    log_in(&mut bench, None).ok();
}

#[test]
fn a_passphrase_opens_a_key_and_is_kept_only_by_name() {
    for (kind, format) in [("ed25519", "RFC4716"), ("rsa", "PEM"), ("ecdsa", "PKCS8")] {
        let Some(mut bench) = Bench::ssh() else { return };
        let key = bench.sshd().new_key("key", kind);
        bench.sshd().authorize(&key);
        rewrite(&bench, &key, &["-N", "open-sesame", "-a", "1", "-m", format]);
        bench.host = bench.sshd().host_with(&format!(r#"key: {key:?}, passphrase: "open-barley""#));
        bench.play(r#"host.dir("made");"#).run().code(1).says("does not open with the passphrase");
        bench.host = bench.host.replace("barley", "sesame");
        bench.play(r#"host.dir("made");"#).run().ok();
        assert!(!bench.site.read("state/stacks/site/ledger.jsonl").contains("sesame"));

        bench.hl("destroy --yes").says("HL_SECRET_PASSPHRASE_127_0_0_1");
        bench.site.run(bench.command("destroy --yes").env("HL_SECRET_PASSPHRASE_127_0_0_1", "open-sesame")).ok();
        assert!(!bench.has("made"));
    }
}

#[test]
fn the_configuration_may_name_an_agent_and_one_of_its_many_keys() {
    let Some(mut bench) = Bench::ssh() else { return };
    let keys: Vec<_> = (0..8).map(|i| bench.sshd().new_key(&format!("key{i}"), "ed25519")).collect();
    bench.sshd().authorize(&keys[7]);
    let Some(_agent) = Agent::holding(&bench, &keys) else { return };
    let (agent, public) = (bench.site.path("agent"), keys[7].with_extension("pub"));
    let config = format!("IdentityAgent {agent:?}\nIdentityFile ~/gone\nIdentityFile {public:?}\nIdentitiesOnly yes");
    bench.site.write("home/.ssh/config", &config);
    bench.host = bench.sshd().host_with("");
    bench.play(r#"host.dir("made");"#).run().ok();
}
