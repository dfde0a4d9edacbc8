use std::io::{BufRead as _, BufReader};

use crate::support::{Site, program};
use crate::web_server::{WebServer, reply};

fn site(server: &WebServer, playbook: &str) -> Site {
    Site::with(&playbook.replace("URL", &server.url))
}

#[test]
fn a_request_has_what_its_options_say_and_its_reply_can_be_read() {
    let server = WebServer::start(|_, _| reply("201 Created\nX-Id: 7\nX-Id: 8", r#"{"made":[1]}"#));
    let playbook = r#"
        let made = http::post("URL/a?x=1", #{ json: #{ n: 1 }, query: #{ q: "a b&c", n: 2 }, bearer: "tok3n" });
        print(`${made.status} ${made.ok} ${made.json.made[0]} ${made.headers["x-id"]} ${made.text}`);
        http::put("URL", #{ form: #{ "a b": "c&d" }, user: "me", password: "p@ss", headers: #{ "X-N": 5 } });
        let url = "URL";
        url.replace("//", "//me:p%40ss@");
        http::delete(url);
    "#;
    let ran = site(&server, playbook).hl("run site.rhai -v").ok().stdout("201 true 1 7, 8 {\"made\":[1]}\n");
    ran.never_says("p%40ss");
    let login = "authorization: Basic bWU6cEBzcw==\n";
    let expected = [
        vec!["POST /a?x=1&n=2&q=a+b%26c ", "content-type: application/json", "Bearer tok3n", "\n\n{\"n\":1}"],
        vec!["PUT / ", login, "x-n: 5", "\n\na%20b=c%26d"],
        vec!["DELETE / ", login],
    ];
    assert_eq!(server.requests().len(), expected.len());
    for (request, parts) in server.requests().iter().zip(expected) {
        assert!(parts.iter().all(|part| request.contains(part)), "{request}");
    }
}

#[test]
fn a_plan_only_reads() {
    let server = WebServer::start(|_, _| reply("200 OK", "fine"));
    let playbook = r#"
        print(http::get("URL").text);
        let made = http::post("URL");
        print(http::get(`URL/${made.text}`).text);
        http::delete(`http://${made.text}/`);
    "#;
    site(&server, playbook).hl("plan site.rhai").ok().says("fine").says("DELETE http://(known after run)/");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_read_fails_a_plan_only_if_no_planned_change_can_mend_it() {
    let server = WebServer::start(|_, _| reply("404 Not Found", ""));
    site(&server, r#"http::get("URL");"#).hl("plan site.rhai").code(1).says("404 Not Found");
    let after_change = site(&server, r#"localhost().dir("app"); print(http::get("URL").text);"#);
    after_change.hl("plan site.rhai").ok().says("(known after run)");
}

#[test]
fn a_write_is_sent_again_only_if_that_is_safe() {
    for (call, first, code, sent) in [
        (r#"get("URL")"#, "503 Busy", 0, 2),
        (r#"get("URL")"#, "", 0, 2),
        (r#"get("URL", #{ retries: 0 })"#, "503 Busy", 1, 1),
        (r#"get("URL")"#, "403 Forbidden", 1, 1),
        (r#"get("URL", #{ status: [200, 503] })"#, "503 Busy", 0, 1),
        (r#"get("URL", #{ status: "any" })"#, "418 Teapot", 0, 1),
        (r#"post("URL")"#, "503 Busy", 1, 1),
        (r#"post("URL")"#, "", 1, 1),
        (r#"post("URL")"#, "307 Moved\nLocation: /there", 1, 1),
        (r#"post("URL")"#, "429 Slow down\nRetry-After: 0", 0, 2),
        (r#"put("URL", #{ idempotent: true })"#, "", 0, 2),
    ] {
        let server = WebServer::start(move |_, count| match (count, first) {
            (0, "") => String::new(),
            (0, head) => reply(head, ""),
            _ => reply("200 OK", ""),
        });
        site(&server, &format!("http::{call};")).hl("run site.rhai").code(code);
        assert_eq!(server.requests().len(), sent, "{call} after `{first}`");
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let playbook = format!(r#"http::post("http://{}", #{{ timeout: "200ms" }});"#, listener.local_addr().unwrap());
    Site::with(&playbook).hl("run site.rhai").code(1).says("no answer in 200ms").says("may have taken effect");
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_server() {
    let other = WebServer::start(|_, _| reply("200 OK", "there"));
    let elsewhere = format!("302 Found\nLocation: {}/file", other.url);
    let server = WebServer::start(move |request, _| {
        reply(if request.starts_with("GET /next") { &elsewhere } else { "301 Moved\nLocation: next" }, "")
    });
    let playbook = r#"print(http::get("URL", #{ bearer: "k3y", headers: #{ "X-Key": "k3y", Accept: "a/b" } }).text);"#;
    site(&server, playbook).hl("run site.rhai").ok().stdout("there\n");
    assert_eq!(server.requests()[1].matches("k3y").count(), 2);
    assert!(!other.requests()[0].contains("k3y") && other.requests()[0].contains("accept: a/b"));

    let circle = WebServer::start(|_, _| reply("302 Found\nLocation: /", ""));
    site(&circle, r#"http::get("URL");"#).hl("run site.rhai").code(1).says("redirected more than 10 times");
}

#[test]
fn a_self_signed_server_must_be_trusted_first() {
    let Some(openssl) = program("openssl") else { return };
    let site = Site::new();
    let openssl = |arguments: &str| {
        let mut command = site.program(&openssl);
        command.args(arguments.split(' '));
        command
    };
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out ca.pem";
    site.run(&mut openssl(make)).ok();
    let fingerprint = site.run(&mut openssl("x509 -in ca.pem -noout -fingerprint -sha256")).ok().stdout;
    let mut server = openssl("s_server -accept 127.0.0.1:0 -www -key key -cert ca.pem").spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let get = |options: &str| {
        site.write("site.rhai", &format!(r#"http::get("https://{address}", #{{ {options} }});"#)).hl("run site.rhai")
    };
    let pin = |fingerprint: &str| format!("fingerprint: {:?}", fingerprint.trim());
    let [bare, wrong, pinned, signed, insecure] =
        ["", &pin(&"ab".repeat(32)), &pin(&fingerprint), r#"ca: "ca.pem""#, "insecure: true"].map(get);
    server.kill().and_then(|()| server.wait()).unwrap();
    bare.code(1).says("certificate is not trusted");
    wrong.code(1).says("not the one with the fingerprint");
    pinned.ok();
    signed.ok();
    insecure.ok().says("accepts any certificate");
}
