//! `http` as playbooks see it.

use std::sync::Arc;

use hl_engine::{Bytes, Cx, Key, Label, Library, Object, Result, known};
use reqwest::Method;
use serde_json::Value;

use super::options::Options;
use super::request::{Reply, Request};

pub fn declare(library: &mut Library) {
    library
        .object::<Response>("A server's answer.")
        .late_field("status", "The status code.", |it| it.read(|reply| i64::from(reply.status.as_u16())))
        .late_field("ok", "Whether that is from 200 to 299.", |it| it.read(|reply| reply.status.is_success()))
        .late_field("headers", "Its headers, by their names in lower case.", |it| it.read(headers))
        .field("text", "Its body, as text.", |it| {
            it.0.as_ref().map_or_else(Clone::clone, |reply| String::from_utf8_lossy(&reply.body).into_owned())
        })
        .late_field("json", "Its body, read as JSON; `()` if it is not JSON.", |it| {
            it.read(|reply| serde_json::from_slice::<Value>(&reply.body).unwrap_or_default())
        })
        .late_field("bytes", "Its body, as a blob.", |it| it.read(|reply| Bytes(reply.body.clone())));
    for (signature, method, doc, example) in [
        (
            "http::get(url, options?)",
            Method::GET,
            "Reads a URL, in a plan too. It follows redirects, and tries again after a failure that may pass.",
            r#"let latest = http::get("https://git.example.test/api/releases/latest").json.tag_name;"#,
        ),
        (
            "http::head(url, options?)",
            Method::HEAD,
            "As `http::get`, without the body.",
            r#"let exists = http::head("https://example.test/app.tar", #{ status: [200, 404] }).ok;"#,
        ),
        (
            "http::post(url, options?)",
            Method::POST,
            "An action: sent on every run, and not in a plan. It is sent again only if the server cannot have acted.",
            r#"http::post("https://ntfy.example.test/backups", #{ body: "done", bearer: secret("ntfy") });"#,
        ),
        (
            "http::put(url, options?)",
            Method::PUT,
            "As `http::post`.",
            r#"http::put("https://dns.example.test/records/nas", #{ json: #{ ip: "10.0.0.5" }, idempotent: true });"#,
        ),
        (
            "http::patch(url, options?)",
            Method::PATCH,
            "As `http::post`.",
            r#"http::patch("https://dns.example.test/records/nas", #{ json: #{ ttl: 60 } });"#,
        ),
        (
            "http::delete(url, options?)",
            Method::DELETE,
            "As `http::post`.",
            r#"http::delete("https://dns.example.test/records/old", #{ status: [204, 404] });"#,
        ),
    ] {
        let handler = move |cx: Cx, url: String, options: Option<Options>| send(cx, method.clone(), url, options);
        library.function(signature, handler).doc(doc).example(example);
    }
}

/// In a plan that has no reply, the token that stands for its text.
#[derive(Clone)]
struct Response(Result<Arc<Reply>, String>);

impl Response {
    fn read<T>(&self, part: impl FnOnce(&Reply) -> T) -> Option<T> {
        self.0.as_deref().ok().map(part)
    }
}

impl Object for Response {
    const NAME: &'static str = "Response";
}

fn headers(reply: &Reply) -> Value {
    let joined = |name| {
        let values = reply.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    reply.headers.keys().map(|name| (name.to_string(), joined(name))).collect()
}

async fn send(cx: Cx, method: Method, url: String, options: Option<Options>) -> Result<Response> {
    let mut options = options.unwrap_or_default();
    let url = if known(&url) { options.take_login(&cx, url) } else { url };
    let (label, is_read) = (Label::new(format!("{method} {url}")), method.is_safe());
    let reply = match known(&url).then(|| options.request(&cx, method, &url)).transpose()? {
        Some(request) if is_read => {
            cx.query(&Key::new("url", &url), label, async |cx| read(cx, request).await).await?.flatten()
        }
        Some(request) => cx.act(label, async |cx| request.send(cx).await).await?,
        None if is_read => None,
        None => cx.act(label, async |_| Ok(None)).await?.flatten(),
    };
    Ok(Response(reply.map(Arc::new).ok_or_else(|| cx.unknown())))
}

/// The server may be one that a planned change is yet to start.
async fn read(cx: &Cx, request: Request) -> Result<Option<Reply>> {
    if !cx.lacks_changes() {
        return request.send(cx).await.map(Some);
    }
    let reply = Request { retries: 0, ..request }.send(cx).await;
    Ok(reply.inspect_err(|error| cx.note(format!("{error}; the changes before it may mend that"))).ok())
}
