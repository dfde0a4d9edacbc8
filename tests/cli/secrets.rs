use crate::support::Site;

const TOKEN: &str = "it's a \"token\" 123";

#[test]
fn no_secret_is_shown_or_recorded_at_any_verbosity() {
    let site = Site::with(
        r#"
        let host = localhost();
        host.run("env");
        let both = `${secret("token")} ${password("admin")}`;
        print(both);
        warn(to_json(both));
        output("both", both);
        output("json", to_json(both));
        output("hash", bcrypt(password("admin")));
        step(both, || host.run(["echo", both]));
        host.run(["touch", "made", both], #{ creates: "made", name: "make", undo: ["rm", "made", both] });
        host.file("config", #{ content: `${param("n", 0, "N")}\n${both}` });
        host.run(["sh", "-c", `echo "$0" >&2; exit 1`, both]);
        "#,
    )
    .env("HL_SECRET_TOKEN", TOKEN);
    site.hl("run site.rhai").code(1);
    let password = site.hl("secret show admin").ok().stdout.trim().to_owned();
    let runs = ["-q", "--var n=1", "-v --var n=2", "--json --var n=3"].map(|flags| format!("run site.rhai {flags}"));
    let others = ["plan site.rhai -v", "output", "history last", "status -v", "status --json"];
    for command in runs.iter().map(String::as_str).chain(others) {
        site.hl(command).never_says(&password).never_says(" 123");
    }
    let recorded = site.tree("state/stacks/site/ledger.jsonl") + site.tree("state/stacks/site/history").as_str();
    assert!([&password, " 123", "$2a$"].iter().all(|secret| !recorded.contains(secret)), "{recorded}");

    site.hl("output both").ok().stdout(&format!("{TOKEN} {password}\n"));
    site.hl("output json").ok().says(&password).says("123");
    site.hl("output hash").ok().says("$2a$");
    site.hl("destroy --yes -v").ok().never_says(&password).never_says(" 123");
    assert!(!site.has("made"));
}

#[test]
fn a_password_is_generated_once_unless_it_is_given() {
    let site = Site::with(r#"localhost().file("out", #{ content: password("db") + bcrypt(password("db")) });"#);
    site.hl("run site.rhai --json").changed(1);
    site.hl("run site.rhai --json").changed(0);
    let site = site.env("HL_SECRET_DB_FILE", "given");
    site.write("given", "from a file\n").hl("run site.rhai --json").changed(1);
    assert!(site.read("out").starts_with("from a file$2a$"));
}

#[test]
fn a_missing_secret_says_how_to_give_it() {
    Site::with(r#"secret("api-token");"#).hl("run site.rhai").code(2).says("set HL_SECRET_API_TOKEN");
}

#[test]
fn a_secret_can_be_stored_before_the_first_run() {
    let site = Site::with(r#"localhost().file("out", #{ content: secret("token") });"#);
    site.hl("secret set token --stack site").code(2).says("cannot be empty");
    let input = std::fs::File::open(site.write("input", "stored\n").path("input")).unwrap();
    site.run(site.command("secret set token --stack site").stdin(input)).ok();
    site.hl("run site.rhai").ok();
    assert_eq!(site.read("out"), "stored");
}

#[test]
fn a_rotated_password_reaches_the_next_run_and_the_old_one_is_not_shown() {
    let site = Site::with(r#"localhost().file("out", #{ content: password("db") });"#);
    site.hl("run site.rhai").ok();
    let old = site.read("out");
    site.hl("secret rotate bd").code(2).says("did you mean `db`?");
    site.hl("secret rotate db").ok();
    site.hl("plan site.rhai --exit-code").code(3).never_says(&old);
    site.hl("run site.rhai -v").ok().never_says(&old);
    assert_ne!(site.read("out"), old);
}
