use crate::support::Site;

#[test]
fn a_failed_command_shows_the_line_the_host_the_command_and_its_stderr() {
    let site = Site::with("let host = localhost();\nhost.run(\"seq 2 >&2; exit 3\");");
    (site.hl("run site.rhai").code(1).stdout(""))
        .says("error: localhost: ")
        .says("  at site.rhai:2:6\n  2 | host.run(\"seq 2 >&2; exit 3\");\n    |      ^\n")
        .says("  command: seq 2 >&2; exit 3\n")
        .says("  stderr:\n    1\n    2\n");
}

#[test]
fn only_the_end_of_a_long_stderr_is_shown() {
    let ran = Site::with(r#"localhost().run("seq 500 >&2; false");"#).hl("run site.rhai");
    ran.code(1).says("earlier lines not shown").says("    500\n").never_says("    400\n");
}

#[test]
fn the_caret_allows_for_tabs_and_wide_characters() {
    Site::with("\tlet a = \"日本\"; throw a;").hl("run site.rhai -q").code(1).stderr(
        r#"
        error: 日本
          at site.rhai:1:16
          1 |     let a = "日本"; throw a;
            |                     ^
        "#,
    );
}

#[test]
fn a_place_inside_a_catch_block_is_right() {
    let site = Site::with("try { throw 1; } catch { try { throw 2; } catch { throw 3; } }");
    site.hl("run site.rhai").code(1).says("error: 3\n  at site.rhai:1:51\n");
}

#[test]
fn a_mistake_exits_2_only_while_nothing_is_touched() {
    Site::with("#{}.missing").hl("run site.rhai").code(2);
    Site::with(r#"localhost().run("true"); #{}.missing"#).hl("run site.rhai").code(1);
}

#[test]
fn a_line_is_in_the_trace_once() {
    let ran = Site::with("fn f() { throw 1; }\nstep(`a`, || step(`b`, || f()));").hl("run site.rhai").code(1);
    assert_eq!(ran.stderr.matches("site.rhai:2:").count(), 1, "{ran}");
}
