use crate::support::Site;

#[test]
fn each_source_outranks_the_next() {
    let site = Site::with(r#"print(param("who", "default", "Who", #{ remember: true }));"#);
    site.write("first.toml", "who = 'first'").write("second.yaml", "who: second");
    site.hl("run site.rhai").ok().stdout("default\n");
    site.hl("run site.rhai --var who=remembered").ok();
    site.hl("run site.rhai").ok().stdout("remembered\n").says(r#"who = "remembered", as remembered"#);
    let site = site.env("HL_VAR_WHO", "environment");
    site.hl("run site.rhai").ok().stdout("environment\n");
    site.hl("run site.rhai --vars first.toml").ok().stdout("first\n");
    site.hl("run site.rhai --vars first.toml --vars second.yaml").ok().stdout("second\n");
    site.hl("run site.rhai --var who=flag --vars first.toml").ok().stdout("flag\n");
}

#[test]
fn a_remembered_default_outlives_a_new_default() {
    let site = Site::with(r#"print(param("version", "1", "Version", #{ remember: true }));"#);
    site.hl("run site.rhai").ok();
    site.write("site.rhai", r#"print(param("version", "2", "Version", #{ remember: true }));"#);
    site.hl("run site.rhai").ok().stdout("1\n");
}

#[test]
fn a_value_that_was_refused_or_only_planned_is_not_remembered() {
    let site = Site::with(r#"let n = param("n", 1, "N", #{ remember: true }); require(n < 5, "too many"); print(n);"#);
    site.hl("run site.rhai --var n=9").code(2).says("too many");
    site.hl("plan site.rhai --var n=3").ok();
    site.hl("run site.rhai").ok().stdout("1\n");
}

#[test]
fn every_wrong_value_is_reported_before_anything_is_touched() {
    let site = Site::with(
        r#"
        localhost().run("touch touched");
        param("masters", 3, "Masters", #{ choices: [1, 3] });
        param("domain", (), "The domain");
        "#,
    );
    (site.hl("run site.rhai --var masters=2 --var mastres=3").code(2))
        .says("`masters` cannot be `2` (from --var): it must be one of 1, 3")
        .says("did you mean `masters`?")
        .says("`domain` needs a value (The domain)");
    assert!(!site.has("touched") && !site.has("state"));
}

#[test]
fn a_run_says_which_differ_from_the_last_runs() {
    let site = Site::with(r#"let size = param("size", 1, "Size"); stack("named-late"); param("same", 1, "Same");"#);
    site.hl("run site.rhai --var size=2").ok().never_says("note");
    site.hl("run site.rhai").ok().stderr(
        "
        note: size = 1, where the last run had 2
        ok: 0 changed, 0 unchanged ([TIME])
        ",
    );
    site.hl("run site.rhai").ok().never_says("note");
}

#[test]
fn the_stack_cannot_be_named_once_it_is_in_use() {
    let site = Site::with(r#"password("p"); stack("late");"#);
    site.hl("run site.rhai").code(2).says("`stack` comes too late");
    site.hl("run site.rhai --stack mine").ok();
}

#[test]
fn a_leading_zero_in_a_yaml_file_means_what_it_does_in_a_flag() {
    let site = Site::with(
        r#"print(to_json([param("mode", "", "M"), param("count", 1, "C"), param("ids", [], "I"), param("values", #{}, "V")]));"#,
    );
    site.write("vars.yaml", "mode: 0644\ncount: 010\nids: [007, 7]\nvalues: {mode: 0644}");
    site.hl("run site.rhai --vars vars.yaml").ok().stdout("[\"0644\",10,[\"007\",7],{\"mode\":420}]\n");
}
