//! The cluster's etcd, through the `etcdctl` in its own pods.

use std::sync::atomic::{AtomicBool, Ordering};

use hl_engine::{Error, ErrorKind, Result};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::command::Admin;
use super::init::Live;
use super::spec::Node;

const ETCDCTL: [&str; 5] = [
    "etcdctl",
    "--endpoints=https://127.0.0.1:2379",
    "--cacert=/etc/kubernetes/pki/etcd/ca.crt",
    "--cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt",
    "--key=/etc/kubernetes/pki/etcd/healthcheck-client.key",
];

const LIST: [&str; 3] = ["member", "list", "--write-out=json"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(rename = "ID")]
    id: u64,
    /// Empty until it has started once.
    name: String,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    is_learner: bool,
}

impl Member {
    pub fn votes(&self) -> bool {
        !self.is_learner && !self.name.is_empty()
    }

    #[cfg(test)]
    pub fn example(is_learner: bool) -> Self {
        Self { name: "node".to_owned(), is_learner, ..Self::default() }
    }
}

/// One listing serves every control plane, until the run begins to change the members.
#[derive(Default)]
pub struct Members {
    listing: OnceCell<String>,
    is_changing: AtomicBool,
}

impl Members {
    pub fn about_to_change(&self) {
        self.is_changing.store(true, Ordering::Relaxed);
    }
}

/// The member of this name or at this address. One that never started has no name.
pub async fn member(live: &Live, hostname: &str, address: &str) -> Result<Option<Member>> {
    let list = || etcdctl(live, None, &LIST);
    if live.members.is_changing.load(Ordering::Relaxed) {
        return find(&list().await?, hostname, address);
    }
    find(live.members.listing.get_or_try_init(list).await?, hostname, address)
}

/// etcd itself refuses a removal that would cost it its quorum.
pub async fn remove(live: &Live, node: &Node, member: &Member) -> Result<()> {
    etcdctl(live, Some(node), &["member", "remove", &format!("{:x}", member.id)]).await.map(drop)
}

/// The same from the ledger alone, through the etcd pod of the control plane called `peer`.
pub async fn remove_through(admin: &Admin<'_>, peer: &str, hostname: &str) -> Result<()> {
    let pod = format!("etcd-{peer}");
    let etcdctl = async |arguments: &[&str]| {
        let said = admin.kubectl(&[&["-n", "kube-system", "exec", &pod, "--"], &ETCDCTL[..], arguments].concat()).await;
        // For a few seconds after a change of members, etcd calls itself unhealthy.
        said.map_err(|error| error.with_kind(ErrorKind::Transient).context("cannot remove its etcd member"))
    };
    match find(&etcdctl(&LIST).await?, hostname, "")? {
        Some(member) => etcdctl(&["member", "remove", &format!("{:x}", member.id)]).await.map(drop),
        None => Ok(()),
    }
}

fn find(listing: &str, hostname: &str, address: &str) -> Result<Option<Member>> {
    #[derive(Deserialize)]
    struct Listing {
        members: Vec<Member>,
    }

    let Listing { members } = serde_json::from_str(listing)
        .map_err(|_| Error::new("cannot make out etcd's members").detail("stdout", listing))?;
    let url = format!("https://{address}:2380");
    match members
        .into_iter()
        .filter(|member| member.name == hostname || member.peer_urls.contains(&url))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => Ok(None),
        [member] if member.name.is_empty() || member.name == hostname => Ok(Some(member.clone())),
        others => {
            let other =
                others.iter().map(|member| member.name.as_str()).find(|name| *name != hostname).unwrap_or(hostname);
            Err(Error::new(format!("etcd has a member, `{other}`, at this node's address {address}"))
                .hint("if that machine is gone for good, remove its member with `etcdctl member remove`"))
        }
    }
}

/// Asks each control plane in turn. A failure is transient: a new etcd pod takes a moment to show in the API.
async fn etcdctl(live: &Live, except: Option<&Node>, arguments: &[&str]) -> Result<String> {
    let mut failure = Error::new("no other control plane is ready");
    for (_, facts) in
        live.serving.iter().filter(|(node, _)| except.is_none_or(|except| except.host.key != node.host.key))
    {
        match live
            .client
            .exec("kube-system", &format!("etcd-{}", facts.hostname), &[&ETCDCTL, arguments].concat())
            .await
        {
            Ok(stdout) => return Ok(stdout),
            Err(error) => failure = error.with_kind(ErrorKind::Transient),
        }
    }
    Err(failure.context(format!("etcdctl {} failed", arguments[..2].join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = r#"{"members": [
        {"ID": 18446744073709551615, "name": "a", "peerURLs": ["https://192.0.2.1:2380"]},
        {"ID": 2, "peerURLs": ["https://192.0.2.2:2380"], "isLearner": true}]}"#;

    #[test]
    fn a_member_is_found_by_name_or_by_address() {
        let rebuilt = find(LISTING, "a", "192.0.2.9").unwrap().unwrap();
        assert_eq!((rebuilt.id, rebuilt.votes()), (u64::MAX, true));
        assert!(!find(LISTING, "b", "192.0.2.2").unwrap().unwrap().votes());
        assert!(find(LISTING, "c", "192.0.2.3").unwrap().is_none());
    }

    #[test]
    fn another_nodes_member_is_never_taken_for_this_ones() {
        assert!(find(LISTING, "c", "192.0.2.1").unwrap_err().to_string().contains("`a`"));
    }
}
