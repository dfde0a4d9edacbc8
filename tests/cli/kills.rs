use crate::support::interrupt::survives_every_kill;
use crate::support::{Site, eventually};

/// Declares each kind of thing under the folder `root` of `host`.
pub const ON_A_HOST: &str = r#"
    host.dir(`${root}/app`, #{ mode: "0750" });
    let config = `${root}/app/config`;
    parallel([config, `${root}/deep/er/file`], |path| host.file(path, #{ content: secret("token"), mode: "0600" }));
    host.block(`${root}/theirs`, "ours", "our line");
    host.run(`cp ${config} ${root}/loaded`, #{ name: "reload", watch: [config], undo: `rm -f ${root}/loaded` });
"#;

#[test]
fn on_this_machine() {
    let site = Site::with(&format!("let host = localhost(); let root = `world`;\n{ON_A_HOST}"));
    let site = site.env("HL_SECRET_TOKEN", "a given secret");
    site.write("world/theirs", "their line\n");
    survives_every_kill(&site, "site.rhai", || site.tree("world"));
}

#[test]
fn a_command_that_outlives_the_killed_run_is_not_run_twice() {
    let Some(_) = crate::support::program("flock") else { return };
    let site = Site::with(r#"localhost().run("touch begun; sleep 1; echo once >>done", #{ creates: "done" });"#);
    let mut hl = crate::begin(&site, "run site.rhai");
    hl.kill().and_then(|()| hl.wait()).unwrap();
    site.hl("run site.rhai").ok();
    eventually("the command to end", || site.has("done"));
    assert_eq!(site.read("done"), "once\n");
}
