use crate::support::Site;

#[test]
fn an_output_is_shown_and_kept() {
    let site = Site::with(r#"output("url", "http://example.test"); output("ports", [80, 443]);"#);
    site.hl("run site.rhai").ok().stdout("url = http://example.test\nports = [80,443]\n");
    site.hl("output url").ok().stdout("http://example.test\n").stderr("");
    site.hl("output").ok().stdout("ports = [80,443]\nurl = http://example.test\n");
    site.hl("output ur").code(2).says("did you mean `url`?");
}

#[test]
fn without_a_stack_the_one_that_has_the_name_is_meant() {
    let site = Site::new();
    site.hl("output").code(2).says("there is no stack yet");
    site.write("a.rhai", r#"output("both", 1); output("mine", 2); password("p");"#).hl("run a.rhai").ok();
    site.write("b.rhai", r#"output("both", 3);"#).hl("run b.rhai").ok();
    site.hl("output mine").ok().stdout("2\n");
    site.hl("secret show p").ok();
    site.hl("output both").code(2).stderr(
        "
        error: this could mean any of the stacks a, b
          hint: choose one with --stack
        ",
    );
    site.hl("output both --stack b").ok().stdout("3\n");
}

#[test]
fn a_failed_run_keeps_the_earlier_outputs() {
    let site = Site::with(r#"output("a", 1);"#);
    site.hl("run site.rhai").ok();
    site.write("site.rhai", r#"localhost().run("false");"#).hl("run site.rhai").code(1);
    site.hl("output a").ok().stdout("1\n");
}

#[test]
fn another_stack_reads_them_and_their_secrets_stay_secret() {
    let site = Site::with(r#"let url = outputs("db").url; print(url); output("again", url);"#);
    site.hl("run site.rhai").code(2).says("there is no stack named `db`");
    site.write("db.rhai", r#"output("url", `db://${password("db")}@here`);"#).hl("run db.rhai").ok();
    let password = site.hl("secret show db").ok().stdout.trim().to_owned();
    site.hl("run site.rhai").ok().stdout("db://********@here\nagain = db://********@here\n");
    assert!(!site.tree("state/stacks/site").contains(&password));
    site.hl("output again").ok().stdout(&format!("db://{password}@here\n"));
}
