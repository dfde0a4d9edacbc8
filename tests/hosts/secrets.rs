//! A secret reaches the command and nothing else.

use std::process::Command;

use crate::bench::{Bench, HOLD};
use crate::support::program;

everywhere!(a_secret_is_in_no_process_list_ledger_or_output);

/// Quoting changes it, but not its first word.
const SECRET: &str = "swordfish-7f3a it's \"$x\"";
const TELLTALE: &str = "swordfish-7f3a";

fn a_secret_is_in_no_process_list_ledger_or_output(bench: &Bench) {
    let Some(ps) = program("ps") else { return };
    bench.play(&format!(
        r#"let token = secret("token");
        host.file("f", #{{ content: token }});
        host.block("g", "b", token);
        host.run("echo \"$T\"; cat >&2; touch started; {HOLD}", #{{
            name: "n", env: #{{ T: token }}, stdin: token, unless: "test -e started",
            undo: ["sh", "-c", "printf %s \"$1$T\" >undone", "-", token],
        }});
        host.run(["test", token, "=", ""], #{{ creates: "never" }});"#
    ));
    let with_secret = |arguments| {
        let mut command = bench.command(arguments);
        command.env("HL_SECRET_TOKEN", SECRET);
        command
    };
    bench.write("f", "old");
    bench.site.run(&mut with_secret("plan -v")).ok().never_says(TELLTALE);
    bench.write("hold", "");
    let run = with_secret("run -v").spawn().unwrap();
    crate::support::eventually("the command to start", || bench.has("started"));
    let processes = Command::new(ps).args(["-A", "-ww", "-o", "args"]).output().unwrap().stdout;
    bench.remove("hold");
    bench.finish(run).code(1).says("********").never_says(TELLTALE);
    let processes = String::from_utf8_lossy(&processes);
    // The `undo` of a test beside this one has it as an argument, as its author asked.
    assert!(!processes.lines().any(|line| line.contains(TELLTALE) && !line.contains("undone")));
    assert!(!bench.site.tree("state").contains(TELLTALE));
    bench.site.run(&mut with_secret("destroy --yes -v")).ok().never_says(TELLTALE);
    assert_eq!(bench.read("undone"), SECRET.repeat(2));
}
