use crate::support::{Site, program};

const WRITE: &str = r#"localhost().file("out", #{ content: secret("api-token") + "/" + secret("api-token") });"#;

#[track_caller]
fn gives(site: &Site, expected: &str) {
    site.hl("run site.rhai -v").ok().never_says(expected);
    assert_eq!(site.read("out"), format!("{expected}/{expected}"));
}

#[test]
fn a_command_is_run_once_and_only_if_its_secret_is_asked_for() {
    let site = Site::with(WRITE).env("HL_SECRET_API_TOKEN_COMMAND", "echo >>asked; echo from-manager");
    let site = site.env("HL_SECRET_OTHER_COMMAND", "echo >>asked");
    site.hl("check site.rhai").ok();
    gives(&site, "from-manager");
    assert_eq!(site.read("asked"), "\n");
}

#[test]
fn a_source_that_fails_says_why_and_shows_no_value() {
    for (variable, setting, cause) in [
        ("HL_SECRET_API_TOKEN_COMMAND", "echo partial; echo vault is locked >&2; exit 3", "vault is locked"),
        ("HL_SECRET_API_TOKEN_COMMAND", "true", "given, but empty"),
        ("HL_SECRET_API_TOKEN_FILE", "absent", "HL_SECRET_API_TOKEN_FILE: cannot read absent"),
        ("HL_SECRETS_FILE", "broken.env", "broken.env: line 1: the quote is never closed"),
    ] {
        let site = Site::with(WRITE).env(variable, setting);
        site.write("broken.env", "API_TOKEN='partial").hl("run site.rhai").code(2).says(cause).never_says("partial");
    }
    let both = Site::with(WRITE).env("HL_SECRET_API_TOKEN", "a").env("HL_SECRET_API_TOKEN_COMMAND", "echo b");
    both.hl("run site.rhai").code(2).says("both HL_SECRET_API_TOKEN and HL_SECRET_API_TOKEN_COMMAND are set");
}

#[test]
fn a_file_can_hold_several_and_a_variable_outranks_it() {
    let site = Site::with(&format!("localhost().run(`cat first.yaml`); {WRITE}"));
    site.write("first.yaml", "api_token: 00123456.70\nother: never-asked-for")
        .write(".env", "HL_SECRET_API_TOKEN=later");
    let site = site.env("HL_SECRETS_FILE", "first.yaml");
    gives(&site, "00123456.70");
    site.hl("run site.rhai -v").says("other: ********");
    let site = site.env("HL_SECRETS_FILE", "first.yaml:.env");
    gives(&site, "later");
    gives(&site.env("HL_SECRET_API_TOKEN", "strongest"), "strongest");
}

#[test]
fn an_age_file_is_decrypted_with_the_users_key() {
    let (Some(age), Some(keygen)) = (program("age"), program("age-keygen")) else { return };
    let site = Site::with(WRITE);
    site.write("one", "first-value\r\n").write("all", "apiToken = 'second-value'").write("home/.config/age/README", "");
    for (program, arguments) in [
        (&keygen, "-o key"),
        (&keygen, "-o wrong"),
        (&age, "-e -i key -o one.age one"),
        (&age, "-e -i key -a -o all.toml.age all"),
    ] {
        site.run(site.program(program).args(arguments.split(' '))).ok();
    }
    let site = site.env("HL_SECRETS_FILE", "all.toml.age");
    site.hl("run site.rhai").code(2).says("cannot decrypt all.toml.age").says("set HL_AGE_IDENTITY");
    site.write("home/.config/age/keys.txt", &site.read("key"));
    gives(&site, "second-value");
    let site = site.env("HL_SECRET_API_TOKEN_FILE", "one.age");
    gives(&site, "first-value");
    site.env("HL_AGE_IDENTITY", "wrong").hl("run site.rhai").code(2).says("no identity matched");
}
