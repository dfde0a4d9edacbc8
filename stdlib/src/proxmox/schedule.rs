//! A backup job, which Proxmox runs by itself.

use std::collections::BTreeSet;

use hl_engine::{Change, Cx, Data, Diff, Error, Identity, Key, Label, Mark, Record, Removal, Resource, Result, known};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, Endpoint};
use super::backup::{Mode, Retention};
use super::config::{Config, items, text};
use super::mark::Stamp;
use super::names::{ConfigId, Name, PoolName, Vmid, unless_empty};

const JOBS: &str = "/cluster/backup";
/// A job has exactly one of these.
const SELECTORS: [&str; 3] = ["vmid", "pool", "all"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// When, in Proxmox's form of systemd's calendar events: "02:30", "sun 01:00".
    schedule: String,
    /// Where the archives go.
    storage: Name,
    /// The guests to save, or their ids.
    #[serde(default)]
    guests: Vec<Data>,
    /// Saves the guests of this pool instead.
    #[serde(default, deserialize_with = "unless_empty")]
    pool: Option<PoolName>,
    /// Saves every guest instead.
    #[serde(default)]
    all: bool,
    /// Default "snapshot", which keeps them running.
    mode: Option<Mode>,
    /// How many archives of each guest to keep. Default: as the storage says.
    retain: Option<Retention>,
    /// Default true.
    enabled: Option<bool>,
    /// Takes over a job of this name that the stack did not make. Such a job is never deleted.
    #[serde(default)]
    adopt: bool,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
}

impl Options {
    /// The job's declared options, each with the value that it has when it is not set.
    fn settings(&self) -> Result<Vec<(&'static str, String, &'static str)>> {
        let mut guests = BTreeSet::new();
        for id in self.guests.iter().map(|guest| text(guest.0.get("id").unwrap_or(&guest.0))) {
            if known(&id) {
                id.parse::<Vmid>().map_err(|why| Error::usage(format!("wrong `guests`: {why}")))?;
            }
            guests.insert(id);
        }
        let selector = match (guests.is_empty(), &self.pool, self.all) {
            (false, None, false) => ("vmid", Vec::from_iter(guests).join(","), ""),
            (true, Some(pool), false) => ("pool", pool.to_string(), ""),
            (true, None, true) => ("all", "1".to_owned(), "0"),
            _ => return Err(Error::usage("give exactly one of `guests`, `pool` and `all`")),
        };
        let usual = [
            ("schedule", self.schedule.trim().to_owned(), ""),
            ("storage", self.storage.to_string(), ""),
            ("enabled", text(&self.enabled.unwrap_or(true).into()), "1"),
            selector,
        ];
        let mode = self.mode.map(|mode| ("mode", text(&json!(mode)), "snapshot"));
        let retain = self.retain.as_ref().map(|retain| ("prune-backups", retain.rules(), ""));
        Ok(usual.into_iter().chain(mode).chain(retain).collect())
    }

    fn diff(&self, mark: &Mark, name: &str, job: Option<&Config>) -> Result<Diff> {
        let (settings, Some(job)) = (self.settings()?, job) else { return Ok(Diff::Create) };
        let found = Stamp::read(job.text("comment"), None).map(|stamp| stamp.mark);
        let adoption = match mark.claim(format!("the backup job {name}"), found.as_ref()) {
            Err(_) if self.adopt => Some(Change::named("adopted")),
            claimed => claimed.map(|()| None)?,
        };
        let change = |(key, wanted, default): (&str, String, &str)| {
            let has = job.get(key).unwrap_or(default);
            let is_list = matches!(key, "vmid" | "prune-backups");
            let has =
                if is_list { Vec::from_iter(items(has).collect::<BTreeSet<_>>()).join(",") } else { has.to_owned() };
            Change::between(key, has, Some(wanted))
        };
        Ok(Diff::of(settings.into_iter().map(change).chain([adoption])))
    }
}

pub struct Schedule {
    pub api: Api,
    pub mark: Mark,
    pub name: ConfigId,
    pub options: Options,
}

#[derive(Serialize, Deserialize)]
pub struct ScheduleRecord {
    endpoint: Endpoint,
    name: ConfigId,
}

async fn find(cx: &Cx, api: &Api, name: &str) -> Result<Option<Config>> {
    Ok(api.list(cx, JOBS, Value::Null).await?.iter().find(|job| job["id"] == name).map(Config::from))
}

fn stamp_of(job: &Config, mark: &Mark, name: &str) -> Option<Stamp> {
    Stamp::read(job.text("comment"), None).filter(|stamp| stamp.is(mark, name))
}

impl Resource for Schedule {
    type State = Option<Config>;
    type Record = ScheduleRecord;

    fn identity(&self) -> Identity {
        let label = Label::new(format!("backup schedule {}", self.name));
        Identity::new(Key::new(ScheduleRecord::KIND, &self.name), label).keep(self.options.keep)
    }

    async fn observe(&self, cx: &Cx, _: Option<&ScheduleRecord>) -> Result<Option<Config>> {
        find(cx, &self.api, &self.name).await
    }

    fn diff(&self, job: &Option<Config>) -> Result<Diff> {
        self.options.diff(&self.mark, &self.name, job.as_ref())
    }

    async fn apply(&self, cx: &Cx, job: Option<Config>) -> Result<Option<Config>> {
        let mut params: Value = self.options.settings()?.into_iter().map(|(key, value, _)| (key, value)).collect();
        let adopted = job.is_some() && !self.made_by_stack(&job);
        params["comment"] = Stamp { adopted, ..Stamp::new(&self.mark, &self.name, None) }.below("").into();
        if let Some(job) = job {
            let stale: Vec<&str> =
                SELECTORS.into_iter().filter(|key| job.get(key).is_some() && params[key].is_null()).collect();
            params["delete"] = (!stale.is_empty()).then(|| stale.join(",")).into();
            self.api.put(cx, &format!("{JOBS}/{}", self.name), params.clone()).await?;
        } else {
            (params["id"], params["compress"], params["notes-template"]) =
                (json!(self.name), "zstd".into(), "{{guestname}}".into());
            self.api.post(cx, JOBS, params.clone()).await?;
        }
        Ok(Some(Config::from(&params)))
    }

    fn record(&self, _: &Option<Config>) -> ScheduleRecord {
        ScheduleRecord { endpoint: self.api.endpoint().clone(), name: self.name.clone() }
    }

    fn made_by_stack(&self, job: &Option<Config>) -> bool {
        job.as_ref().and_then(|job| stamp_of(job, &self.mark, &self.name)).is_some_and(|stamp| !stamp.adopted)
    }
}

impl Record for ScheduleRecord {
    const KIND: &'static str = "proxmox.schedule";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let api = Api::open(cx, &self.endpoint)?;
        let Some(job) = find(cx, &api, &self.name).await? else { return Ok(Removal::Gone) };
        if stamp_of(&job, &cx.mark()?, &self.name).is_none_or(|stamp| stamp.adopted) {
            return Ok(Removal::Kept("its comment has lost the stack's mark".to_owned()));
        }
        api.delete(cx, &format!("{JOBS}/{}", self.name), Value::Null).await?;
        Ok(Removal::Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_compared_as_the_server_gives_it_back() {
        let mark = Mark { stack: "s".to_owned(), id: "1".to_owned() };
        let declared = json!({
            "schedule": "02:30", "storage": "nas", "guests": [{ "id": 101 }, 100], "mode": "snapshot",
            "retain": { "last": 2, "daily": 7 },
        });
        let diff = |key: &str, value: Value| {
            let mut job = json!({
                "schedule": "02:30", "storage": "nas", "vmid": "101,100", "prune-backups": { "keep-last": "2", "keep-daily": 7 },
                "comment": Stamp::new(&mark, "nightly", None).below(""),
            });
            job[key] = value;
            serde_json::from_value::<Options>(declared.clone()).unwrap().diff(
                &mark,
                "nightly",
                Some(&Config::from(&job)),
            )
        };
        assert_eq!(diff("mailto", json!("me")).unwrap(), Diff::Same);
        assert_eq!(diff("enabled", json!(0)).unwrap(), Diff::Update(vec![Change::new("enabled", 0, 1)]));
        assert_eq!(diff("vmid", json!(100)).unwrap(), Diff::Update(vec![Change::new("vmid", "100", "100,101")]));
        assert!(diff("comment", json!("mine")).unwrap_err().to_string().contains("did not make it"));
    }
}
