//! The cluster's id and name in the setting `rancher-cluster`, beside whatever else that holds.

use hl_engine::{Change, Cx, Diff, Error, Identity, Key, Mark, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::SETTING;
use crate::k8s::json::Fields as _;
use crate::k8s::{Connection, Site, mark};

const NAME: &str = "rancher-cluster";
const KEYS: [&str; 2] = ["clusterId", "clusterName"];
const EARLIER: &str = "hl/earlier-value";

pub fn key(connection: &Connection) -> Key {
    connection.key.child(UpstreamRecord::KIND, NAME)
}

pub struct Upstream<'a> {
    pub connection: &'a Connection,
    /// One for each of [`KEYS`].
    pub values: [&'a str; 2],
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct UpstreamRecord {
    site: Site,
}

fn parse(value: &str) -> Result<Map<String, Value>> {
    let parsed = if value.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(value) };
    parsed.map_err(|_| Error::new(format!("the setting `{NAME}` is not a JSON object")))
}

/// `value` with the keys as `earlier` had them. If nothing else has changed, that is the very text of `earlier`.
fn undone(value: &str, earlier: &str) -> Result<String> {
    let (mut now, then) = (parse(value)?, parse(earlier)?);
    for key in KEYS {
        match then.get(key) {
            Some(was) => now.insert(key.to_owned(), was.clone()),
            None => now.shift_remove(key),
        };
    }
    Ok(if now == then { earlier.to_owned() } else { Value::from(now).to_string() })
}

fn patch(live: &Value, value: &str, earlier: Option<&str>) -> Value {
    let version = live.text("/metadata/resourceVersion");
    json!({ "metadata": { "resourceVersion": version, "annotations": { EARLIER: earlier } }, "value": value })
}

impl Resource for Upstream<'_> {
    /// Harvester has had the setting since 1.6.
    type State = (Site, Option<Value>);
    type Record = UpstreamRecord;

    fn identity(&self) -> Identity {
        self.connection.identity::<UpstreamRecord>(NAME, format!("setting {NAME}"))
    }

    async fn observe(&self, _: &Cx, _: Option<&UpstreamRecord>) -> Result<Self::State> {
        let api = self.connection.api()?;
        Ok((api.site.clone(), api.client.get(&SETTING.named(NAME).path()).await?))
    }

    fn diff(&self, (_, live): &Self::State) -> Result<Diff> {
        let Some(live) = live else { return Ok(Diff::Same) };
        let found = Value::from(parse(live.text("/value"))?);
        let change = |(key, value)| Change::between(key, found[key].as_str().unwrap_or("(none)"), Some(value));
        Ok(Diff::of(KEYS.into_iter().zip(self.values).map(change)))
    }

    async fn apply(&self, _: &Cx, (site, live): Self::State) -> Result<Self::State> {
        let live = live.unwrap_or_default();
        let mut value = parse(live.text("/value"))?;
        value.extend(KEYS.into_iter().zip(self.values).map(|(key, value)| (key.to_owned(), value.into())));
        let earlier = live.annotation(EARLIER).unwrap_or(live.text("/value"));
        let mut patch = patch(&live, &Value::from(value).to_string(), Some(earlier));
        mark::put_on(&mut patch, &self.mark);
        Ok((site, Some(self.connection.api()?.client.merge(&SETTING.named(NAME).path(), &patch).await?)))
    }

    fn record(&self, (site, _): &Self::State) -> UpstreamRecord {
        UpstreamRecord { site: site.clone() }
    }

    /// The keys are the stack's, though the setting is not.
    fn made_by_stack(&self, state: &Self::State) -> bool {
        state.1.as_ref().is_some_and(|live| mark::is_on(live, &self.mark))
            || self.diff(state).is_ok_and(|diff| diff != Diff::Same)
    }
}

impl Record for UpstreamRecord {
    const KIND: &'static str = "harvester.upstream";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        self.site.revisit(cx).await.map(drop)
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Some(api) = self.site.revisit(cx).await? else { return Ok(Removal::Kept(Site::REPLACED.to_owned())) };
        let path = SETTING.named(NAME).path();
        let live = api.client.get(&path).await?.unwrap_or_default();
        if mark::is_on(&live, &cx.mark()?) {
            let mut patch =
                patch(&live, &undone(live.text("/value"), live.annotation(EARLIER).unwrap_or_default())?, None);
            mark::take_off(&mut patch);
            api.client.merge(&path, &patch).await?;
        }
        Ok(Removal::Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_keys_are_undone() {
        for (value, earlier, expected) in [
            (r#"{"clusterId":"c","clusterName":"n"}"#, "", ""),
            (r#"{"a":true,"clusterId":"c","clusterName":"n"}"#, r#"{ "a": true }"#, r#"{ "a": true }"#),
            (r#"{"a":false,"clusterId":"c","clusterName":"n"}"#, r#"{ "a": true }"#, r#"{"a":false}"#),
            (r#"{"clusterId":"c","clusterName":"n","b":1}"#, r#"{"clusterId":"old"}"#, r#"{"clusterId":"old","b":1}"#),
        ] {
            assert_eq!(undone(value, earlier).unwrap(), expected);
        }
    }
}
