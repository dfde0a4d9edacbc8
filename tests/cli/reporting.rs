//! `--notify` and `--metrics`.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use crate::files;
use crate::support::Site;

/// Answers every request with `status`. Gives its URL, and each request's head and body.
fn server(status: u16) -> (String, Receiver<(String, String)>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/private-topic", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut head, mut body) = (BufReader::new(stream.unwrap()), String::new(), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            stream.by_ref().take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
            sender.send((head, body)).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    });
    (url, requests)
}

#[test]
fn a_webhook_hears_of_changes_and_failures_only() {
    let (site, (url, requests)) = (Site::with(&files(&["a"])), server(200));
    let run = format!("run site.rhai --notify {url}");
    let posted = || serde_json::from_str::<Value>(&requests.try_recv().unwrap().1).unwrap();
    site.hl(&run).ok();
    let change = posted();
    assert!(change["status"] == "ok" && change["changed"] == 1 && change["stack"] == "site", "{change}");
    site.hl(&run).ok();
    assert!(requests.try_recv().is_err());
    site.write("site.rhai", "throw `no ${password(`p`)}`;").hl(&run).code(1);
    assert_eq!(posted()["errors"][0], "no ********");
    site.hl(&format!("{run} --vars missing.toml")).code(2);
    assert_eq!(posted()["status"], "failed");
}

#[test]
fn ntfy_gets_plain_text() {
    let (url, requests) = server(200);
    Site::with(&files(&["a"])).env("HL_NOTIFY", format!("ntfy+{url}")).hl("plan site.rhai").ok();
    let (head, body) = requests.try_recv().unwrap();
    assert!(head.starts_with("POST /private-topic ") && head.contains("title: hl plan"), "{head}");
    assert!(body.starts_with("hl plan site: plan: 1 to change") && body.contains("\nlocalhost: file /"), "{body}");
}

#[test]
fn a_notification_that_fails_is_said_without_its_address() {
    let (site, (url, _requests)) = (Site::with(&files(&["a"])), server(500));
    site.hl("run site.rhai --notify nowhere").code(2);
    let ran = site.hl(&format!("run site.rhai -q --json --notify {url}")).changed(1);
    ran.says("warning: cannot send the notification").never_says("private-topic");
}

#[test]
fn metrics_keep_the_last_success_through_a_failure() {
    let site = Site::with(&files(&["a"]));
    let value = |name: &str| {
        let prefix = format!("{name}{{stack=\"site\",command=\"run\"}} ");
        site.read("hl.prom").lines().find_map(|line| line.strip_prefix(&prefix)?.parse::<f64>().ok()).unwrap()
    };
    site.hl("run site.rhai --metrics hl.prom").ok();
    assert_eq!([value("hl_success"), value("hl_resources_changed")], [1.0, 1.0]);
    let succeeded = value("hl_last_run_timestamp_seconds");
    site.write("site.rhai", "throw 1;").hl("run site.rhai --metrics hl.prom").code(1);
    assert_eq!([value("hl_success"), value("hl_last_success_timestamp_seconds")], [0.0, succeeded]);
}

#[test]
fn an_empty_address_is_none() {
    Site::with("").env("HL_NOTIFY", "").hl("run site.rhai -q").ok().stderr("");
}
