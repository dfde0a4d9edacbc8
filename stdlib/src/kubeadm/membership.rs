//! A node's place in its cluster.

use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Key, Poll, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::command::{self, Admin, Kubeadm};
use super::etcd::{self, Member};
use super::facts::{Facts, Stage};
use super::init::{self, ClusterRecord, Live};
use super::spec::{Node, Spec};
use crate::host::Reach;

const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
const DRAIN: Duration = Duration::from_secs(600);
/// The pods of a machine that is off never finish terminating.
const SKIP_DEAD_PODS: &str = "--skip-wait-for-delete-timeout=120";

pub struct Membership<'a> {
    pub spec: &'a Spec,
    pub node: &'a Node,
    /// `None` only in a plan that cannot reach the cluster, which then observes nothing inside it.
    pub live: Option<&'a Live>,
}

#[derive(Default)]
pub struct Standing {
    pub facts: Facts,
    same_ca: bool,
    /// The cluster has a Node of its name.
    registered: bool,
    labelled: bool,
    member: Option<Member>,
}

#[derive(Debug, PartialEq, Eq)]
enum Need {
    Nothing,
    /// It is in, but its note does not say so yet.
    Note,
    Join,
    /// What is left of an earlier attempt, or of an earlier machine, has to go first.
    Rejoin(&'static str),
}

impl Standing {
    fn need(&self, control_plane: bool) -> Result<Need> {
        let stage = self.facts.stage();
        let in_etcd = !control_plane || self.member.as_ref().is_some_and(Member::votes);
        let complete = self.registered && in_etcd && self.same_ca;
        Ok(match stage {
            None if self.registered || self.member.is_some() => Need::Rejoin("of an earlier machine"),
            None => Need::Join,
            Some(Stage::Joined) if complete => Need::Nothing,
            // The label is the last thing that a control plane's join does.
            Some(_) if complete && (self.labelled || !control_plane) => Need::Note,
            Some(Stage::Joining) => Need::Rejoin("cut short"),
            Some(_) if self.same_ca => Need::Rejoin("removed from the cluster"),
            Some(_) => {
                return Err(Error::new("it is a node of another cluster: its certificate authority is not this one's")
                    .hint("run `kubeadm reset` on it to give that cluster up"));
            }
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct MembershipRecord {
    cluster: Key,
    reach: Reach,
    hostname: String,
    control_plane: bool,
}

impl Membership<'_> {
    fn live(&self) -> Result<&Live> {
        self.live.ok_or_else(|| Error::unknowable("the cluster's state"))
    }

    /// The cluster forgets the node before the node forgets the cluster, so etcd is never left counting on it.
    async fn clear(&self, cx: &Cx, standing: &Standing) -> Result<()> {
        if let Some(member) = &standing.member {
            etcd::remove(self.live()?, self.node, member).await?;
        }
        if standing.facts.used {
            let runtime = standing.facts.note.as_ref().map_or(self.spec.runtime, |note| note.fixed.runtime);
            command::reset(cx, &self.node.host.reach, runtime).await?;
        }
        self.live()?.client.delete(&format!("/api/v1/nodes/{}", standing.facts.hostname)).await
    }

    async fn join(&self, cx: &Cx, kubeadm: &Kubeadm<'_>, sponsor: &(Node, Facts)) -> Result<()> {
        let live = self.live()?;
        let invitation = Kubeadm { node: &sponsor.0, hostname: &sponsor.1.hostname, ..*kubeadm }
            .invite(self.node.control_plane)
            .await?;
        let joined = kubeadm.join(&invitation).await;
        if let Err(error) = invitation.withdraw(&live.client).await {
            cx.log(format!("the invitation is left to lapse by itself: {error}"));
        }
        joined?;
        let look = async || {
            let done = self.observe(cx, None).await?.need(self.node.control_plane)? == Need::Nothing;
            Ok(if done { Poll::Ready(()) } else { Poll::Pending("it has no Node or no vote in etcd yet".to_owned()) })
        };
        cx.wait("the cluster to count it", self.spec.timeout, look).await
    }
}

impl Resource for Membership<'_> {
    type State = Standing;
    type Record = MembershipRecord;

    fn identity(&self) -> Identity {
        let Node { host, control_plane, .. } = self.node;
        let label = host.label(if *control_plane { "join as a control plane" } else { "join as a worker" });
        Identity::within::<MembershipRecord>(&self.spec.key, &host.key, label).needs([host.key.clone()])
    }

    async fn observe(&self, cx: &Cx, _: Option<&MembershipRecord>) -> Result<Standing> {
        let live = self.live()?;
        let facts = Facts::of(cx, &self.node.host.reach).await?;
        let object = live.client.get(&format!("/api/v1/nodes/{}", facts.hostname)).await?;
        let member =
            if self.node.control_plane { etcd::member(live, &facts.hostname, &self.node.address).await? } else { None };
        let labelled =
            object.as_ref().is_some_and(|node| node["metadata"]["labels"].get(CONTROL_PLANE_LABEL).is_some());
        Ok(Standing { same_ca: facts.ca == live.ca, registered: object.is_some(), labelled, member, facts })
    }

    fn diff(&self, standing: &Standing) -> Result<Diff> {
        Ok(match standing.need(self.node.control_plane)? {
            Need::Nothing => Diff::Same,
            Need::Note | Need::Join => Diff::Create,
            Need::Rejoin(was) => Diff::Update(vec![Change::new("membership", was, "joined")]),
        })
    }

    async fn apply(&self, cx: &Cx, standing: Standing) -> Result<Standing> {
        let kubeadm = Kubeadm { cx, spec: self.spec, node: self.node, hostname: &standing.facts.hostname };
        let need = standing.need(self.node.control_plane)?;
        self.live()?.members.about_to_change();
        if need == Need::Note {
            kubeadm.note_joined().await?;
            return Ok(standing);
        }
        let sponsor =
            self.live()?.serving.iter().find(|(other, _)| other.host.key != self.node.host.key).ok_or_else(|| {
                Error::new("the cluster no longer lists it, and it is the only control plane that is ready")
                    .hint("nothing was reset; `systemctl restart kubelet` on it registers it again")
            })?;
        if need != Need::Join {
            self.clear(cx, &standing).await?;
        }
        self.join(cx, &kubeadm, sponsor).await.map(|()| standing)
    }

    fn record(&self, standing: &Standing) -> MembershipRecord {
        MembershipRecord {
            cluster: self.spec.key.clone(),
            reach: self.node.host.reach.clone(),
            hostname: standing.facts.hostname.clone(),
            control_plane: self.node.control_plane,
        }
    }

    /// etcd admits one learner at a time.
    fn gate(&self, _: &Standing) -> Option<Gate> {
        self.node.control_plane.then(|| Gate::single(format!("a control plane's join of {}", self.spec.name)))
    }

    fn made_by_stack(&self, _: &Standing) -> bool {
        true
    }
}

impl Record for MembershipRecord {
    const KIND: &'static str = "kubeadm.node";

    /// A failed drain or member removal stops here, since the next thing to go is usually the machine.
    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Self { hostname, .. } = self;
        let control_planes = cx.recorded::<ClusterRecord>(&self.cluster)?.map(|cluster| cluster.control_planes);
        for reach in control_planes.unwrap_or_default().iter().filter(|reach| **reach != self.reach) {
            let Some(facts) = Facts::of(cx, reach).await.ok().filter(|facts| facts.serving) else { continue };
            let drain = format!("--timeout={}s", DRAIN.as_secs());
            let arguments =
                ["drain", hostname, "--ignore-daemonsets", "--delete-emptydir-data", &drain, SKIP_DEAD_PODS];
            let admin = Admin { cx, reach };
            if !admin.kubectl(&["get", "node", hostname, "--ignore-not-found"]).await?.is_empty() {
                admin.kubectl(&arguments).await.map_err(|error| error.context(format!("cannot drain {hostname}")))?;
            }
            if self.control_plane {
                etcd::remove_through(&admin, &facts.hostname, hostname).await?;
            }
            if let Err(error) = init::release(cx, &self.reach).await {
                cx.warn(format!("{hostname} is leaving the cluster, but could not be reset: {error}"));
            }
            return admin.kubectl(&["delete", "node", hostname, "--ignore-not-found"]).await.map(|_| Removal::Gone);
        }
        Err(Error::transient(format!("cannot take {hostname} out of the cluster: no other control plane answers")))
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Initialized, Joined, Joining};
    use super::*;

    fn standing(stage: Option<Stage>, registered: bool, labelled: bool, learner: Option<bool>) -> Standing {
        let facts = Facts::example(&Spec::example(1, 0), 0, stage);
        Standing { facts, same_ca: stage.is_some(), registered, labelled, member: learner.map(Member::example) }
    }

    #[test]
    fn tells_done_from_half_done_and_not_begun() {
        let (voter, learner) = (Some(false), Some(true));
        for (control_plane, standing, expected) in [
            (false, standing(None, false, false, None), Need::Join),
            (false, standing(Some(Joined), true, false, None), Need::Nothing),
            (false, standing(Some(Joining), true, false, None), Need::Note),
            (false, standing(Some(Joining), false, false, None), Need::Rejoin("cut short")),
            (false, standing(Some(Joined), false, false, None), Need::Rejoin("removed from the cluster")),
            (false, standing(None, true, false, None), Need::Rejoin("of an earlier machine")),
            (true, standing(Some(Initialized), true, true, voter), Need::Note),
            (true, standing(Some(Joined), true, false, voter), Need::Nothing),
            (true, standing(Some(Joining), true, true, learner), Need::Rejoin("cut short")),
            (true, standing(Some(Joining), true, false, voter), Need::Rejoin("cut short")),
            (true, standing(None, false, false, voter), Need::Rejoin("of an earlier machine")),
        ] {
            assert_eq!(standing.need(control_plane).unwrap(), expected);
        }
    }

    #[test]
    fn a_node_of_another_cluster_is_not_reset() {
        assert!(Standing { same_ca: false, ..standing(Some(Joined), true, false, None) }.need(false).is_err());
    }
}
