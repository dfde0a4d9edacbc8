use crate::files;
use crate::support::Site;

#[test]
fn status_has_each_stack_what_it_owns_and_its_last_result() {
    let site = Site::with(&files(&["a", "found"]));
    site.hl("status").ok().stdout("").says("there is no stack yet");
    site.write("found", "").hl("run site.rhai").ok();
    (site.hl("status").ok())
        .says("site\n  playbook  [SITE]/site.rhai\n  last      20")
        .says("Z  run  ok: 2 changed, 0 unchanged ([TIME])\n  owns      1 resource\n    localhost: file [SITE]/a\n")
        .never_says("found");
}

#[test]
fn history_has_the_full_log_of_a_quiet_run() {
    let site = Site::with(r#"localhost().run("echo to the log"); require(param("ok", true, "OK"), "refused");"#);
    site.hl("run site.rhai -q").ok();
    site.hl("plan site.rhai").ok();
    site.hl("run site.rhai -q --var ok=false").code(1);
    let listed = site.hl("history").ok().says("run  ok: ").says("run  failed: ");
    assert_eq!(listed.stdout.lines().count(), 2);
    site.hl("history 1").ok().stderr("").says("localhost: to the log\n").never_says("refused");
    site.hl("history last").ok().says("error: refused\n  at site.rhai:1:");
    site.hl("history 3").code(2).says("run 3 is not on record");
}
