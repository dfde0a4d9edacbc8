//! Makes a request of a playbook's options.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Bytes, Cx, Data, Error, Result, Span};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::{Accepted, Request};
use super::{Fingerprint, Trust};
use crate::helpers::url_encode;

const JSON: &str = "application/json";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Headers to send.
    headers: BTreeMap<String, Scalar>,
    /// Parameters to add to the URL.
    query: BTreeMap<String, Scalar>,
    /// A body, sent as JSON.
    json: Option<Data>,
    /// A body, sent as an HTML form is.
    form: Option<BTreeMap<String, Scalar>>,
    /// A body, sent as it is.
    body: Option<Bytes>,
    /// A token for the `Authorization` header.
    bearer: Option<String>,
    /// Who to log in as, with Basic authentication.
    user: Option<String>,
    /// That user's password.
    password: Option<String>,
    /// The statuses that are no failure, or `"any"`. Default: 200 to 299.
    status: Option<Statuses>,
    /// How long one attempt may take. Default 30s.
    timeout: Option<Span>,
    /// How many more attempts follow a failure that may pass. Default 3.
    retries: Option<u32>,
    /// Lets a write be sent again even though it may have taken effect.
    idempotent: bool,
    /// The authority that signed the server's certificate: a PEM file, or its text.
    ca: Option<String>,
    /// The SHA-256 fingerprint of the server's certificate.
    fingerprint: Option<Fingerprint>,
    /// Accepts any certificate, with a warning.
    insecure: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, a number or a boolean")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Bool(bool),
}

impl Scalar {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Bool(value) => value.to_string(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a status, an array of them, or \"any\"")]
#[schemars(title = "numbers or text")]
enum Statuses {
    One(NonZeroU16),
    Several(Vec<NonZeroU16>),
    Named(Named),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Named {
    Any,
}

impl Options {
    /// `url` has no login; see [`Self::take_login`].
    pub fn request(mut self, cx: &Cx, method: Method, url: &str) -> Result<Request> {
        let mut url = (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| Error::usage(format!("`{url}` is not a URL that starts with http:// or https://")))?;
        for (name, value) in &self.query {
            url.query_pairs_mut().append_pair(name, &value.text());
        }
        let mut headers = HeaderMap::new();
        let body = self.body(&mut headers)?;
        if body.is_some() && method.is_safe() {
            return Err(Error::usage(format!("{method} sends no body")).hint("parameters go in `query`"));
        }
        let authorization = self.authorization()?.map(|value| (AUTHORIZATION.to_string(), Scalar::Text(value)));
        for (name, value) in authorization.into_iter().chain(self.headers) {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.text().trim()).ok());
            let invalid = || Error::usage(format!("the header `{name}` has a character that no header can have"));
            let (name, value) = header.ok_or_else(invalid)?;
            headers.insert(name, value);
        }
        Ok(Request {
            trust: Trust::new(cx, self.ca.as_deref(), self.fingerprint, self.insecure)?,
            timeout: self.timeout.unwrap_or(Span::seconds(30)),
            retries: self.retries.unwrap_or(3),
            idempotent: self.idempotent || method.is_safe(),
            accepted: match self.status {
                None => Accepted::Success,
                Some(Statuses::One(code)) => Accepted::These(vec![code]),
                Some(Statuses::Several(codes)) => Accepted::These(codes),
                Some(Statuses::Named(Named::Any)) => Accepted::Any,
            },
            method,
            url,
            headers,
            body,
        })
    }

    /// Moves a user and password from `url` into the options, masks the credentials, and gives the rest of `url`.
    pub fn take_login(&mut self, cx: &Cx, url: String) -> String {
        let url = match Url::parse(&url) {
            Ok(mut url) if !url.username().is_empty() || url.password().is_some() => {
                let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
                self.user = self.user.take().or(Some(decoded(url.username())));
                self.password = self.password.take().or(url.password().map(decoded));
                let _ = (url.set_username(""), url.set_password(None));
                url.into()
            }
            _ => url,
        };
        self.bearer.iter().chain(&self.password).filter(|it| hl_engine::known(it)).for_each(|it| cx.mask(it));
        url
    }

    fn authorization(&self) -> Result<Option<String>> {
        match (&self.bearer, &self.user, self.password.as_deref()) {
            (None, None, None) => Ok(None),
            (Some(token), None, None) => Ok(Some(format!("Bearer {token}"))),
            (None, Some(user), password) => {
                Ok(Some(format!("Basic {}", STANDARD.encode(format!("{user}:{}", password.unwrap_or_default())))))
            }
            _ => Err(Error::usage("give either `bearer`, or `user` with its `password`")),
        }
    }

    fn body(&mut self, headers: &mut HeaderMap) -> Result<Option<Vec<u8>>> {
        match (self.json.take(), self.form.take(), self.body.take()) {
            (None, None, body) => Ok(body.map(|body| body.0)),
            (Some(Data(json)), None, None) => {
                headers.extend([CONTENT_TYPE, ACCEPT].map(|name| (name, HeaderValue::from_static(JSON))));
                Ok(Some(json.to_string().into()))
            }
            (None, Some(form), None) => {
                headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
                let pairs = form.iter().map(|(name, value)| [url_encode(name), url_encode(&value.text())].join("="));
                Ok(Some(pairs.collect::<Vec<_>>().join("&").into()))
            }
            _ => Err(Error::usage("give only one of `json`, `form` and `body`")),
        }
    }
}
