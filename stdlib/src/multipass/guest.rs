//! The inside of a running VM: whose it is, where it answers, and whether it has finished booting.

use std::fmt::{self, Display};
use std::time::Duration;

use hl_engine::{Cx, ErrorKind, Mark, Poll, Result};
use serde::{Deserialize, Serialize};

use super::client::{Instance, Multipass};
use super::name::VmName;
use crate::host::{Reach, Route};
use crate::{guest, ssh};

pub const MARK_PATH: &str = "/etc/hl-stack.json";
const USER: &str = "ubuntu";

/// Whether the mark may be still to come is asked first, so that no mark written in between is missed.
const IDENTIFY: &str = "\
    [ -e /var/lib/cloud/instance/boot-finished ] || [ ! -d /var/lib/cloud ] && echo booted || echo booting; \
    cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub && { cat $1 2>/dev/null || true; }";
const ADOPT: &str =
    "mkdir -p -m 700 ~/.ssh && printf '\\n%s\\n' \"$1\" >>~/.ssh/authorized_keys && echo \"$2\" | sudo -n tee $3";

/// Multipass has no tags, so the mark is a file in the guest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuestMark {
    #[serde(flatten)]
    pub mark: Mark,
    pub adopted: bool,
}

impl Display for GuestMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// How to log in to a VM that is the stack's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub address: String,
    /// It proves that this is the same machine, whatever its address.
    pub host_key: String,
    pub adopted: bool,
}

impl Access {
    pub fn reach(&self) -> Reach {
        Reach::new(Route::Ssh(ssh::Target::of_stack(&self.address, USER, Some(self.host_key.clone()))), true)
    }

    /// Whether cloud-init has finished, after waiting for it if there is any `patience`. Its failure is an error.
    pub async fn is_provisioned(&self, cx: &Cx, patience: Option<Duration>) -> Result<bool> {
        guest::is_provisioned(cx, &self.reach(), &self.address, patience).await
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guest {
    Ours(Access),
    /// Someone else's, with their mark if it has one.
    Foreign(Option<Mark>),
}

pub struct Visit<'a> {
    pub cx: &'a Cx,
    pub multipass: &'a Multipass,
    pub name: &'a VmName,
}

impl Visit<'_> {
    /// One look at a running instance. `known` is how it was last reached.
    pub async fn look(&self, instance: &Instance, known: Option<&Access>) -> Result<Poll<Guest>> {
        let listed: Vec<String> = instance.addresses().map(|address| address.to_string()).collect();
        if let Some(known) = known.filter(|known| listed.contains(&known.address))
            && known.reach().knock(self.cx).await.is_ok()
        {
            return Ok(Poll::Ready(Guest::Ours(known.clone())));
        }
        let (host_key, adopted) = match self.identify().await? {
            Poll::Ready((host_key, Some(found))) if found.mark.id == self.cx.mark()?.id => (host_key, found.adopted),
            Poll::Ready((_, found)) => return Ok(Poll::Ready(Guest::Foreign(found.map(|found| found.mark)))),
            Poll::Pending(why) => return Ok(Poll::Pending(why)),
        };
        // The host key picks the right address out of stale ones and those of container networks.
        let mut failures = Vec::new();
        for address in listed {
            let access = Access { address, host_key: host_key.clone(), adopted };
            match access.reach().knock(self.cx).await {
                Ok(()) => return Ok(Poll::Ready(Guest::Ours(access))),
                Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
                Err(error) => failures.push(error.to_string()),
            }
        }
        Ok(Poll::Pending(if failures.is_empty() {
            "Multipass lists no address for it".to_owned()
        } else {
            failures.join("; ")
        }))
    }

    /// Its host key and its mark, by way of Multipass, which needs neither an address nor the stack's key.
    pub async fn identify(&self) -> Result<Poll<(String, Option<GuestMark>)>> {
        let answer = self.multipass.exec(self.cx, self.name, IDENTIFY, &[MARK_PATH]).await?;
        let mut lines = answer.lines().map(str::trim);
        let (booted, host_key) = (lines.next() == Some("booted"), lines.next().unwrap_or_default().to_owned());
        Ok(match lines.next().and_then(|line| serde_json::from_str(line).ok()) {
            None if !booted => Poll::Pending("it is still booting".to_owned()),
            mark => Poll::Ready((host_key, mark)),
        })
    }

    /// Lets the stack in, and marks the VM as one that it did not make.
    pub async fn adopt(&self) -> Result<()> {
        let mark = GuestMark { mark: self.cx.mark()?, adopted: true }.to_string();
        self.multipass
            .exec(self.cx, self.name, ADOPT, &[&ssh::stack_public_key(self.cx)?, &mark, MARK_PATH])
            .await
            .map(drop)
    }
}
