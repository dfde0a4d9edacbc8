//! A systemd unit that is running or not, and that follows the files that it watches.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::job::Fields;
use super::{Host, Job, Reach, Watch};

const PATIENCE: Duration = Duration::from_secs(600);

pub struct Service {
    pub host: Host,
    pub name: String,
    pub running: bool,
    pub enabled: bool,
    pub watch: Watch,
    pub reload: bool,
    pub keep: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ServiceState {
    machine: String,
    installed: bool,
    running: bool,
    /// `None` for a unit that is not enabled or disabled as such, like a static one.
    enabled: Option<bool>,
    stamp: Option<String>,
    /// A watched file was written after the unit started. It stands in where no stamp is recorded.
    files_are_newer: bool,
    recorded: bool,
    started_with: Option<String>,
    owed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ServiceRecord {
    reach: Reach,
    name: String,
    started_with: Option<String>,
    /// A restart was called for and has not succeeded, which no file may show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    owed: bool,
}

impl Service {
    /// Enabled and running.
    pub fn new(host: &Host, name: &str, watch: Watch) -> Self {
        Self {
            host: host.clone(),
            name: name.to_owned(),
            running: true,
            enabled: true,
            watch,
            reload: false,
            keep: false,
        }
    }

    fn is_stale(&self, state: &ServiceState) -> bool {
        let files_changed = match (&state.stamp, &state.started_with) {
            (Some(now), Some(then)) => now != then,
            _ => state.files_are_newer,
        };
        self.running && state.running && (state.owed || files_changed)
    }

    /// What systemctl has to do, and the change that calls for it.
    fn steps(&self, state: &ServiceState) -> Vec<(&'static str, Change)> {
        let word = |running| if running { "running" } else { "stopped" };
        let enabled = state.enabled.or((!state.installed).then_some(false));
        let (verb, how) = if self.reload { ("reload-or-restart", "reload") } else { ("restart", "restart") };
        [
            (enabled.and_then(|enabled| Change::between("enabled", enabled, Some(self.enabled))))
                .map(|change| (if self.enabled { "enable" } else { "disable" }, change)),
            Change::between("state", word(state.running), Some(word(self.running)))
                .map(|change| (if self.running { "start" } else { "stop" }, change)),
            self.is_stale(state).then(|| (verb, Change::named(how))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

async fn status(cx: &Cx, reach: &Reach, name: &str, paths: &[String]) -> Result<ServiceState> {
    let arguments = std::iter::once(name).chain(paths.iter().map(String::as_str));
    let output = reach.probe(cx, &Job::script(include_str!("scripts/service-status.sh"), arguments)).await?;
    Ok(parse(&output.or_fail(format!("cannot look at the service {name}"))?.text()))
}

fn parse(text: &str) -> ServiceState {
    let fields = Fields::of(text);
    let field = |name| fields.get(name);
    ServiceState {
        machine: field("Machine").to_owned(),
        installed: field("LoadState") != "not-found",
        running: matches!(field("ActiveState"), "active" | "reloading"),
        enabled: match field("UnitFileState") {
            "enabled" => Some(true),
            "disabled" | "enabled-runtime" | "linked" => Some(false),
            _ => None,
        },
        stamp: Some(Watch::stamp(field("Stamp"))).filter(|stamp| !stamp.is_empty()),
        files_are_newer: !field("Newer").is_empty(),
        ..ServiceState::default()
    }
}

async fn systemctl(cx: &Cx, reach: &Reach, name: &str, verbs: &[&str]) -> Result<()> {
    let shown: Vec<String> = verbs.iter().map(|verb| format!("systemctl {verb} {name}")).collect();
    let job = Job::script(include_str!("scripts/service-change.sh"), [name].iter().chain(verbs));
    let output = reach.run(cx, &job.shown_as(shown.join("; ")).timeout(PATIENCE).logged()).await?;
    output.or_fail(format!("cannot {} {name}", verbs.join(" and "))).map(drop)
}

impl Resource for Service {
    type State = ServiceState;
    type Record = ServiceRecord;

    fn identity(&self) -> Identity {
        let unit = self.name.trim_end_matches(".service");
        self.host.identity::<ServiceRecord>(unit, format!("service {unit}")).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&ServiceRecord>) -> Result<ServiceState> {
        let mut state = status(cx, &self.host.reach, &self.name, &self.watch.paths).await?;
        state.recorded = recorded.is_some();
        state.started_with = recorded.and_then(|record| record.started_with.clone());
        state.owed = self.running && state.running && (self.watch.changed || recorded.is_some_and(|it| it.owed));
        if state.running && !self.is_stale(&state) {
            state.started_with = state.stamp.clone().or(state.started_with);
        }
        Ok(state)
    }

    /// A service is the stack's own, and so stops when the stack goes, only if it was neither running nor enabled.
    fn diff(&self, state: &ServiceState) -> Result<Diff> {
        let idle = !state.recorded && !state.running && state.enabled != Some(true);
        Ok(match Diff::of(self.steps(state).into_iter().map(|(_, change)| Some(change))) {
            Diff::Update(_) if idle => Diff::Create,
            diff => diff,
        })
    }

    async fn apply(&self, cx: &Cx, state: ServiceState) -> Result<ServiceState> {
        let verbs: Vec<&str> = self.steps(&state).into_iter().map(|(verb, _)| verb).collect();
        systemctl(cx, &self.host.reach, &self.name, &verbs).await?;
        Ok(ServiceState { started_with: state.stamp.clone(), owed: false, ..state })
    }

    fn record(&self, state: &ServiceState) -> ServiceRecord {
        ServiceRecord {
            reach: self.host.reach.clone(),
            name: self.name.clone(),
            started_with: state.started_with.clone(),
            owed: state.owed,
        }
    }

    fn fingerprint(&self, state: &ServiceState) -> Option<String> {
        Some(format!("{} serves {}", state.machine, self.name.trim_end_matches(".service")))
    }
}

impl Record for ServiceRecord {
    const KIND: &'static str = "host.service";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let state = status(cx, &self.reach, &self.name, &[]).await?;
        let verbs = [state.running.then_some("stop"), (state.enabled == Some(true)).then_some("disable")];
        systemctl(cx, &self.reach, &self.name, &verbs.into_iter().flatten().collect::<Vec<_>>()).await?;
        Ok(Removal::Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_does_only_what_the_state_calls_for() {
        let up = "LoadState=loaded\nActiveState=active\nUnitFileState=enabled\nStamp=now  -\nNewer=";
        for (status, started_with, expected) in [
            (up, Some("now"), &[][..]),
            (up, Some("before"), &["restart"]),
            (up, None, &[]),
            (&format!("{up}yes"), None, &["restart"]),
            (&format!("{up}yes"), Some("now"), &[]),
            ("LoadState=loaded\nActiveState=failed\nUnitFileState=static\nStamp=now", Some("before"), &["start"]),
            ("LoadState=not-found\nActiveState=inactive\nUnitFileState=", None, &["enable", "start"]),
        ] {
            let state = ServiceState { started_with: started_with.map(str::to_owned), ..parse(status) };
            let steps = Service::new(&Host::example("a"), "s", Watch::file("/f", false)).steps(&state);
            assert_eq!(steps.iter().map(|(verb, _)| *verb).collect::<Vec<_>>(), expected, "{status}");
        }
    }
}
