//! `service`, `unit` and `timer`.

use std::collections::BTreeMap;

use hl_engine::{Cx, Error, Handle, Library, Result, Span};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::commands::Command;
use super::{Applied, KeepOptions, Watched, Word};
use crate::host::accounts::Name;
use crate::host::service::ServiceRecord;
use crate::host::settings::{SettingRecord, Unit, UnitName};
use crate::host::{Attributes, File, Host, Mode, Service, Watch, quote};

pub fn declare(library: &mut Library) {
    library.resource::<SettingRecord<Unit>>();
    library.resource::<ServiceRecord>();
    library
        .function("Host.service(name, options?)", service)
        .doc(
            "A systemd unit, enabled and running. It restarts when a file that it watches is not as it was at the last \
             start, even if the run that wrote the file was killed.",
        )
        .example(r#"localhost(#{ sudo: true }).service("haproxy", #{ watch: ["/etc/haproxy/haproxy.cfg"] });"#);
    library
        .function("Host.unit(name, text, options?)", unit)
        .doc(
            "A file in /etc/systemd/system, a unit or a drop-in, that systemd has read. It starts nothing: give it to \
             `service` to watch. `destroy` stops a unit before it removes the file.",
        )
        .example(
            r#"let host = localhost(#{ sudo: true });
let limits = host.unit("haproxy.service.d/limits.conf", "[Service]\nLimitNOFILE=65536\n");
host.service("haproxy", #{ watch: limits });"#,
        );
    library
        .function("Host.timer(name, options)", timer)
        .doc("A command that systemd runs on a schedule, as NAME.timer and NAME.service. A missed time is made up at boot.")
        .example(r#"localhost(#{ sudo: true }).timer("trim", #{ command: ["fstrim", "--all"], schedule: "Sun 03:00" });"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ServiceOptions {
    /// Paths on this host, or results of other resources. A result without a path counts only in the run that changed it.
    watch: Option<Watched>,
    /// Reloads rather than restarts, if the unit can.
    reload: bool,
    /// Default true.
    running: Option<bool>,
    /// Whether it starts at boot. Default: the same as `running`.
    enabled: Option<bool>,
    /// Leaves it running when the stack is destroyed.
    keep: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TimerOptions {
    /// Text for `sh`, or an array of words. It starts in `/`, and its output goes to the journal.
    command: Command,
    /// As systemd's OnCalendar, in the host's time zone: "daily", "03:30", "Mon..Fri 08:00" or "*:0/15".
    schedule: String,
    /// Who runs it. Default root.
    user: Option<Name>,
    /// Environment variables. Only that user can read them, or the command.
    #[serde(default)]
    env: BTreeMap<String, Word>,
    /// Starts it up to this much later, so that many hosts do not start at once.
    jitter: Option<Span>,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
}

async fn service(cx: Cx, Handle(host): Handle<Host>, name: String, options: Option<ServiceOptions>) -> Result<Applied> {
    // To systemctl, a pattern means every unit that matches.
    if name.is_empty() || name.contains(['*', '?', '[', '/', ' ']) {
        return Err(Error::usage(format!("`{name}` is not the name of a unit")));
    }
    let ServiceOptions { watch, reload, running, enabled, keep } = options.unwrap_or_default();
    let watch = watch.map(|watch| watch.on(&cx, &host)).transpose()?.unwrap_or_default();
    let running = running.unwrap_or(true);
    let service = Service { host, name, running, enabled: enabled.unwrap_or(running), watch, reload, keep };
    Ok(Applied::new(&service.host, None, cx.converge(&service).await?.changed))
}

async fn unit(
    cx: Cx,
    Handle(host): Handle<Host>,
    name: UnitName,
    text: String,
    options: Option<KeepOptions>,
) -> Result<Applied> {
    Applied::of_setting(&cx, Unit::setting(&host, name, text), options.unwrap_or_default().keep).await
}

async fn timer(cx: Cx, Handle(host): Handle<Host>, name: String, options: TimerOptions) -> Result<Applied> {
    let TimerOptions { command, schedule, user, env, jitter, keep } = options;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(Error::usage(format!("`{name}` cannot name a timer: use letters, digits, `_` and `-`")));
    }
    if schedule.trim().is_empty() || schedule.contains(|c: char| c.is_control() || c == '%') {
        return Err(Error::usage(format!("`{schedule}` is not a schedule, such as \"daily\" or \"Sun 03:00\"")));
    }
    let user = user.map_or_else(|| "root".to_owned(), |user| user.to_string());
    // A file of its own, as systemd has its own rules for quoting, and shows a unit's settings to every user.
    let mut script = File::new(&host, format!("/etc/hl/timers/{name}.sh"), command.with(&env)?.text() + "\n");
    script.attributes = Attributes { mode: Some(Mode(0o600)), owner: Some(user.clone()), group: None };
    (script.validate, script.keep) = (Some("sh -n %s".to_owned()), keep);

    let jitter = jitter.map_or(0, |jitter| jitter.0.as_secs());
    let variables =
        json!({ "name": name, "user": user, "script": script.path, "schedule": schedule, "jitter": jitter });
    let unit = |kind: &str| -> Result<_> {
        let text = cx.template(&format!("host/job.{kind}.j2"), &variables)?;
        let mut unit = Unit::setting(&host, format!("{name}.{kind}").parse().map_err(Error::usage)?, text);
        // A package's unit of that name would be silently replaced.
        let vendors = format!("/usr/lib/systemd/system/{name}.{kind}");
        let is_free = format!("[ ! -e {vendors} ] || hl_fail 'a package has {vendors}; choose another name'");
        unit.file.validate = Some(format!("{is_free}\nsystemd-analyze calendar -- {}", quote::word(&schedule)));
        Ok(unit)
    };
    let mut changed = Applied::of_setting(&cx, unit("service")?, keep).await?.changed;
    changed |= cx.converge(&script).await?.changed;
    let timer = Applied::of_setting(&cx, unit("timer")?, keep).await?;
    let watch = Watch { paths: timer.path.into_iter().collect(), changed: timer.changed };
    changed |= cx.converge(&Service { keep, ..Service::new(&host, &format!("{name}.timer"), watch) }).await?.changed;
    Ok(Applied::new(&host, Some(script.path), changed || timer.changed))
}
