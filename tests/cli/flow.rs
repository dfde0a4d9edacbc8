use crate::support::Site;

/// Fails until it has been run three times.
const FLAKY: &str = r#"localhost().run("echo >>tries; test $(wc -l <tries) -ge 3")"#;

#[test]
fn a_step_shows_its_title_and_gives_its_value() {
    Site::with(r#"print(step("Outer", || step("Inner", || 42)));"#).hl("run site.rhai").ok().stdout("42\n").stderr(
        "
        ==> Outer
        ok: 0 changed, 0 unchanged ([TIME])
        ",
    );
}

#[test]
fn retry_tries_as_often_as_it_is_told() {
    let playbook = |attempts| format!(r#"retry(#{{ attempts: {attempts}, delay: "1ms" }}, || {FLAKY});"#);
    Site::with(&playbook(3)).hl("run site.rhai").ok().says("attempt 2 of 3 failed");
    Site::with(&playbook(2)).hl("run site.rhai").code(1);
}

#[test]
fn a_mistake_in_the_playbook_is_not_retried() {
    Site::with(r#"retry(|| { print("try"); #{}.missing });"#).hl("run site.rhai").code(2).stdout("try\n");
}

#[test]
fn a_wait_outlasts_failures_quietly() {
    let site = Site::with(&format!(r#"wait_until("it", #{{ every: "1ms" }}, || {FLAKY}.code == 0);"#));
    site.hl("run site.rhai").ok().never_says("failed");
}

#[test]
fn a_wait_that_expires_reports_the_last_thing_it_saw() {
    let site = Site::with(r#"wait_until("the gate", #{ timeout: "50ms" }, || { throw "it is shut"; });"#);
    site.hl("run site.rhai").code(1).says("gave up after 50ms waiting for the gate: it is shut");
}

#[test]
fn ensure_fixes_only_what_is_wrong() {
    let site = Site::with(
        r#"
        let host = localhost();
        print(ensure("the flag", || host.query("test -e flag").code == 0, || host.run("touch flag")).changed);
        "#,
    );
    site.hl("plan site.rhai --exit-code").code(3).says("update    the flag");
    assert!(!site.has("flag"));
    site.hl("run site.rhai").ok().stdout("true\n").says("1 changed");
    site.hl("run site.rhai").ok().stdout("false\n").says("0 changed, 1 unchanged");
}

#[test]
fn ensure_fails_if_the_fix_does_not_help() {
    let site = Site::with(r#"ensure("luck", || false, || ());"#);
    site.hl("run site.rhai").code(1).says("luck: the test still gives false after the fix");
}

#[test]
fn a_caught_error_reads_as_its_message() {
    let site = Site::with(r#"try { require(false, "no") } catch (error) { print(`${error}, ${error.message}`); }"#);
    site.hl("run site.rhai").ok().stdout("no, no\n");
}

#[test]
fn a_missing_value_never_becomes_empty_text() {
    for text in ["`/srv/${name}`", r#""/srv/" + name"#, r#"name + "/srv""#, r#"{ let s = "/srv/"; s += name; s }"#] {
        let site = Site::with(&format!("let name = (); print({text});"));
        site.hl("run site.rhai").code(2).stdout("").says("`()` cannot be part of a string").says("site.rhai:1:");
    }
}

#[test]
fn endless_recursion_is_an_error_and_no_crash() {
    for call in ["f(n + 1)", r#"step("again", || f(n + 1))"#, "parallel([n], |n| f(n + 1))", "[n].map(|n| f(n))"] {
        let ran = Site::with(&format!("fn f(n) {{ {call} }} f(0);")).hl("run site.rhai");
        assert!(ran.code(2).says("calls are nested too deeply").stderr.lines().count() < 10);
    }
}
