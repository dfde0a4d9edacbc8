//! A test for each rule of removal and ownership, in which something would be lost without it.

use std::fs;

use crate::api_server::ApiServer;
use crate::files;
use crate::support::Site;
use crate::support::sshd::Sshd;

const PRUNE: &str = "run site.rhai --prune --yes";

/// A site that has run `before`, and whose playbook is now `after`.
fn edited(before: &str, after: &str) -> Site {
    let site = Site::with(before);
    site.hl("run site.rhai").ok();
    site.write("site.rhai", after);
    site
}

#[test]
fn destroy_lists_and_needs_a_yes() {
    let site = edited(&files(&["a", "b"]), "throw `it runs no script`;");
    site.hl("destroy site.rhai").code(2).stderr(
        "
        This removes:
          localhost: file [SITE]/b
          localhost: file [SITE]/a
        error: nothing was removed, as there is no terminal to ask on
          hint: pass --yes
        failed: 0 changed, 0 unchanged ([TIME])
        ",
    );
    assert!(site.has("a"));
    site.hl("destroy site.rhai --yes --json").changed(2);
    assert!(!site.has("a") && !site.has("b") && !site.has("state/stacks/site"));
    site.hl("destroy site.rhai").ok().says("nothing to destroy");
}

#[test]
fn destroy_works_when_things_and_the_playbook_are_gone() {
    let site = edited(&files(&["a", "b"]), "");
    ["a", "site.rhai"].iter().for_each(|name| fs::remove_file(site.path(name)).unwrap());
    site.hl("destroy other.rhai --yes").ok();
    assert!(site.has("b"));
    site.hl("destroy site.rhai --yes").ok();
    assert!(!site.has("b"));
}

#[test]
fn destroy_does_not_choose_among_stacks() {
    let site = Site::with(r#"let name = param("name", "a", "Name"); stack(name); localhost().file(name, #{});"#);
    site.hl("run site.rhai").ok();
    site.hl("run site.rhai --var name=b").ok();
    site.hl("destroy site.rhai --yes").code(2).says("any of the stacks a, b");
    site.hl("destroy --yes --stack b").ok();
    assert!(site.has("a") && !site.has("b"));
}

#[test]
fn destroy_spares_a_stack_that_was_run_with_other_variables() {
    let site = Site::with(r#"let n = param("n", 1, "N"); stack(`site-${n}`); localhost().file("a", #{});"#);
    site.hl("run site.rhai").ok();
    site.hl("destroy site.rhai --yes --var n=2").code(2).says("the stack `site-1` was last run with n = 1");
    site.write("two.toml", "n = 2").hl("destroy --yes --vars two.toml").code(2);
    site.hl("destroy site.rhai --yes --var m=2").code(2).says("was last run with no `m`");
    site.hl("destroy site-1 --yes").ok().says("--stack takes one of site-1");
    assert!(site.has("a"));
    site.hl("destroy site.rhai --yes --var n=1 --vars two.toml --json").changed(1);
}

#[test]
fn what_it_failed_to_make_is_not_its_own_once_someone_else_has() {
    for failing in [
        r#"localhost().file("a", #{ content: "ours", validate: "false %s" });"#,
        r#"localhost().run("false", #{ creates: "a", name: "a", undo: "rm a" });"#,
    ] {
        let site = Site::with(failing);
        site.hl("run site.rhai").code(1);
        site.write("a", "theirs").hl("destroy --yes").ok();
        assert_eq!(site.read("a"), "theirs");
    }
}

#[test]
fn what_a_failed_creation_left_is_still_removed() {
    for failing in [
        r#"localhost().file("a/b", #{ content: "ours", validate: "false %s" });"#,
        r#"localhost().run("touch a; false", #{ creates: "a", name: "a", undo: "rm a" });"#,
    ] {
        let site = Site::with(failing);
        site.hl("run site.rhai").code(1);
        assert!(site.has("a"));
        site.hl("destroy --yes").ok();
        assert!(!site.has("a"));
    }
}

#[test]
fn every_entry_is_asked_before_any_is_removed() {
    let command = r#"localhost().run("touch c", #{ creates: "c", name: "c", undo: `rm c # ${secret("token")}` });"#;
    let site = Site::with(&format!("{command}\n{}", files(&["a"])));
    site.run(site.command("run site.rhai").env("HL_SECRET_TOKEN", "some token")).ok();
    site.hl("destroy --yes").code(2).says("the secret `token` is not given");
    assert!(site.has("a"));
}

#[test]
fn what_was_only_changed_or_is_kept_stays_and_what_was_inserted_goes() {
    let site = Site::with(
        r#"
        let host = localhost();
        host.file("found", #{ content: "changed" });
        host.file("kept", #{ keep: true });
        host.block("theirs", "ours", "our line");
        "#,
    );
    site.write("found", "theirs").write("theirs", "their line\n").hl("run site.rhai").ok();
    (site.hl("destroy --yes").ok())
        .says("file [SITE]/found stays: it was there before")
        .says("file [SITE]/kept stays: it is declared with `keep: true`");
    assert!(site.has("found") && site.has("kept"));
    assert_eq!(site.read("theirs"), "their line\n");
}

#[test]
fn a_directory_goes_only_once_nothing_of_anothers_is_in_it() {
    let site = edited(&format!("localhost().dir(\"d\");\n{}", files(&["d/ours"])), "");
    site.write("d/theirs", "").hl("destroy --yes").ok().says("directory [SITE]/d stays: it is not empty");
    assert!(site.has("d/theirs") && !site.has("d/ours"));
    fs::remove_file(site.path("d/theirs")).unwrap();
    site.hl("destroy --yes").ok();
    assert!(!site.has("d") && !site.has("state/stacks/site"));
}

#[test]
fn nothing_is_pruned_without_both_flags() {
    let site = edited(&files(&["a", "b"]), &files(&["a"]));
    site.hl("run site.rhai").ok().says("No longer in the playbook; --prune removes:\n  localhost: file [SITE]/b\n");
    site.hl("run site.rhai --prune").code(2).says("pass --yes");
    assert!(site.has("b"));
    site.hl(PRUNE).ok().says("removed   localhost: file [SITE]/b");
    assert!(site.has("a") && !site.has("b"));
    site.write("site.rhai", "").hl(PRUNE).ok();
    assert!(!site.has("a"));
}

#[test]
fn nothing_is_pruned_after_an_early_return_or_any_failure() {
    for (detour, code) in [
        ("if true { return; } FILE", 0),
        ("throw `stop`; FILE", 1),
        ("try { throw `caught`; FILE } catch {}", 0),
        ("try { #{}.missing; FILE } catch (error) { print(error); }", 0),
        ("step(`s`, || { try { localhost().run(`false`); FILE } catch {} });", 0),
        ("retry(#{ delay: `1ms` }, || { if localhost().query(`mkdir once`).code == 0 { throw 1; FILE } });", 0),
    ] {
        let site = edited(&files(&["a"]), &detour.replace("FILE", &files(&["a"])));
        let ran = site.hl(PRUNE).code(code);
        assert!(site.has("a"), "{detour}");
        assert_eq!(ran.stderr.contains("warning: nothing is pruned"), code == 0, "{ran}");
    }
}

#[test]
fn what_an_ensure_made_is_mentioned_as_long_as_the_ensure_is() {
    let playbook = format!("ensure(`a`, || localhost().query(`test -e a`).code == 0, || {{ {} }});", files(&["a"]));
    let site = edited(&playbook, &playbook);
    site.hl(PRUNE).ok();
    assert!(site.has("a"));
    site.write("site.rhai", "").hl(PRUNE).ok();
    assert!(!site.has("a"));
}

#[test]
fn the_same_thing_by_another_route_is_not_pruned_and_is_still_owned() {
    let site = edited(&files(&["real/a"]), &files(&["link/a"]));
    site.run(site.program("ln").args(["-s", "real", "link"])).ok();
    site.hl("plan site.rhai --prune --exit-code").ok();
    site.hl(&format!("{PRUNE} --json")).changed(0);
    assert!(site.has("real/a"));
    site.hl("destroy --yes").ok();
    assert!(!site.has("real/a"));
}

#[test]
fn a_file_is_not_pruned_from_under_a_block_that_is_declared_in_it() {
    let site = edited(&files(&["a"]), r#"localhost().block("a", "b", "text");"#);
    site.hl(PRUNE).ok();
    assert!(site.read("a").contains("text"));
}

#[test]
fn another_thing_under_the_same_name_is_not_taken_for_ones_own() {
    let site = Site::with(&files(&["link/a"]));
    site.write("ours/.keep", "").write("theirs/a", "ours");
    for folder in ["ours", "theirs"] {
        site.run(site.program("ln").args(["-sfn", folder, "link"])).ok();
        site.hl("run site.rhai").ok();
    }
    site.hl("destroy --yes").ok();
    assert!(site.has("theirs/a"));
}

#[test]
fn two_playbooks_with_one_file_name_do_not_share_a_stack() {
    let site = edited(&files(&["a"]), &files(&["a"]));
    site.write("other/site.rhai", &files(&["b"]));
    site.hl("run other/site.rhai --prune --yes").code(2).says("belongs to another playbook, [SITE]/site.rhai");
    site.hl("destroy other/site.rhai --yes").ok();
    assert!(site.has("a") && !site.has("other/b"));
    site.hl("run other/site.rhai --stack site").ok();
}

#[test]
fn a_moved_playbook_keeps_its_stack() {
    let playbook = r#"password("p");"#;
    edited(playbook, "").write("moved/site.rhai", playbook).hl("run moved/site.rhai").ok();
}

#[test]
fn a_volume_is_singled_out_and_goes_only_with_its_own_flag() {
    let Some(server) = ApiServer::shared() else { return };
    let site = server.site(r#"k8s::connect().apply(template("all.yaml"));"#);
    site.write(
        "all.yaml",
        "
        {apiVersion: v1, kind: Namespace, metadata: {name: data}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: data}}
        ---
        {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: volume, namespace: data},
         spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
        ",
    );
    site.hl("run site.rhai").ok();
    site.hl("destroy").code(2).says("volume  (HOLDS DATA)");
    site.write("site.rhai", "").hl(PRUNE).ok().says("stays: it holds data, which goes only with --delete-data");
    assert!(server.has("pvc volume -n data") && !server.has("configmap settings -n data"));
    site.hl(&format!("{PRUNE} --delete-data")).ok();
    assert!(!server.has("pvc volume -n data"));
}

#[test]
fn a_host_under_a_new_name_loses_nothing_and_is_still_cleared() {
    let Some(sshd) = Sshd::start() else { return };
    let playbook = format!(
        r#"let host = {};
        host.dir("app");
        host.file("app/config", #{{ content: "ours" }});
        host.block("notes", "ours", "text");
        host.run("touch made", #{{ creates: "made", name: "make", undo: "rm made" }});"#,
        sshd.host()
    );
    let site = edited(&playbook, &playbook.replace("127.0.0.1", "localhost"));
    let has_block = || fs::read_to_string(sshd.home().join("notes")).is_ok_and(|notes| notes.contains("text"));
    let exists = || [sshd.home().join("app/config").exists(), sshd.home().join("made").exists(), has_block()];
    site.hl(&format!("{PRUNE} --json")).changed(0);
    assert_eq!(exists(), [true; 3]);
    site.hl("destroy --yes").ok();
    assert_eq!(exists(), [false; 3]);
    assert!(!site.has("state/stacks/site/known_hosts"));
}

#[test]
fn nothing_is_removed_from_a_host_whose_key_has_changed() {
    let Some(sshd) = Sshd::start() else { return };
    let site = edited(&format!(r#"{}.file("a", #{{}});"#, sshd.host()), "");
    sshd.new_key("host_key", "ed25519");
    site.hl("destroy --yes").code(1).says("has changed");
    assert!(sshd.home().join("a").exists());
    site.hl(&format!("state forget [127.0.0.1]:{}", sshd.port)).ok();
    site.hl("destroy --json").changed(0);
}

#[test]
fn replace_removes_the_named_thing_and_makes_it_again() {
    let playbook = r#"localhost().run("touch it; echo made >>log", #{ creates: "it", name: "it", undo: "rm it" });"#;
    let site = edited(playbook, playbook);
    site.hl("run site.rhai --replace ti --yes").code(2).says("did you mean `it`?");
    site.hl("run site.rhai --replace it").code(2).says("pass --yes");
    site.hl("run site.rhai --replace it --yes").ok().says("This removes:\n  localhost: it\n");
    assert_eq!(site.read("log"), "made\nmade\n");
    site.write("site.rhai", "").hl("run site.rhai --replace it --yes").ok().says("is not replaced");
    assert!(site.has("it"));
}

#[test]
fn what_was_found_cannot_be_replaced() {
    let site = Site::with(&files(&["a"]));
    site.write("a", "theirs").hl("run site.rhai").ok();
    let replace = format!("run site.rhai --yes --replace {}", site.path("a").display());
    site.hl(&replace).code(2).says("cannot be replaced: it was there before");
}

#[test]
fn a_rollback_removes_what_this_run_created_and_nothing_older() {
    for failure in ["throw `no`;", "let none = (); print(`${none}`);"] {
        let site = edited(&files(&["old"]), &format!("{}{failure}", files(&["old", "found", "new"])));
        site.write("old", "drifted").write("found", "theirs");
        site.hl("run site.rhai --rollback-on-failure").code(1).says("removed   localhost: file [SITE]/new");
        assert!(site.has("old") && site.has("found") && !site.has("new"));

        site.hl("run site.rhai").code(1);
        site.hl("run site.rhai --rollback-on-failure").never_says("removed");
        assert!(site.has("new"));
    }
}
