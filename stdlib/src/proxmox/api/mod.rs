//! The wire: signing in, calls, the server's refusals and its tasks. It knows nothing of playbooks.

mod call;
mod endpoint;
mod failure;
mod task;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use call::Call;
pub use endpoint::{ApiUrl, Endpoint, Login};
pub use failure::{Cause, Failure};
use hl_engine::{Cx, Error, ErrorKind, Result, locked};
use hyper::ext::ReasonPhrase;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method};
use serde_json::{Value, json};
pub use task::Task;

use crate::http::classify;

/// The server gives up on another node after 30 seconds, and its word on that is worth waiting for.
const SILENCE: Duration = Duration::from_secs(60);
/// The server closes an idle connection after 5 seconds.
const IDLE: Duration = Duration::from_secs(3);
const TASK_TIMEOUT: Duration = Duration::from_secs(3600);
/// A lock's time-out takes the server 10 seconds, so it gets this many times the usual patience.
const LOCK_PATIENCE: u32 = 10;
const CSRF: HeaderName = HeaderName::from_static("csrfpreventiontoken");

/// The `data` of a reply.
pub type Reply = Result<Value, Failure>;

#[derive(Clone)]
pub struct Api {
    session: Arc<Session>,
    /// How long a task may take.
    pub timeout: Duration,
}

struct Session {
    endpoint: Endpoint,
    reads: Client,
    /// Each write has a connection of its own: one that the server had just closed would leave its fate unknown.
    writes: Client,
    credentials: tokio::sync::Mutex<Option<HeaderMap>>,
}

#[derive(Default)]
struct Sessions(Mutex<HashMap<Endpoint, Arc<Session>>>);

impl Api {
    /// Sends nothing.
    pub fn open(cx: &Cx, endpoint: &Endpoint) -> Result<Self> {
        let sessions = cx.shared::<Sessions>();
        let mut sessions = locked(&sessions.0);
        if let Some(session) = sessions.get(endpoint) {
            return Ok(Self { session: session.clone(), timeout: TASK_TIMEOUT });
        }
        // HTTP/2 has no reason phrase, and before 8.4 that is all that an error says.
        let client = || endpoint.trust.client().map(|client| client.http1_only().timeout(SILENCE));
        let session = Arc::new(Session {
            endpoint: endpoint.clone(),
            reads: client()?.pool_idle_timeout(IDLE).build().map_err(classify)?,
            writes: client()?.pool_max_idle_per_host(0).build().map_err(classify)?,
            credentials: tokio::sync::Mutex::default(),
        });
        sessions.insert(endpoint.clone(), session.clone());
        Ok(Self { session, timeout: TASK_TIMEOUT })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.session.endpoint
    }

    /// The same, with another limit on tasks.
    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub async fn get(&self, cx: &Cx, path: &str, params: Value) -> Reply {
        let call = Call::new(Method::GET, path, params);
        let passing = [Cause::Unsent, Cause::Lost, Cause::Busy];
        again(cx, self.endpoint().patience, &passing, async || self.send(cx, &call).await).await
    }

    pub async fn list(&self, cx: &Cx, path: &str, params: Value) -> Result<Vec<Value>, Failure> {
        match self.get(cx, path, params).await? {
            Value::Array(items) => Ok(items),
            // Taking it for an empty list would mean taking things for absent.
            other => Err(Error::new(format!("GET {path} gave no list")).detail("it gave", other).into()),
        }
    }

    pub async fn post(&self, cx: &Cx, path: &str, params: Value) -> Reply {
        self.write(cx, &Call::new(Method::POST, path, params)).await
    }

    pub async fn put(&self, cx: &Cx, path: &str, params: Value) -> Reply {
        self.write(cx, &Call::new(Method::PUT, path, params)).await
    }

    pub async fn delete(&self, cx: &Cx, path: &str, params: Value) -> Reply {
        self.write(cx, &Call::new(Method::DELETE, path, params)).await
    }

    /// Waits for the task, if the call starts one. It is repeated only where it is known to have had no effect.
    pub async fn write(&self, cx: &Cx, call: &Call) -> Reply {
        let patience = self.endpoint().patience;
        let attempt = async || {
            cx.log(call);
            let data = again(cx, patience, &[Cause::Unsent], async || self.send(cx, call).await).await?;
            if let Some(task) = data.as_str().and_then(Task::parse) {
                self.finish(cx, &task).await?;
            }
            Ok(data)
        };
        again(cx, patience * LOCK_PATIENCE, &[Cause::Busy], attempt).await
    }

    /// One attempt, apart from a second with a new ticket if the first has expired.
    pub async fn send(&self, cx: &Cx, call: &Call) -> Reply {
        let credentials = self.credentials(cx, None).await?;
        match self.exchange(call, credentials.clone()).await {
            Err(failure) if failure.cause == Cause::Unauthorized && credentials.contains_key(COOKIE) => {
                self.exchange(call, self.credentials(cx, Some(&credentials)).await?).await
            }
            reply => reply,
        }
    }

    async fn credentials(&self, cx: &Cx, refused: Option<&HeaderMap>) -> Result<HeaderMap, Failure> {
        let mut current = self.session.credentials.lock().await;
        if let Some(headers) = current.as_ref().filter(|headers| Some(*headers) != refused) {
            return Ok(headers.clone());
        }
        let headers = match &self.endpoint().login {
            Login::Token { id, secret } => {
                headers([(AUTHORIZATION, format!("PVEAPIToken={id}={}", secret.value(cx)?.trim()))])?
            }
            Login::Password { user, password } => self.sign_in(cx, user, &password.value(cx)?).await?,
        };
        Ok(current.insert(headers).clone())
    }

    async fn sign_in(&self, cx: &Cx, user: &str, password: &str) -> Result<HeaderMap, Failure> {
        let call = Call::new(Method::POST, "/access/ticket", json!({ "username": user, "password": password }));
        // Whatever became of this, the call that needs the ticket has not been sent.
        let unsent = |failure: Failure| match failure.cause {
            Cause::Lost => Failure { cause: Cause::Unsent, ..failure },
            _ => failure,
        };
        let data = self.exchange(&call, HeaderMap::new()).await.map_err(unsent)?;
        if super::config::is_set(&data["NeedTFA"]) {
            return Err(Error::new(format!("{user} needs a second factor to sign in")).hint("use an API token").into());
        }
        let (Some(ticket), Some(csrf)) = (data["ticket"].as_str(), data["CSRFPreventionToken"].as_str()) else {
            return Err(Error::new(format!("{call} gave no ticket")).into());
        };
        [ticket, csrf].into_iter().for_each(|secret| cx.mask(secret));
        Ok(headers([(COOKIE, format!("PVEAuthCookie={ticket}")), (CSRF, csrf.to_owned())])?)
    }

    async fn exchange(&self, call: &Call, credentials: HeaderMap) -> Reply {
        let Session { endpoint, reads, writes, .. } = &*self.session;
        let client = if call.method == Method::GET { reads } else { writes };
        let no_answer = |error| Failure::no_answer(&endpoint.url, call, error);
        let response = call.request(client, &endpoint.url)?.headers(credentials).send().await.map_err(no_answer)?;
        let status = response.status();
        let phrase = response.extensions().get::<ReasonPhrase>().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let phrase = phrase.as_deref().or(status.canonical_reason()).unwrap_or_default().to_owned();
        let body = response.bytes().await;
        if !status.is_success() {
            return Err(Failure::refused(call, status.as_u16(), &phrase, &body.unwrap_or_default()));
        }
        let data = serde_json::from_slice(&body.map_err(no_answer)?).ok();
        data.and_then(|mut body: Value| body.get_mut("data").map(Value::take)).ok_or_else(|| {
            Error::new(format!("{} does not answer {call} as Proxmox would", endpoint.url))
                .hint("check the URL; the API is usually on port 8006")
                .into()
        })
    }
}

fn headers(pairs: impl IntoIterator<Item = (HeaderName, String)>) -> Result<HeaderMap> {
    let header = |(name, text): (HeaderName, String)| {
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| Error::usage("the credentials hold a character that HTTP cannot carry"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    pairs.into_iter().map(header).collect()
}

/// Repeats `call` while it fails for one of `causes`. What outlasts the patience is final.
async fn again(cx: &Cx, patience: Duration, causes: &[Cause], mut call: impl AsyncFnMut() -> Reply) -> Reply {
    let attempt = async || match call().await {
        Err(failure) if causes.contains(&failure.cause) => Err(failure.error.with_kind(ErrorKind::Transient)),
        reply => Ok(reply),
    };
    cx.retry(patience, attempt).await?
}
