//! A setting of Rancher's or of Harvester's. Both have a `value`, and a `default` for when that is empty.

use hl_engine::{Change, Cx, Diff, Error, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::k8s::json::Fields as _;
use crate::k8s::{Client, Connection, Known};

pub const OF_RANCHER: Known = Known("management.cattle.io/v3", "Setting", "settings");
const STAYS: &str = "hl does not undo a setting";

pub struct Setting<'a> {
    pub connection: &'a Connection,
    pub kind: Known,
    pub name: &'a str,
    /// What is not text is written as JSON.
    pub value: Value,
}

#[derive(Serialize, Deserialize)]
pub struct SettingRecord {}

pub fn effective(setting: &Value) -> &str {
    Some(setting.text("/value")).filter(|value| !value.is_empty()).unwrap_or(setting.text("/default"))
}

/// One that is missing is an error: the API would create it, and nothing would read it.
pub async fn read(client: &Client, kind: Known, name: &str) -> Result<Value> {
    if let Some(found) = client.get(&kind.named(name).path()).await? {
        return Ok(found);
    }
    let (all, noun) = (client.list(&kind.collection(None)).await?, kind.1.to_lowercase());
    let error = Error::new(format!("there is no {noun} `{name}`")).suggest(name, all.iter().map(Value::name));
    Err(if all.is_empty() { error.hint(format!("{} serves no {noun} of {}", client.server(), kind.0)) } else { error })
}

impl Setting<'_> {
    fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned)
    }
}

impl Resource for Setting<'_> {
    type State = Value;
    type Record = SettingRecord;

    fn identity(&self) -> Identity {
        self.connection.identity::<SettingRecord>(self.name, format!("setting {}", self.name)).stays(STAYS)
    }

    async fn observe(&self, _: &Cx, _: Option<&SettingRecord>) -> Result<Value> {
        read(&self.connection.api()?.client, self.kind, self.name).await
    }

    fn diff(&self, live: &Value) -> Result<Diff> {
        let (found, wanted) = (effective(live), self.text());
        let is_same_json = serde_json::from_str::<Value>(found).is_ok_and(|found| found == self.value);
        if found == wanted || is_same_json || live.text("/value") == wanted {
            return Ok(Diff::Same);
        }
        if live["source"] == "env" {
            return Err(Error::new(format!("the setting `{}` comes from Rancher's environment", self.name))
                .hint("change it in the values of Rancher's chart"));
        }
        // Harvester keeps the keys of its backup target and of its certificate in settings that are JSON.
        let may_hold_secrets = found.starts_with('{') || wanted.starts_with('{');
        Ok(Diff::Update(vec![if may_hold_secrets {
            Change::named("value")
        } else {
            Change::new("value", found, wanted)
        }]))
    }

    async fn apply(&self, _: &Cx, _: Value) -> Result<Value> {
        let path = self.kind.named(self.name).path();
        self.connection.api()?.client.merge(&path, &json!({ "value": self.text() })).await
    }

    fn record(&self, _: &Value) -> SettingRecord {
        SettingRecord {}
    }
}

impl Record for SettingRecord {
    const KIND: &'static str = "rancher.setting";

    async fn remove(&self, _: &Cx) -> Result<Removal> {
        Ok(Removal::Kept(STAYS.to_owned()))
    }
}
