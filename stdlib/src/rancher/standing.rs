//! Whether a cluster is active, and why not.

use std::time::Duration;

use hl_engine::{Cx, Error, Poll, Result, Span};
use tokio::time::Instant;

use super::client::Client;
use super::server::Rancher;
use super::ticket::Reception;
use crate::k8s::Known;
use crate::k8s::json::Fields as _;
use crate::k8s::readiness::{self, condition, explain};

pub const CLUSTER: Known = Known("management.cattle.io/v3", "Cluster", "clusters");

#[derive(Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    /// How long a cluster has to stay active once it has become so. A new one may drop out again.
    steady: Duration,
}

impl Patience {
    pub fn new(timeout: Option<Span>, steady: Option<Span>) -> Self {
        // Rancher looks at an agent's connection every 15 s.
        Self { timeout: timeout.unwrap_or(Span::seconds(900)).0, steady: steady.unwrap_or(Span::seconds(15)).0 }
    }
}

pub async fn look(client: &Client, id: &str) -> Result<Poll<()>> {
    let Some(cluster) = client.local().get(&CLUSTER.named(id).path()).await? else {
        return Err(Error::new(format!("Rancher no longer has the cluster {id}")));
    };
    let holds = |name| readiness::of_condition(&cluster, name) == readiness::Readiness::Ready;
    if holds("Ready") && holds("Connected") {
        return client.proxy(id).get("/version").await.map(|_| Poll::Ready(()));
    }
    let conditions = ["Ready", "Waiting", "Connected"].into_iter().filter_map(|name| condition(&cluster, name));
    let mut telling = conditions.filter(|it| it["status"] != "True" && !it.text("/message").is_empty());
    Ok(Poll::Pending(telling.next().map_or_else(|| "it is pending".to_owned(), explain)))
}

impl Rancher {
    /// `is_new` says that this run has registered it. `diagnose` adds what the cluster itself has to say.
    pub async fn await_active(
        &self,
        cx: &Cx,
        (name, id): (&str, &str),
        is_new: bool,
        patience: Patience,
        diagnose: impl AsyncFnOnce(Error) -> Error,
    ) -> Result<()> {
        let wait = async |cx: &Cx| {
            let client = self.client(cx)?;
            let (mut is_trusted, mut active_since) = (!is_new, None);
            let watch = async || {
                let (was_trusted, since) = (std::mem::take(&mut is_trusted), active_since.take());
                Ok(match look(&client, id).await? {
                    Poll::Ready(()) if !was_trusted => {
                        let since = *active_since.insert(since.unwrap_or_else(Instant::now));
                        match since.elapsed() < patience.steady {
                            true => Poll::Pending("it is active, and has to stay so".to_owned()),
                            false => Poll::Ready(()),
                        }
                    }
                    other => other,
                })
            };
            let Err(error) = cx.wait(format!("{name} to be active"), patience.timeout, watch).await else {
                return Ok(());
            };
            let settings = Reception::read(&client).await.map(|it| it.describe()).unwrap_or_default();
            Err(diagnose(error).await.detail("Rancher", settings))
        };
        cx.settle(self.label(format!("wait for {name}")), wait).await.map(drop)
    }
}
