//! Sends one request: again where that is safe, and on to where a read is redirected.

use std::num::NonZeroU16;
use std::time::Duration;

use hl_engine::{Cx, Error, Result, Span};
use reqwest::header::{ACCEPT, ACCEPT_LANGUAGE, HeaderMap, LOCATION, RANGE, RETRY_AFTER, USER_AGENT};
use reqwest::{Client, Method, StatusCode, Url};

use super::{Trust, classify, read_body};

const MOST_REDIRECTS: usize = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Request {
    pub method: Method,
    /// It has no user or password.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
    pub trust: Trust,
    pub timeout: Span,
    pub retries: u32,
    /// Sending it twice does no more than sending it once.
    pub idempotent: bool,
    pub accepted: Accepted,
}

/// The statuses that are no failure.
pub enum Accepted {
    Success,
    These(Vec<NonZeroU16>),
    Any,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

struct Failure {
    error: Error,
    /// The server is known not to have acted.
    harmless: bool,
    retry_after: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, harmless: false, retry_after: None }
    }
}

impl Request {
    pub async fn send(&self, cx: &Cx) -> Result<Reply> {
        let client = self.trust.client()?.build().map_err(classify)?;
        let (mut retries, mut pause) = (self.retries, FIRST_PAUSE);
        let error = loop {
            let silence = |_| Err(Error::transient(format!("no answer in {}", self.timeout)).into());
            let attempt = tokio::time::timeout(self.timeout.0, self.attempt(&client)).await.unwrap_or_else(silence);
            let Failure { error, harmless, retry_after } = match attempt {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if error.is_transient() && !harmless && !self.idempotent {
                break error.hint("it may have taken effect, so it was not sent again; `idempotent: true` allows that");
            }
            if !error.is_transient() || retries == 0 {
                break error;
            }
            cx.progress(format!("trying again: {error}"));
            tokio::time::sleep(retry_after.unwrap_or(pause).min(LONGEST_PAUSE)).await;
            (retries, pause) = (retries - 1, pause.saturating_mul(2));
        };
        Err(error.settled().context(format!("{} {} failed", self.method, self.url)))
    }

    async fn attempt(&self, client: &Client) -> Result<Reply, Failure> {
        let (mut url, mut headers) = (self.url.clone(), self.headers.clone());
        for _ in 0..=MOST_REDIRECTS {
            let mut request = reqwest::Request::new(self.method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            *request.body_mut() = self.body.clone().map(Into::into);
            let unanswered = |error: reqwest::Error| Failure { harmless: error.is_connect(), ..classify(error).into() };
            let response = client.execute(request).await.map_err(unanswered)?;
            let (status, replied) = (response.status(), response.headers().clone());
            let reply = Reply { status, headers: replied, body: read_body(response).await? };
            let Some(next) = self.redirection(&url, &reply) else { return self.judge(reply) };
            if url.scheme() == "https" && next.scheme() != "https" {
                return Err(Error::new(format!("it is redirected to {next}, which is not encrypted")).into());
            }
            if next.origin() != url.origin() {
                // Any other may be a credential.
                let harmless = [ACCEPT, ACCEPT_LANGUAGE, RANGE, USER_AGENT].into_iter();
                headers = harmless.filter_map(|name| Some((name.clone(), headers.remove(name)?))).collect();
            }
            url = next;
        }
        Err(Error::new(format!("it is redirected more than {MOST_REDIRECTS} times")).into())
    }

    fn redirection(&self, from: &Url, reply: &Reply) -> Option<Url> {
        let is_wanted = matches!(self.accepted, Accepted::These(_)) && self.accepts(reply.status);
        let follows = self.method.is_safe() && reply.status.is_redirection() && !is_wanted;
        from.join(reply.headers.get(LOCATION).filter(|_| follows)?.to_str().ok()?).ok()
    }

    fn accepts(&self, status: StatusCode) -> bool {
        match &self.accepted {
            Accepted::Success => status.is_success(),
            Accepted::These(codes) => codes.iter().any(|code| status == code.get()),
            Accepted::Any => true,
        }
    }

    fn judge(&self, reply: Reply) -> Result<Reply, Failure> {
        if self.accepts(reply.status) {
            return Ok(reply);
        }
        let header = |name| reply.headers.get(name).and_then(|value| value.to_str().ok());
        let message = format!("the server answered {}", reply.status);
        let error = match reply.status.as_u16() {
            408 | 429 | 500 | 502..=504 => Error::transient(message),
            code => Error::new(message).hint(format!("if that is expected, add {code} to `status`")),
        };
        let error = error.detail("location", header(LOCATION).unwrap_or_default());
        Err(Failure {
            error: error.detail("it said", String::from_utf8_lossy(&reply.body)),
            harmless: reply.status == StatusCode::TOO_MANY_REQUESTS,
            retry_after: header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
        })
    }
}
