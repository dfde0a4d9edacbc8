//! The resources that change a system, and the examples, on one machine that was there before the stack.

mod busybox;
mod debian;
mod dnf;
mod examples;
mod guards;

use crate::lab::{Lab, changes};
use crate::support::Ran;

/// Logs in as the lab's user would, with a key in the usual place.
const PREPARE: &str = r#"
    multipass launch --name a >/dev/null
    mkdir -p ~/.ssh && rm -f ~/.ssh/id_ed25519* && ssh-keygen -q -t ed25519 -N '' -C own -f ~/.ssh/id_ed25519
    for name in ann bob; do ssh-keygen -q -t ed25519 -N '' -C $name -f $name; done
    multipass exec a -n -- sh -c 'cat >>.ssh/authorized_keys' <~/.ssh/id_ed25519.pub
    multipass exec a -n -- ip -4 -o addr show eth0 | grep -Eo '10\.[0-9.]+' | head -n 1
"#;

#[test]
fn host_resources_and_examples_work_on_a_real_machine() {
    let Some(lab) = Lab::with("") else { return };
    let address = lab.text(PREPARE);
    let machine = Machine { lab: &lab, login: format!("ubuntu@{address}"), address, root: "" };
    debian::resources(&machine);
    debian::kills(&machine);
    debian::a_failed_reload_is_owed(&machine);
    guards::what_the_host_refuses_is_not_written_down(&machine);
    guards::nothing_locks_hl_out(&machine);
    guards::what_is_in_use_or_was_there_stays(&machine);
    guards::a_mount_changes_its_source_only_for_one_that_works(&machine);
    guards::a_mistyped_device_is_not_taken_for_what_is_mounted(&machine);
    guards::a_half_made_user_is_finished(&machine);
    busybox::resources(&machine);
    examples::all(&machine);
    dnf::packages(&machine);
}

pub struct Machine<'a> {
    lab: &'a Lab,
    address: String,
    login: String,
    /// Where the host's own root is on the machine, if it is in a chroot.
    root: &'static str,
}

/// One declaration, and how to tell from outside what came of it.
pub struct Case {
    declaration: &'static str,
    /// Shell text that prints the three things below.
    look: &'static str,
    right: &'static str,
    /// Shell text that makes it wrong again.
    drift: &'static str,
    /// After `destroy`.
    left: &'static str,
}

impl Machine<'_> {
    /// Runs shell text as root on the host.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        match self.root {
            "" => self.lab.on("a", script),
            root => self.lab.on("a", &format!("chroot {root} /bin/sh <<'END'\n{script}\nEND")),
        }
    }

    fn play(&self, script: &str) -> &Self {
        let (login, sudo) = (&self.login, self.root.is_empty());
        self.lab.site.write("site.rhai", &format!("let host = ssh::host({login:?}, #{{ sudo: {sudo} }});\n{script}"));
        self
    }

    fn hl(&self, verb_and_flags: &str) -> Ran {
        self.lab.sh(&format!("hl {verb_and_flags} site.rhai"))
    }

    #[track_caller]
    fn changes(&self, verb: &str) -> Vec<String> {
        changes(&self.hl(&format!("{verb} --json")).ok())
    }

    /// Destroys the stack, and forgets what has to stay.
    #[track_caller]
    fn destroy(&self) -> Ran {
        let ran = self.hl("destroy --yes").ok();
        self.lab.text("rm -rf ~/.local/state/hl");
        ran
    }

    fn declare(&self, cases: &[&Case]) -> &Self {
        self.play(&cases.iter().map(|case| format!("{}\n", case.declaration)).collect::<String>())
    }

    /// What each case's `look` prints, on one line.
    fn look(&self, cases: &[&Case]) -> Vec<String> {
        let look = |case: &&Case| format!("printf '%s ' $({{ {}; }} 2>/dev/null); echo .\n", case.look);
        let printed = self.sh(&cases.iter().map(look).collect::<String>());
        printed.lines().map(|line| line.trim_end_matches('.').trim().to_owned()).collect()
    }

    /// Takes all of `cases` from absent to right, and again from drifted, each time after a plan.
    #[track_caller]
    fn converge(&self, cases: &[&Case]) {
        self.declare(cases);
        for stage in ["absent", "drifted"] {
            if stage == "drifted" {
                let drift = |case: &&Case| format!("{{ {}; }} >/dev/null || exit\n", case.drift);
                self.sh(&cases.iter().map(drift).collect::<String>());
            }
            let before = self.look(cases);
            for (case, found) in cases.iter().zip(&before) {
                assert_ne!(found, case.right, "{} is not {stage}", case.declaration);
            }
            let planned = self.changes("plan");
            assert_eq!(self.look(cases), before, "the plan changed something that is {stage}");
            assert_eq!(self.changes("run"), planned, "the run is not as planned, from {stage}");
            self.is_right(cases);
        }
    }

    #[track_caller]
    fn is_right(&self, cases: &[&Case]) {
        assert_eq!(self.look(cases), cases.iter().map(|case| case.right).collect::<Vec<_>>());
        assert_eq!(self.changes("run"), [""; 0]);
    }

    #[track_caller]
    fn remove(&self, cases: &[&Case]) {
        self.destroy().never_says("until another destroy");
        assert_eq!(self.look(cases), cases.iter().map(|case| case.left).collect::<Vec<_>>());
    }
}
