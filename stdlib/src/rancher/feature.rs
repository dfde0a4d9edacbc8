//! A feature flag. What it was before is kept on the flag itself, so that any stack can put it back.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Identity, Mark, Poll, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::client::Client;
use super::server::Rancher;
use super::setting;
use super::sharing::Sharing;
use crate::k8s::json::{Fields as _, set};
use crate::k8s::{Gateway, Known, mark};

const FEATURE: Known = Known("management.cattle.io/v3", "Feature", "features");
const EARLIER: &str = "hl/earlier-value";
/// Turning the first on has Rancher give the second an explicit value.
const COUPLED: (&str, &str) = ("harvester-baremetal-container-workload", "harvester");
/// On the first, it says that the second had none before.
const PINS: &str = "hl/pins";
/// Rancher goes on answering for some seconds after the write that makes it restart.
const BEFORE_RESTART: Duration = Duration::from_secs(10);
const TO_RESTART: Duration = Duration::from_secs(300);
const ANSWERS_IN_A_ROW: u8 = 3;

pub struct Feature<'a> {
    pub rancher: &'a Rancher,
    pub name: &'a str,
    pub enabled: bool,
    pub sharing: Sharing,
    pub keep: bool,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct FeatureRecord {
    gateway: Gateway,
    name: String,
    sharing: Sharing,
}

fn effective(flag: &Value) -> bool {
    ["/status/lockedValue", "/spec/value", "/status/default"].iter().find_map(|it| flag.at(it).as_bool()) == Some(true)
}

fn compare(flag: &Value, enabled: bool) -> Result<Diff> {
    let word = |enabled| if enabled { "on" } else { "off" };
    if effective(flag) != enabled && flag.has("/status/lockedValue") {
        return Err(Error::new(format!("the feature `{}` is locked {}", flag.name(), word(!enabled)))
            .hint("Rancher locks a flag while something depends on its value"));
    }
    Ok(Diff::of([Change::between("value", word(effective(flag)), Some(word(enabled)))]))
}

/// Writes the flag, and waits out the restart that follows if it is not dynamic.
async fn write(cx: &Cx, client: &Client, flag: &Value, mut patch: Value) -> Result<Value> {
    let (local, path) = (client.local(), FEATURE.named(flag.name()).path());
    set(&mut patch, &["metadata", "resourceVersion"], flag.text("/metadata/resourceVersion"));
    let written = local.merge(&path, &patch).await;
    // A write whose answer was lost may have taken effect.
    let may_have_changed = written.as_ref().map_or_else(Error::is_transient, |it| effective(it) != effective(flag));
    if flag.at("/status/dynamic") == true || !may_have_changed {
        return written;
    }
    let (since, mut answers) = (Instant::now(), 0);
    let look = async || {
        let so_far = std::mem::take(&mut answers);
        local.get(&path).await?;
        answers = if since.elapsed() < BEFORE_RESTART { 0 } else { so_far + 1 };
        Ok(if answers < ANSWERS_IN_A_ROW { Poll::Pending("it may still go down".to_owned()) } else { Poll::Ready(()) })
    };
    cx.wait("Rancher to restart", TO_RESTART, look).await?;
    written
}

impl Resource for Feature<'_> {
    type State = Value;
    type Record = FeatureRecord;

    fn identity(&self) -> Identity {
        self.rancher.identity::<FeatureRecord>(self.name, format!("feature {}", self.name)).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, _: Option<&FeatureRecord>) -> Result<Value> {
        setting::read(&self.rancher.client(cx)?.local(), FEATURE, self.name).await
    }

    fn diff(&self, flag: &Value) -> Result<Diff> {
        compare(flag, self.enabled)
    }

    async fn apply(&self, cx: &Cx, flag: Value) -> Result<Value> {
        let earlier = flag.annotation(EARLIER).map_or_else(|| flag.at("/spec/value").to_string(), str::to_owned);
        let mut patch =
            json!({ "metadata": { "annotations": { EARLIER: earlier } }, "spec": { "value": self.enabled } });
        mark::put_on(&mut patch, &self.mark);
        let client = self.rancher.client(cx)?;
        if self.name == COUPLED.0 && !setting::read(&client.local(), FEATURE, COUPLED.1).await?.has("/spec/value") {
            patch["metadata"]["annotations"][PINS] = COUPLED.1.into();
        }
        let written = write(cx, &client, &flag, patch).await?;
        if self.name == "harvester" && self.enabled {
            cx.warn("two of Rancher's controllers for Harvester only start with Rancher, so restart it when you can");
        }
        Ok(written)
    }

    fn record(&self, _: &Value) -> FeatureRecord {
        let (gateway, sharing) = (self.rancher.gateway.clone(), self.sharing.clone());
        FeatureRecord { gateway, name: self.name.to_owned(), sharing }
    }

    /// The change is the stack's, though the flag is not.
    fn made_by_stack(&self, flag: &Value) -> bool {
        effective(flag) != self.enabled || self.sharing.owns(flag, &self.mark)
    }
}

impl Record for FeatureRecord {
    const KIND: &'static str = "rancher.feature";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let client = Client::open(cx, &self.gateway)?;
        let flag = client.local().get(&FEATURE.named(&self.name).path()).await?.unwrap_or_default();
        let Some(earlier) = flag.annotation(EARLIER) else { return Ok(Removal::Gone) };
        if let Some(removal) = self.sharing.objection(cx, &client, &flag).await? {
            return Ok(removal);
        }
        write(cx, &client, &flag, json!({ "spec": { "value": earlier.parse::<bool>().ok() } })).await?;
        if let Some(pinned) = flag.annotation(PINS) {
            let other = setting::read(&client.local(), FEATURE, pinned).await?;
            if other.at("/spec/value") == other.at("/status/default") {
                write(cx, &client, &other, json!({ "spec": { "value": null } })).await?;
            }
        }
        let mut patch = json!({ "metadata": { "annotations": { EARLIER: null, PINS: null } } });
        mark::take_off(&mut patch);
        client.local().merge(&FEATURE.named(&self.name).path(), &patch).await.map(|_| Removal::Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_outranks_the_value_which_outranks_the_default() {
        let turn_on = Some(Diff::Update(vec![Change::new("value", "off", "on")]));
        for (locked, value, default, expected) in [
            (None, None, true, Some(Diff::Same)),
            (None, None, false, turn_on.clone()),
            (None, Some(false), true, turn_on),
            (Some(true), Some(false), false, Some(Diff::Same)),
            (Some(false), Some(true), true, None),
        ] {
            let flag = json!({ "spec": { "value": value }, "status": { "lockedValue": locked, "default": default } });
            assert_eq!(compare(&flag, true).ok(), expected, "{flag}");
        }
    }
}
