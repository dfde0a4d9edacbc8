use std::os::unix::fs::PermissionsExt;

use crate::api_server::ApiServer;
use crate::support::{Site, program};
use crate::web_server::{WebServer, reply};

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

/// Every encoding changes it, but only Base64 changes its first word.
const PLANTED: &str = "marzipanfox <it's \"a/b\"&é>";

#[test]
fn a_planted_secret_is_in_no_output_history_ledger_or_process_list() {
    let (Some(cluster), Some(ps)) = (ApiServer::shared(), program("ps")) else { return };
    let web = WebServer::start(|request, _| reply("403 Forbidden", request));
    let playbook = r#"
        let host = localhost();
        let token = secret("token");
        let round = param("round", 0, "Round");
        host.file("config", #{ content: template("config.j2", #{ token: token, round: round }) });
        host.run(`
            PS -A -ww -o args >>processes
            printf %s "$T" | head -c 5; sleep 0.1; printf %s "$T" | tail -c +6; echo
            printf '%050d:%s' 0 "$T" | base64
        `, #{ env: #{ T: token } });
        let values = #{ token: token, round: round, refuse: round == 2 };
        helm::release(k8s::connect(), "planted", #{ chart: "./chart", namespace: "planted", values: values });
        http::post(`URL/${url_encode(token)}`, #{ query: #{ t: token }, json: [to_json(token)], user: "me", password: token });
    "#;
    let site = cluster.site(&playbook.replace("URL", &web.url).replace("PS", ps.to_str().unwrap()));
    site.write("config.j2", "{{ round }}\n{{ token }}\n{{ token | tojson }}\n{{ token | e }}\n");
    site.write("chart/Chart.yaml", "{apiVersion: v2, name: planted, version: 1.0.0}").write(
        "chart/templates/all.yaml",
        r#"
        {{ if .Values.refuse }}{{ fail (print "refused " (toJson .Values) (b64enc .Values.token)) }}{{ end }}
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: planted}
        data: {token: {{ toJson .Values.token }}, encoded: {{ b64enc .Values.token }}, round: "{{ .Values.round }}"}
        "#,
    );
    let helm = format!("#!/bin/sh\nps -A -ww -o args >>processes\nexec {:?} \"$@\"\n", cluster.tools.join("helm"));
    std::fs::set_permissions(site.write("bin/helm", &helm).path("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    let site = site.env("PATH", path).env("HL_SECRET_TOKEN", PLANTED);

    let commands = [
        ("run site.rhai -v", 1),
        ("plan site.rhai -v --var round=1", 0),
        ("run site.rhai --json --var round=1", 1),
        ("run site.rhai -v --var round=2", 1),
        ("history last -v", 0),
        ("status -v", 0),
    ];
    let shown: String = commands.map(|(command, code)| site.hl(command).code(code).to_string()).concat();
    assert!(site.read("config").contains(PLANTED) && web.requests()[0].contains("marzipanfox"));
    assert_eq!(cluster.get("configmap planted -n planted")["data"]["token"], PLANTED);
    for place in ["+1\n", "?t=********", "refused {"] {
        assert!(shown.contains(place), "no `{place}` in {shown}");
    }
    assert!(site.read("processes").contains("bin/helm"));
    let everything = [shown, site.tree("state"), site.read("processes"), site.hl("destroy --yes -v").ok().to_string()];
    // Its start, its end, and the three forms that its start has in Base64.
    for telltale in ["marzi", "panfox", "bWFyemlw", "1hcnppcG", "tYXJ6aXB"] {
        everything.iter().for_each(|text| assert!(!text.contains(telltale), "`{telltale}` in {text}"));
    }
}

#[test]
fn a_secret_in_a_path_or_a_name_stays_out_of_the_ledger() {
    let site = Site::with(
        r#"
        let token = secret("token");
        param("label", "", "Label", #{ remember: true });
        localhost().dir(`hook-${url_encode(token)}`);
        localhost().block("shared", token, "text");
        "#,
    );
    let run = |arguments: &str, token: &str| {
        let ran = site.run(site.command(arguments).env("HL_SECRET_TOKEN", token)).ok().never_says("telltale");
        let recorded = site.tree("state/stacks/site/ledger.jsonl") + site.tree("state/stacks/site/history").as_str();
        assert!(!recorded.contains("telltale"), "{recorded}");
        ran
    };
    run("run site.rhai --json --var label=telltale-1", "telltale-1").changed(2);
    run("run site.rhai --json --var label=", "telltale-1").changed(0);
    // What the old value named is still the stack's, and so can be removed.
    run("run site.rhai --json --prune --yes", "telltale+2").changed(4);
    assert!(!site.has("hook-telltale-1") && site.has("hook-telltale%2B2"));
    run("run site.rhai --json", "telltale+2").changed(0);
    assert!(!site.tree("state").contains("telltale-1"));
    site.hl("status -v").ok().never_says("telltale");
    site.hl("destroy --yes -v").ok().never_says("telltale");
    assert!(!site.has("hook-telltale%2B2"));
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

#[test]
fn a_password_that_was_given_is_not_made_up_when_it_is_forgotten() {
    let site = Site::with(r#"localhost().file("db", #{ content: password("db") });"#);
    site.run(site.command("run site.rhai").env("HL_SECRET_DB", "chosen-by-me")).ok();
    for command in ["plan site.rhai", "run site.rhai"] {
        site.hl(command).code(2).says("an earlier run was given this password").says("HL_SECRET_DB");
    }
    assert_eq!(site.read("db"), "chosen-by-me");

    site.write("new", "stored-instead");
    site.run(site.command("secret set db").stdin(std::fs::File::open(site.path("new")).unwrap())).ok();
    site.hl("run site.rhai").ok();
    assert_eq!(site.read("db"), "stored-instead");
}
