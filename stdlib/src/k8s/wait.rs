//! Waits for kinds to be served, and for objects to be ready or gone.

use std::time::Duration;

use hl_engine::{Cx, Error, Poll, Result};
use serde_json::Value;

use super::address::Reference;
use super::discovery::Kind;
use super::json::Fields as _;
use super::readiness::{self, Readiness};
use super::{Address, Api};

const NOT_SERVED: &str = "the cluster does not serve it";
const DEFINE_IT: &str = "check its spelling, and that its CustomResourceDefinition is installed first";

pub enum Goal {
    Ready,
    /// The condition of this name is true.
    Condition(String),
}

impl Api {
    /// Gives the object as it was when it reached the goal. A failure says what is wrong with its pods.
    pub async fn await_goal(&self, cx: &Cx, address: &Address, goal: &Goal, timeout: Duration) -> Result<Value> {
        let mut last = None;
        let look = async || {
            last = self.client.get(&address.path()).await?;
            let Some(live) = &last else { return Ok(Poll::Pending("it does not exist".to_owned())) };
            let readiness = match goal {
                Goal::Ready => readiness::of(live),
                Goal::Condition(name) => readiness::of_condition(live, name),
            };
            match readiness {
                Readiness::Ready => Ok(Poll::Ready(live.clone())),
                Readiness::Pending(why) => Ok(Poll::Pending(self.with_cause(why, live).await)),
                Readiness::Failed(why) => Err(Error::new(format!("{address} has failed: {why}"))),
            }
        };
        match (cx.wait(address, timeout, look).await, last) {
            (Err(error), Some(live)) => Err(self.diagnose(error, &live).await),
            (result, _) => result,
        }
    }

    /// Waits until `doomed` is gone, even if a controller puts another in its place.
    pub async fn await_gone(&self, cx: &Cx, address: &Address, doomed: &Value, timeout: Duration) -> Result<()> {
        let look = async || {
            let live = self.client.get(&address.path()).await?;
            let live = live.filter(|live| live.at("/metadata/uid") == doomed.at("/metadata/uid"));
            Ok(live.map_or(Poll::Ready(()), |live| Poll::Pending(what_holds(&live))))
        };
        cx.wait(format!("{address} to go"), timeout, look).await
    }

    pub(super) async fn await_kind(&self, cx: &Cx, api_version: &str, name: &str, timeout: Duration) -> Result<Kind> {
        let look = async || Ok(served(self.discovery.exact(api_version, name).await?));
        let error = match cx.wait(format!("the kind {name} of {api_version}"), timeout, look).await {
            Ok(kind) => return Ok(kind),
            Err(error) => error,
        };
        let survey = self.discovery.survey().await.unwrap_or_default();
        Err(match survey.served.iter().find(|served| served.kind.name == name) {
            Some(other) => error.hint(format!("the cluster has it in `apiVersion: {}`", other.kind.api_version)),
            None => error.suggest(name, survey.names()).hint(DEFINE_IT),
        })
    }

    pub(super) async fn await_address(&self, cx: &Cx, target: &Reference, timeout: Duration) -> Result<Address> {
        let look = async || Ok(served(self.locate(target).await?));
        match cx.wait(format!("the kind `{}`", target.kind), timeout.min(super::apply::FOR_A_KIND), look).await {
            Ok(address) => Ok(address),
            Err(error) => {
                let survey = self.discovery.survey().await.unwrap_or_default();
                Err(error.suggest(&target.kind, survey.names()).hint(DEFINE_IT))
            }
        }
    }
}

fn served<T>(found: Option<T>) -> Poll<T> {
    found.map_or_else(|| Poll::Pending(NOT_SERVED.to_owned()), Poll::Ready)
}

pub(super) fn what_holds(live: &Value) -> String {
    let finalizers: Vec<&str> = live.items("/metadata/finalizers").iter().filter_map(Value::as_str).collect();
    // A namespace says in its conditions what is left in it.
    let remaining = live.items("/status/conditions").iter().find(|it| it["status"] == "True");
    match remaining.filter(|_| live.kind() == super::manifest::NAMESPACE) {
        Some(condition) => readiness::explain(condition),
        None if finalizers.is_empty() => "it is still being deleted".to_owned(),
        None => format!("it is held by the finalizer {}", finalizers.join(", ")),
    }
}
