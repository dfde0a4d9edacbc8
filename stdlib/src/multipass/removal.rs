//! Deletes a VM, once its mark shows that it is still the stack's.

use std::time::Duration;

use hl_engine::{Cx, Poll, Record, Removal, Result};

use super::client::{Multipass, Power};
use super::declared::VmRecord;
use super::guest::Visit;

const PATIENCE: Duration = Duration::from_secs(600);

impl Record for VmRecord {
    const KIND: &'static str = "multipass.vm";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        Multipass::connect(cx).await.map(drop)
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let (multipass, name, id) = (&Multipass::connect(cx).await?, &self.name, cx.mark()?.id);
        let kept = |reason: String| Ok(Poll::Ready(Some(Removal::Kept(reason))));
        let look = async || match multipass.find(cx, name).await?.map(|instance| instance.state) {
            None => Ok(Poll::Ready(Some(Removal::Gone))),
            Some(Power::Deleted) => {
                kept(format!("it is in Multipass's trash; `multipass delete --purge {name}` ends it"))
            }
            Some(Power::Stopped | Power::Suspended) => {
                multipass.start(cx, name).await?;
                Ok(Poll::Pending("it is starting, so that its mark can be read".to_owned()))
            }
            Some(Power::Running) => match (Visit { cx, multipass, name }).identify().await? {
                Poll::Ready((_, Some(found))) if found.mark.id == id && !found.adopted => Ok(Poll::Ready(None)),
                Poll::Ready(_) => kept("the VM of that name is no longer one that this stack made".to_owned()),
                Poll::Pending(why) => Ok(Poll::Pending(why)),
            },
            Some(power) => Ok(Poll::Pending(format!("Multipass gives its state as {power:?}"))),
        };
        if let Some(removal) = cx.wait(format!("the mark of {name}"), PATIENCE, look).await? {
            return Ok(removal);
        }
        self.access.iter().for_each(|access| access.reach().hang_up(cx));
        multipass.delete(cx, name).await.map(|()| Removal::Gone)
    }
}
