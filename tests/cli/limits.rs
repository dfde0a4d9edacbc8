//! A script that runs away is stopped with the reason, and one that is merely large is not.

use crate::support::Site;

#[test]
fn a_value_that_grows_without_end_is_refused_and_cannot_be_caught() {
    for (runaway, reason) in [
        (r#"let s = "x"; loop { s += s; }"#, "`s` is too large: a string or blob may hold 64M"),
        (r#"let m = #{ s: "x" }; step("s", || loop { m.s += m.s; });"#, "a string or blob may hold 64M"),
        ("let a = [1]; loop { a += a; }", "an array or map may hold 1000000 items"),
        ("let a = []; a.pad(999990, 0); loop { a.push(0); }", "an array or map may hold 1000000 items"),
        ("let a = []; loop { a = [a]; }", "nested 500 deep"),
        ("let other = [1]; let m = #{}; loop { other.len(); m = #{ m: m }; }", "nested 500 deep"),
        (r#"let s = ""; s.pad(1 << 40, "x");"#, "`pad` would make too much"),
        ("let a = []; a.pad(1 << 40, 0);", "`pad` would make too much"),
        ("blob(1 << 40);", "`blob` would make too much"),
        (r#"let s = ""; s.pad(100000, "x"); s.replace("x", s);"#, "`replace` would make too much"),
    ] {
        let site = Site::with(&format!("try {{ {runaway} }} catch {{}}\nprint(\"went on\");"));
        site.hl("run site.rhai").code(2).stdout("").says(reason).says("at site.rhai:1:");
    }
}

#[test]
fn many_values_that_are_each_allowed_meet_the_limit_on_memory() {
    let site = Site::with(r#"let s = "x"; for i in 0..25 { s += s; } let all = []; loop { all.push(s + "y"); }"#);
    site.hl("run site.rhai").code(2).says("uses more than 1G of memory");
}

#[test]
fn branches_that_multiply_are_stopped() {
    let ran = Site::with("fn f() { parallel(0..4, |n| { sleep(`50ms`); f() }) } f();").hl("run site.rhai -q");
    assert_eq!(ran.code(2).says("does not end").stderr.matches("error:").count(), 1);
}

#[test]
fn absurd_nesting_in_the_text_is_refused() {
    for (open, close) in [("(", ")"), ("[", "]"), ("#{ a: ", "}"), ("if true { ", "}"), ("|| ", ""), ("1 + ", "")] {
        let site = Site::with(&format!("let x = {}1{};", open.repeat(5000), close.repeat(5000)));
        site.hl("check site.rhai").code(2).says("nested more than 256 deep");
    }
}

#[test]
fn the_check_itself_does_not_run_away() {
    Site::with(&format!("let a = [1];{}", "let a = [a, #{ a: a }];\n".repeat(100))).hl("check site.rhai").ok();
}

#[test]
fn what_a_large_playbook_needs_is_allowed() {
    let site = Site::with(
        r#"
        fn depth(n) { if n == 0 { 0 } else { 1 + depth(n - 1) } }
        let hosts = [];
        for n in 0..20000 { hosts.push(#{ name: `host-${n}` }); }
        let text = "a-b";
        text.replace("-", "+");
        text.pad(5, '.');
        print(`${hosts.len()} ${depth(100)} ${text} ${blob(2, 7)[1]}`);
        "#,
    );
    site.hl("run site.rhai").ok().stdout("20000 100 a+b.. 7\n");
}
