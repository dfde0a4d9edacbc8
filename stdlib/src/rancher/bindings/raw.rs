//! Any other call of Rancher's APIs.

use hl_engine::{Cx, Data, Error, Handle, Library, Object, Result, yaml};
use http::Method;
use serde_json::{Value, json};

use crate::k8s::json::Fields as _;
use crate::k8s::secret;
use crate::rancher::ticket::Ticket;
use crate::rancher::{Client, Rancher};

pub fn declare(library: &mut Library) {
    library
        .function("Rancher.get(path)", get)
        .doc("Reads from `/v3`, `/v1` or `/k8s`. A 404 gives `()`, and a collection has all its pages in `data`.")
        .example(r#"let users = rancher::connect("rancher.lan", #{ token: "t" }).get("/v3/users").data;"#);
    library
        .function("Rancher.post(path, body?)", post)
        .doc("Creates something, or calls an `?action=`. It is an action: it is sent on every run, and in no plan.")
        .example(r#"rancher::connect("rancher.lan", #{ token: "t" }).post("/v3/tokens", #{ description: "CI" });"#);
    library
        .function("Rancher.put(path, body)", put)
        .doc("Changes something, as an action.")
        .example(r#"rancher::connect("rancher.lan", #{ token: "t" }).put("/v3/users/u-x7k2p", #{ enabled: false });"#);
    library
        .function("Rancher.delete(path)", delete)
        .doc("Deletes something, as an action. A 404 is no failure.")
        .example(r#"rancher::connect("rancher.lan", #{ token: "t" }).delete("/v3/tokens/token-x7k2p");"#);
    library.object::<Answer>("What Rancher said to a `post`, `put` or `delete`.").late_field(
        "json",
        "Its body, or `()` if it had none.",
        |answer| answer.0.clone(),
    );
}

#[derive(Clone)]
struct Answer(Option<Value>);

impl Object for Answer {
    const NAME: &'static str = "RancherAnswer";
}

/// Also takes one of an object's `links`, if it leads to this Rancher. The token goes nowhere else.
fn local_path<'a>(rancher: &Rancher, given: &'a str) -> Result<&'a str> {
    match given.strip_prefix(&rancher.gateway.url).unwrap_or(given) {
        path if path.starts_with('/') || !hl_engine::known(path) => Ok(path),
        _ => {
            Err(Error::usage(format!("`{given}` is not a path on {}", rancher.gateway.url))
                .hint("write it like /v3/users"))
        }
    }
}

/// Hides the tokens that Rancher hands out.
fn mask(cx: &Cx, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| mask(cx, item)),
        Value::Object(_) if secret::is_secret(value) => secret::mask(cx, value),
        Value::Object(fields) => {
            cx.mask(value.text("/token"));
            Ticket::read(cx, value.text("/manifestUrl"));
            cx.mask(yaml::parse(value.text("/config")).unwrap_or_default().text("/users/0/user/token"));
            fields.values().for_each(|field| mask(cx, field));
        }
        _ => {}
    }
}

async fn get(cx: Cx, rancher: Handle<Rancher>, path: String) -> Result<Value> {
    let path = local_path(&rancher, &path)?;
    let read = async |client: &Client| {
        let mut found = client.get(path).await?.unwrap_or_default();
        if !found.text("/pagination/next").is_empty() {
            found["data"] = client.list(path).await?.into();
            found["pagination"] = Value::Null;
        }
        mask(&cx, &found);
        Ok(found)
    };
    rancher.query(&cx, format!("get {path}"), read).await?.ok_or_else(|| Error::unknowable(path))
}

async fn post(cx: Cx, rancher: Handle<Rancher>, path: String, body: Option<Data>) -> Result<Answer> {
    write(&cx, &rancher, Method::POST, &path, Some(body.map_or_else(|| json!({}), |body| body.0))).await
}

async fn put(cx: Cx, rancher: Handle<Rancher>, path: String, body: Data) -> Result<Answer> {
    write(&cx, &rancher, Method::PUT, &path, Some(body.0)).await
}

async fn delete(cx: Cx, rancher: Handle<Rancher>, path: String) -> Result<Answer> {
    write(&cx, &rancher, Method::DELETE, &path, None).await
}

async fn write(cx: &Cx, rancher: &Rancher, method: Method, path: &str, body: Option<Value>) -> Result<Answer> {
    let path = local_path(rancher, path)?;
    let label = rancher.label(format!("{} {path}", method.as_str().to_lowercase()));
    let send = async |cx: &Cx| {
        let client = rancher.client(cx)?;
        let answer = match &body {
            Some(body) => client.call(method, path, Some(body)).await?,
            None => client.delete(path).await.map(|()| Value::Null)?,
        };
        mask(cx, &answer);
        Ok(answer)
    };
    cx.act(label, send).await.map(Answer)
}
