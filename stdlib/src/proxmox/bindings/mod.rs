//! Proxmox as playbooks see it: the connection, raw calls and the patterns here, and the rest beside it.

mod cluster;
mod guests;

use hl_engine::{Credential, Cx, Data, Error, Handle, Key, Label, Library, Object, Result, Span};
use reqwest::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, ApiUrl, Call, Cause, Endpoint, Login};
use super::names::{Name, unless_empty};
use super::patterns::{self, Environment, MacParts};
use crate::http::{Fingerprint, Trust};

const DEFAULT_PATIENCE: Span = Span::seconds(30);

pub fn declare(library: &mut Library) {
    library
        .object::<Proxmox>("A Proxmox VE cluster.")
        .field("url", "Where its API is.", |pve| pve.api.endpoint().url.to_string());
    library
        .function("proxmox::connect(url, options)", connect)
        .doc("A Proxmox VE 8 or 9 cluster, through any one of its nodes. It connects on first use.")
        .example(
            r#"let pve = proxmox::connect("https://pve.lan:8006", #{ token_id: "hl@pve!lab", token_secret: secret("proxmox_token") });"#,
        );
    cluster::declare(library);
    guests::declare(library);
    declare_calls(library);
    library
        .function("proxmox::id(environment, index)", async |_: Cx, environment: Environment, index: u32| {
            patterns::id(environment, index).map(|id| i64::from(id.0))
        })
        .doc("A guest's id in its environment's range: from 2000 for \"dev\", 3000 for \"staging\" and 4000 for \"prod\".")
        .example(r#"let id = proxmox::id("prod", 101);"#);
    library
        .function("proxmox::mac(parts)", async |_: Cx, parts: MacParts| {
            patterns::mac(&parts).map(|mac| mac.to_string())
        })
        .doc("A MAC that spells out its environment, VLAN, host and interface, such as `02:54:00:30:02:01`.")
        .example(r#"let mac = proxmox::mac(#{ environment: "prod", vlan: 30, host: 2 });"#);
}

/// An example that has a connection.
macro_rules! connected {
    ($example:literal) => {
        concat!(
            r#"let pve = proxmox::connect("pve.lan", #{ token_id: "hl@pve!lab", token_secret: secret("proxmox_token") });"#,
            "\n",
            $example
        )
    };
}
use connected;

fn declare_calls(library: &mut Library) {
    type Params = Option<std::collections::BTreeMap<String, Data>>;
    let call = |method: Method| {
        move |cx: Cx, pve: Handle<Proxmox>, path: String, params: Params| {
            let params = params.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
            raw(cx, pve.0, method.clone(), path, params)
        }
    };
    library
        .function("Proxmox.get(path, params?)", call(Method::GET))
        .doc("Reads from the API, in a plan too, and gives the reply's `data`.")
        .example(connected!(r#"print(pve.get("/cluster/resources", #{ type: "storage" }));"#));
    library
        .function("Proxmox.post(path, params?)", call(Method::POST))
        .doc("An action: it is sent on every run, and never in a plan. It waits for the task, if one starts, and gives `data`.")
        .example(connected!(r#"pve.post("/nodes/pve/qemu/100/migrate", #{ target: "holly", online: true });"#));
    library
        .function("Proxmox.put(path, params?)", call(Method::PUT))
        .doc("As `post`.")
        .example(connected!(r#"pve.put("/storage/local", #{ content: "iso,vztmpl,backup,import" });"#));
    library
        .function("Proxmox.delete(path, params?)", call(Method::DELETE))
        .doc("As `post`.")
        .example(connected!(r#"pve.delete("/pools", #{ poolid: "old" });"#));
}

#[derive(Clone)]
struct Proxmox {
    api: Api,
    node: Option<Name>,
}

impl Object for Proxmox {
    const NAME: &'static str = "Proxmox";
}

impl Proxmox {
    fn key(&self) -> Key {
        Key::new("proxmox", &self.api.endpoint().url)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    /// An API token's id, such as "hl@pve!lab".
    #[serde(deserialize_with = "unless_empty")]
    token_id: Option<String>,
    /// Its secret.
    #[serde(deserialize_with = "unless_empty")]
    token_secret: Option<String>,
    /// Who to sign in as without a token, such as "root@pam".
    #[serde(deserialize_with = "unless_empty")]
    user: Option<String>,
    /// That user's password.
    #[serde(deserialize_with = "unless_empty")]
    password: Option<String>,
    /// The cluster's authority, `/etc/pve/pve-root-ca.pem`, as a file or as text. Default: this machine's store.
    ca: Option<String>,
    /// The SHA-256 of the node's certificate, which changes when that is renewed.
    #[serde(deserialize_with = "unless_empty")]
    fingerprint: Option<Fingerprint>,
    /// Accepts any certificate.
    insecure: bool,
    /// Where to make what names no node.
    #[serde(deserialize_with = "unless_empty")]
    node: Option<Name>,
    /// How long a call that fails in passing is tried again. A busy lock gets ten times that. Default 30s.
    patience: Option<Span>,
}

async fn connect(cx: Cx, url: ApiUrl, options: Options) -> Result<Proxmox> {
    let Options { token_id, token_secret, user, password, ca, fingerprint, insecure, node, patience } = options;
    let login = match (token_id, token_secret, user, password) {
        (Some(id), Some(secret), None, None) => {
            let secret = Credential::new(&cx, &secret, "proxmox_token");
            // It is not shown, as it may be the secret in the wrong place.
            if !id.split_once('!').is_some_and(|(user, name)| user.contains('@') && !name.is_empty())
                || id.contains('=')
            {
                return Err(Error::usage(
                    "`token_id` must be like \"user@realm!name\", with the secret in `token_secret`",
                ));
            }
            Login::Token { id, secret }
        }
        (None, None, Some(user), Some(password)) => {
            let password = Credential::new(&cx, &password, "proxmox_password");
            if !user.contains('@') {
                return Err(
                    Error::usage(format!("`{user}` lacks its realm")).hint(format!("write {user}@pam or {user}@pve"))
                );
            }
            Login::Password { user, password }
        }
        _ => return Err(Error::usage("give either `token_id` and `token_secret`, or `user` and `password`")),
    };
    let trust = Trust::new(&cx, ca.as_deref(), fingerprint, insecure)?;
    let endpoint = Endpoint { url, trust, login, patience: patience.unwrap_or(DEFAULT_PATIENCE).0 };
    Ok(Proxmox { api: Api::open(&cx, &endpoint)?, node })
}

async fn raw(cx: Cx, pve: Proxmox, method: Method, path: String, params: Value) -> Result<Value> {
    let path = format!("/{}", path.trim_start_matches("/api2/json").trim_start_matches('/'));
    if path.contains('#') || path.split('/').any(|part| part == "..") {
        return Err(Error::usage(format!("`{path}` is not a path of the API")));
    }
    let call = Call::new(method, &path, params.clone());
    call.check()?;
    let label = Label::new(&call);
    if call.method == Method::GET {
        let read = async |cx: &Cx| pve.api.get(cx, &path, params).await.map_err(|failure| failure.error.settled());
        return cx
            .query(&pve.key(), label, read)
            .await?
            .ok_or_else(|| Error::unknowable(format!("the reply to {call}")));
    }
    let write = async |cx: &Cx| {
        pve.api.write(cx, &call).await.map_err(|failure| match failure.cause {
            Cause::Lost => failure.error.hint("it may have taken effect, so it was not sent again"),
            _ => failure.error,
        })
    };
    Ok(cx.act(label, write).await?.unwrap_or_else(|| cx.unknown().into()))
}
