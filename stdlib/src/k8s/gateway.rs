//! A server that takes a bearer token and passes requests on to clusters, as Rancher does.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Context as _, Credential, Cx, Error, Result, locked};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{JSON, TO_ANSWER};
use super::reply::Reply;
use crate::http::{Trust, classify};

/// It holds no secret, so it can go into the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gateway {
    /// With no `/` at its end.
    pub url: String,
    /// Where to connect, in place of what DNS says of the URL's host.
    pub address: Option<IpAddr>,
    pub trust: Trust,
    pub token: Token,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Token {
    Given(Credential),
    /// The name of the stack's file that has it.
    Kept(String),
}

/// The gateway's connections, with a token at hand.
#[derive(Clone)]
pub struct Wire {
    http: reqwest::Client,
    url: String,
    token: Option<String>,
}

/// One pool of connections for each host, whatever the path and the token.
#[derive(Default)]
struct Pools(Mutex<HashMap<Endpoint, reqwest::Client>>);

type Endpoint = (String, Option<IpAddr>, Trust);

impl Gateway {
    #[must_use]
    pub fn below(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    pub fn open(&self, cx: &Cx) -> Result<Wire> {
        let url = Url::parse(&self.url).context(format!("`{}` is not a URL", self.url))?;
        let host = url.host_str().unwrap_or_default();
        let pools = cx.shared::<Pools>();
        let mut pools = locked(&pools.0);
        let endpoint = (host.to_owned(), self.address, self.trust.clone());
        let http = match pools.get(&endpoint) {
            Some(http) => http.clone(),
            None => {
                let mut builder = self.trust.client()?.timeout(TO_ANSWER);
                if let Some(address) = self.address {
                    builder = builder.no_proxy().resolve(host, SocketAddr::new(address, 0));
                }
                pools.entry(endpoint).or_insert(builder.build().map_err(classify)?).clone()
            }
        };
        Ok(Wire { http, url: self.url.clone(), token: Some(self.token.value(cx)?) })
    }

    /// The same way in, for a program that reads kubeconfigs.
    pub(super) fn kubeconfig(&self, cx: &Cx) -> Result<Value> {
        let mut cluster = json!({ "server": self.url });
        match &self.trust {
            Trust::System => {}
            Trust::Authority(pem) => cluster["certificate-authority-data"] = STANDARD.encode(pem).into(),
            Trust::Any => cluster["insecure-skip-tls-verify"] = true.into(),
            Trust::Fingerprint(_) => {
                return Err(Error::usage("a kubeconfig cannot pin a fingerprint").hint("connect with `ca` instead"));
            }
        }
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "hl",
            "clusters": [{ "name": "hl", "cluster": cluster }],
            "users": [{ "name": "hl", "user": { "token": self.token.value(cx)? } }],
            "contexts": [{ "name": "hl", "context": { "cluster": "hl", "user": "hl" } }],
        }))
    }
}

impl Token {
    pub fn value(&self, cx: &Cx) -> Result<String> {
        let token = match self {
            Self::Given(credential) => credential.value(cx)?,
            Self::Kept(file) => cx.read_stack_file(file)?,
        };
        let token = token.trim();
        cx.mask(token);
        // Its name is public, so the rest may turn up alone.
        cx.mask(token.split_once(':').map_or("", |(_, secret)| secret));
        Ok(token.to_owned())
    }
}

impl Wire {
    pub fn url(&self) -> &str {
        &self.url
    }

    #[must_use]
    pub fn below(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    #[must_use]
    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), ..self.clone() }
    }

    /// As [`Self::exchange`], but a token that is refused is an error.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        header: (HeaderName, &str),
        body: Option<&Value>,
    ) -> Result<Reply> {
        match self.exchange(method, path, header, body).await? {
            Reply { code: 401, request, .. } => Err(Error::new(format!("{} refused the token (401)", self.origin()))
                .detail("request", request)
                .hint("it may have expired or been deleted, or be scoped to another cluster: make a new API key")),
            reply => Ok(reply),
        }
    }

    /// One attempt under a deadline. `header` takes the place of the default, which is JSON both ways.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        (header, value): (HeaderName, &str),
        body: Option<&Value>,
    ) -> Result<Reply> {
        let url = format!("{}{path}", self.url);
        let shown = format!("{method} {}", url.split('?').next().unwrap_or(&url));
        let mut headers = HeaderMap::from_iter([ACCEPT, CONTENT_TYPE].map(|it| (it, HeaderValue::from_static(JSON))));
        headers.insert(header, HeaderValue::from_str(value).context(format!("cannot send {shown}"))?);
        let mut request = self.http.request(method, &url).headers(headers);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.body(body.to_string());
        }
        let exchange = async {
            let response = request.send().await?;
            Ok((response.status().as_u16(), response.bytes().await?))
        };
        let (code, body) = exchange.await.map_err(|error| {
            let error = classify(error).context(format!("cannot reach {}", self.origin()));
            error.hint("check the URL; if DNS does not know its name, give the `address` too")
        })?;
        Ok(Reply { code, body: String::from_utf8_lossy(&body).into_owned(), request: shown })
    }

    fn origin(&self) -> &str {
        self.url.match_indices('/').nth(2).map_or(&self.url, |(end, _)| &self.url[..end])
    }
}
