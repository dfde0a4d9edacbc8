//! Deletes a VM, once its mark shows that it is still the stack's.

use std::time::{Duration, Instant};

use hl_engine::{Cx, Poll, Record, Removal, Result};

use super::client::{Multipass, Power};
use super::declared::VmRecord;
use super::guest::Visit;

const PATIENCE: Duration = Duration::from_secs(600);
/// For how many seconds after it began a launch may still bear a VM.
const PREPARING: i64 = 900;
/// How much of that is waited out.
const APPEARING: Duration = Duration::from_secs(30);

impl Record for VmRecord {
    const KIND: &'static str = "multipass.vm";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        Multipass::connect(cx).await.map(drop)
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let (multipass, name) = (&Multipass::connect(cx).await?, &self.name);
        let (began, mut woken) = (Instant::now(), false);
        let look = async || self.look(cx, multipass, began, &mut woken).await;
        match cx.wait(format!("the mark of {name}"), PATIENCE, look).await? {
            Finding::Ours => {
                self.access.iter().for_each(|access| access.reach().hang_up(cx));
                multipass.delete(cx, name).await.map(|()| Removal::Gone)
            }
            Finding::Absent => Ok(Removal::Gone),
            Finding::Stays(reason) => {
                if woken {
                    multipass.stop(cx, name).await?;
                }
                Ok(Removal::Kept(reason))
            }
        }
    }
}

enum Finding {
    Ours,
    Absent,
    Stays(String),
}

impl VmRecord {
    async fn look(&self, cx: &Cx, multipass: &Multipass, began: Instant, woken: &mut bool) -> Result<Poll<Finding>> {
        let name = &self.name;
        let stays = |reason: &str| Poll::Ready(Finding::Stays(reason.to_owned()));
        // While its image is being prepared, the VM of a killed run is in no listing.
        let may_appear =
            self.launching_since.is_some_and(|since| jiff::Timestamp::now().as_second() - since < PREPARING);
        Ok(match multipass.find(cx, name).await?.map(|instance| instance.state) {
            None if may_appear && began.elapsed() < APPEARING => {
                Poll::Pending("its launch may be under way".to_owned())
            }
            None if may_appear => stays("Multipass may still be fetching its image; destroy again in a few minutes"),
            None => Poll::Ready(Finding::Absent),
            Some(Power::Deleted) => stays(&format!("it is in the trash; `multipass delete --purge {name}` ends it")),
            Some(Power::Stopped | Power::Suspended) => {
                multipass.start(cx, name).await?;
                *woken = true;
                Poll::Pending("it is starting, so that its mark can be read".to_owned())
            }
            Some(Power::Running) => match (Visit { cx, multipass, name }).identify().await? {
                Poll::Ready((_, Some(found))) if found.mark.id == cx.mark()?.id && !found.adopted => {
                    Poll::Ready(Finding::Ours)
                }
                Poll::Ready(_) => stays("the VM of that name is no longer one that this stack made"),
                Poll::Pending(why) => Poll::Pending(why),
            },
            Some(Power::Unknown) => stays(&format!("its state is Unknown; `multipass stop --force {name}` ends that")),
            Some(power) => Poll::Pending(format!("Multipass gives its state as {power:?}")),
        })
    }
}
