//! Makes a release's next revision.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use hl_engine::{Context as _, Cx, Error, Poll, Result, Span};
use jiff::Timestamp;
use serde_json::Value;

use super::archive;
use super::binary::Binary;
use super::command::Helm;
use super::lock::Lock;
use super::release::{Release, State};
use super::storage::{FINGERPRINT, MANAGER, REVISION, ReleaseId, Revision};
use crate::k8s::json::Fields as _;
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Address, Api, Goal, Mode, several};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const MOST_DIAGNOSED: usize = 3;

impl Release<'_> {
    pub(super) async fn install(&self, cx: &Cx, lock: &Lock, state: &State) -> Result<()> {
        let (api, latest) = (self.connection.api()?, state.latest.as_ref());
        let helm = Helm { binary: Binary::get(cx).await?, lock, site: &api.site, release: &self.id };
        if let Some(pending) = latest.filter(|latest| latest.is_pending()) {
            if !state.was_interrupted {
                outwait(cx, api, &self.id, pending, self.timeout).await?;
            }
            cx.note(format!("the {} was left {}, and is being recovered", self.id, pending.status));
            pending.mark_failed(api).await?;
            // The driver records that a revision is about to be made before this goes on.
            return Err(Error::transient("its unfinished revision has been marked as failed"));
        }

        let (chart, installed) = (&self.wanted.chart, latest.filter(|latest| !latest.is_uninstalled()));
        let archive = helm.fetch(cx, &chart.source, chart.version_after(installed), &self.transport).await?;
        // An upgrade would skip the hooks of an install that never got through. Only an upgrade removes objects that
        // the last attempt had and this one has not, though.
        let upgraded = installed.filter(|it| it.has_worked || !self.wanted.changes(it).is_empty());
        if upgraded.is_some() {
            self.apply_definitions(cx, api, &archive).await?;
        }

        let number = latest.map_or(0, |latest| latest.number) + 1;
        let own = [(REVISION, number.to_string()), (FINGERPRINT, chart.fingerprint.clone())];
        let labels = self.wanted.labels(latest).into_iter().chain(own);
        let mut arguments: Vec<OsString> = vec![archive.into()];
        arguments.extend(labels.map(|(name, value)| format!("--labels={name}={value}").into()));
        arguments.extend(self.wait.then(|| helm.wait_flag().into()));
        if helm.binary.major >= 4 && upgraded.is_none_or(|it| it.is_server_side) {
            arguments.push("--force-conflicts".into());
        }
        // Without the reset, an upgrade with no values keeps those of the last one.
        let (verb, flag) = if upgraded.is_some() { ("upgrade", "--reset-values") } else { ("install", "--replace") };
        arguments.push(flag.into());

        cx.progress(format!("running helm {verb}"));
        let result = tokio::select! {
            result = helm.change(cx, verb, &arguments, Some(&self.wanted.values), self.timeout) => result,
            never = self.report_progress(cx, api, number) => match never {},
        };
        let Err(mut error) = result else { return Ok(()) };
        let workloads = self.workloads(api, number).await.unwrap_or_default();
        for (address, why, live) in unready(api, &workloads).await.into_iter().take(MOST_DIAGNOSED) {
            error = api.diagnose(error.detail(address, why), &live).await;
        }
        Err(error)
    }

    /// Helm installs a chart's `crds/` once, and never upgrades them.
    async fn apply_definitions(&self, cx: &Cx, api: &Api, archive: &Path) -> Result<()> {
        let chart = tokio::fs::read(archive).await.context(format!("cannot read {}", archive.display()))?;
        let apply = async |definition: &Value| {
            let Some(address) = api.place(definition, "").await? else { return Ok(()) };
            cx.progress(format!("applying {address}"));
            let applied = api.client.apply(&address.path(), definition, MANAGER, Mode::Write).await?.into_text();
            applied.map_err(|error| error.context(format!("cannot apply the chart's {address}")))?;
            api.await_goal(cx, &address, &Goal::Ready, self.timeout).await.map(drop)
        };
        several(archive::definitions(&chart, &self.wanted.values)?.iter().map(apply)).await.map(drop)
    }

    /// Helm says nothing while it waits, so this looks for itself.
    async fn report_progress(&self, cx: &Cx, api: &Api, number: u32) -> Infallible {
        let mut workloads = None;
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            if workloads.is_none() {
                workloads = self.workloads(api, number).await;
            }
            if let Some((address, why, live)) = unready(api, workloads.as_deref().unwrap_or_default()).await.pop() {
                cx.progress(format!("waiting for {address}: {}", api.with_cause(why, &live).await));
            }
        }
    }

    /// What Helm may wait for in that revision, once it exists.
    async fn workloads(&self, api: &Api, number: u32) -> Option<Vec<Address>> {
        let revision = self.id.latest(api).await.ok()?.filter(|latest| latest.number == number)?;
        let may_wait =
            |it: &&Value| readiness::is_workload(it) || matches!(it.kind(), ("", "PersistentVolumeClaim" | "Service"));
        let mut addresses = Vec::new();
        for object in revision.hooks().iter().chain(&revision.objects()).filter(may_wait) {
            addresses.extend(api.place(object, &self.id.namespace).await.ok()?);
        }
        Some(addresses)
    }
}

/// Those that exist and are not ready, each with the reason.
async fn unready<'a>(api: &Api, addresses: &'a [Address]) -> Vec<(&'a Address, String, Value)> {
    let look = async |address: &'a Address| {
        Ok(api.client.get(&address.path()).await?.and_then(|live| match readiness::of(&live) {
            Readiness::Ready => None,
            Readiness::Pending(why) | Readiness::Failed(why) => Some((address, why, live)),
        }))
    };
    several(addresses.iter().map(look)).await.unwrap_or_default().into_iter().flatten().collect()
}

/// Waits until an operation that someone else began is older than `timeout`, and so must have been abandoned.
/// If it ends first, the error is transient, for the driver to look again.
async fn outwait(cx: &Cx, api: &Api, id: &ReleaseId, pending: &Revision, timeout: Duration) -> Result<()> {
    let age = pending.started.map_or(timeout, |it| Timestamp::now().duration_since(it).try_into().unwrap_or_default());
    let deadline = tokio::time::Instant::now() + timeout.saturating_sub(age);
    let look = async || {
        let left = deadline.saturating_duration_since(tokio::time::Instant::now());
        Ok(match id.latest(api).await? {
            Some(latest) if latest.number == pending.number && latest.is_pending() && !left.is_zero() => {
                let left = Span::seconds(left.as_secs());
                Poll::Pending(format!("it is {}, and counts as abandoned in {left}", latest.status))
            }
            latest => Poll::Ready(latest.is_some_and(|it| it.number == pending.number && it.is_pending())),
        })
    };
    match cx.wait("someone else's helm", timeout + BETWEEN_LOOKS * 5, look).await? {
        true => Ok(()),
        false => Err(Error::transient("someone else's helm has only just ended")),
    }
}
