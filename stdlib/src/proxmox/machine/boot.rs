//! How to get into a guest, the wait for its boot, and what to say when that fails.

use std::net::Ipv4Addr;

use hl_engine::{Cx, Error, ErrorKind, Poll, Result};

use super::address;
use super::options::Wait;
use super::resource::Machine;
use super::state::State;
use crate::guest;
use crate::host::{Reach, Route};
use crate::proxmox::api::{Cause, Failure};
use crate::proxmox::cluster::{Found, Kind};
use crate::ssh::{self, Extras, Login, Target};

impl Machine {
    /// Whether it runs on a seed that is no longer the declared one, so that the declaration says nothing of it yet.
    pub fn is_behind(&self, state: &State) -> bool {
        self.work(state).is_some_and(|work| work.reseeds && !work.stops && !work.starts)
    }

    fn configured(&self, state: &State) -> Option<Ipv4Addr> {
        self.it.declared.address().filter(|_| !self.is_behind(state))
    }

    /// The one that its agent reports, else the configured one.
    pub fn primary_ip(&self, state: &State) -> Option<Ipv4Addr> {
        state.reported.or(self.configured(state))
    }

    /// Where to connect.
    pub fn address(&self, state: &State) -> Option<Ipv4Addr> {
        self.configured(state).or(state.reported).or(state.history.address)
    }

    pub fn reach(&self, state: &State, address: &str) -> Reach {
        let (declared, options) = (&self.it.declared, &self.it.declared.options);
        let earlier = state.recorded.as_ref().and_then(|record| record.reach.clone());
        if let Some(Reach { route: Route::Ssh(target), sudo, .. }) = earlier.filter(|_| self.is_behind(state)) {
            return Reach::new(Route::Ssh(Target { address: address.to_owned(), ..target }), sudo);
        }
        let is_adopted = self.work(state).is_some_and(|work| work.stamp.adopted);
        let seed = declared.cloud_config.as_ref().filter(|_| !is_adopted);
        let host_key =
            seed.filter(|given| !given.entries().contains_key("ssh_keys")).map(|_| self.it.keys.host.public.clone());
        let mut target = Target::of_stack(address, declared.user(), host_key);
        target.port = options.ssh_port.map_or(ssh::DEFAULT_PORT, u16::from);
        target.login = match &options.key {
            Some(key) => Login::File(key.clone()),
            None if seed.is_some() || (declared.kind == Kind::Container && !is_adopted) => Login::Stack,
            None => Login::Personal,
        };
        if target.host_key.is_none() && !is_adopted {
            // Its key is pinned on first use, and not by address: an earlier machine may have had that.
            let key_alias = Some(format!("{}-{}", declared.name, state.history.born));
            target.extras = Some(Box::new(Extras { key_alias, ..Extras::default() }));
        }
        Reach::new(Route::Ssh(target), declared.user() != "root")
    }

    pub fn known_reach(&self, state: &State) -> Option<Reach> {
        self.address(state).map(|address| self.reach(state, &address.to_string()))
    }

    async fn ask(&self, cx: &Cx, state: &State, found: &Found) -> Result<Option<Ipv4Addr>, Failure> {
        address::reported(cx, &self.api, found, &[self.it.declared.address(), state.history.address]).await
    }

    /// Notes what a running guest reports, and whether a boot that nobody waited for has ended.
    pub(super) async fn glance(&self, cx: &Cx, state: &mut State) {
        let Some(found) = state.found.as_ref().filter(|found| found.running && self.it.claim(found).is_ok()) else {
            return;
        };
        state.reported = self.ask(cx, state, found).await.ok().flatten();
        if state.reported.is_some() {
            state.history.awaited = state.history.awaited.max(Wait::Address);
        }
        if let Some(reach) = self.known_reach(state).filter(|_| self.it.declared.wait() == Wait::Ssh)
            && state.history.awaited < Wait::Ssh
            && reach.knock(cx).await.is_ok()
            && guest::is_provisioned(cx, &reach, &self.it.declared.name, None).await.unwrap_or(false)
        {
            (state.history.awaited, state.history.provisioned) = (Wait::Ssh, true);
        }
    }

    pub(super) async fn await_boot(&self, cx: &Cx, state: &mut State, found: &Found) -> Result<()> {
        let (declared, wait) = (&self.it.declared, self.it.declared.wait());
        if wait == Wait::Address || (wait == Wait::Ssh && self.configured(state).is_none()) {
            state.reported = Some(self.await_address(cx, state, found).await?);
        }
        if let Some(reach) = self.known_reach(state).filter(|_| wait == Wait::Ssh) {
            if let Err(error) = self.await_login(cx, state, &reach).await {
                return Err(self.with_agent_state(cx, state, found, error).await);
            }
            state.history.provisioned = true;
            match self.ask(cx, state, found).await {
                Ok(reported) => state.reported = reported,
                Err(silence) if found.config.properties("agent").main("enabled") == Some("1") => {
                    cx.warn(format!("{} is up, but its guest agent tells nothing: {}", declared.name, silence.error));
                }
                Err(_) => {}
            }
        }
        state.history.awaited = wait;
        Ok(())
    }

    async fn await_address(&self, cx: &Cx, state: &State, found: &Found) -> Result<Ipv4Addr> {
        let (name, id) = (&self.it.declared.name, found.place.id);
        let look = async || match self.ask(cx, state, found).await {
            Ok(Some(address)) => Ok(Poll::Ready(address)),
            Ok(None) => Ok(Poll::Pending("it reports no IPv4 address on its first interface".to_owned())),
            Err(Failure { cause: Cause::Forbidden | Cause::Unauthorized, error }) => Err(error),
            Err(Failure { error, .. }) if error.to_string().contains("No QEMU guest agent configured") => Err(error),
            Err(Failure { error, .. }) => Ok(Poll::Pending(error.to_string())),
        };
        let error = match cx.wait(format!("the address of {name}"), self.api.timeout, look).await {
            Err(error) if error.kind() != ErrorKind::Stopped => error,
            result => return result,
        };
        let error = match self.known_reach(state) {
            Some(reach) => guest::boot_report(cx, &reach, error).await,
            None => error.detail("SSH", "not tried, as it has no static address"),
        };
        Err(error.hint(match found.place.kind {
            Kind::Container => "check its bridge and VLAN, and that DHCP answers there".to_owned(),
            Kind::Vm => format!(
                "the agent is installed at the first boot, for which the VM needs an address, DNS and its package mirror; \
                 `qm terminal {id}` on {} shows its console",
                found.place.node
            ),
        }))
    }

    async fn await_login(&self, cx: &Cx, state: &State, reach: &Reach) -> Result<()> {
        let name = &self.it.declared.name;
        // Until cloud-init has set the keys, even a wrong host key or a refused login will pass.
        let knock = async || match reach.knock(cx).await {
            Err(error) if error.kind() != ErrorKind::Stopped => Ok(Poll::Pending(error.to_string())),
            result => result.map(Poll::Ready),
        };
        let unreachable =
            "check its address, bridge and VLAN; if this machine has no route to it, set `wait: \"address\"`";
        cx.wait(format!("SSH on {name}"), self.api.timeout, knock).await.map_err(|error| error.hint(unreachable))?;
        cx.progress("waiting for cloud-init");
        let is_settled = state.history.provisioned || self.work(state).is_some_and(|work| work.stamp.adopted);
        match guest::is_provisioned(cx, reach, name, Some(self.api.timeout)).await {
            // Only the first boot does work that the playbook relies on.
            Err(error) if is_settled && !error.is_transient() => cx.warn(format!("{name}: {error}")),
            result => drop(
                result
                    .map_err(|error| error.hint(format!("mend the cause, then make it anew with --replace {name}")))?,
            ),
        }
        Ok(())
    }

    async fn with_agent_state(&self, cx: &Cx, state: &State, found: &Found, error: Error) -> Error {
        let told = match self.ask(cx, state, found).await {
            Ok(Some(address)) => format!("it reports {address}"),
            Ok(None) => "it reports no IPv4 address on the first interface".to_owned(),
            Err(failure) => failure.error.to_string(),
        };
        error.on(&self.it.declared.name).detail("the guest agent", told)
    }
}
