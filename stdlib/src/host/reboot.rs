//! Restarts a host and waits for it to return.

use std::time::Duration;

use hl_engine::{Cx, Error, ErrorKind, Poll, Result};

use super::{Host, Job};

/// Prints what tells this boot from every other, and whether systemd is still busy with it.
const LOOK: &str = r#"cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime || exit
[ ! -d /run/systemd/system ] || systemctl is-system-running || :"#;
const REBOOT: &str = "PATH=$PATH:/usr/sbin:/sbin; reboot";
/// A connection to a host that has gone down says nothing, so it is not waited on for long.
const ANSWER: Duration = Duration::from_secs(20);

struct Boot {
    id: String,
    state: String,
}

async fn boot(cx: &Cx, host: &Host) -> Result<Boot> {
    let output = host.reach.probe(cx, &Job::shell(LOOK).shown_as("").timeout(ANSWER)).await?;
    let text = output.or_fail("cannot tell when the host started")?.text();
    let (id, state) = text.split_once('\n').unwrap_or((&text, ""));
    Ok(Boot { id: id.to_owned(), state: state.trim().to_owned() })
}

pub async fn reboot(cx: &Cx, host: &Host, timeout: Duration) -> Result<()> {
    let before = cx.retry(timeout, async || boot(cx, host).await).await?;
    // A killed run may have asked already.
    if before.state != "stopping" {
        match host.reach.run(cx, &Job::shell(REBOOT).shown_as("reboot").timeout(ANSWER * 3)).await {
            // The shutdown may end the command, or the connection, before either can answer.
            Ok(output) if output.code > 128 => {}
            Err(error) if error.is_transient() => {}
            result => drop(result?.or_fail("cannot reboot")?),
        }
    }
    let look = async || {
        host.reach.hang_up(cx);
        let now = async { host.reach.knock(cx).await.map(|()| boot(cx, host))?.await };
        Ok(match now.await {
            Ok(now) if now.id == before.id => Poll::Pending("it has not gone down yet".to_owned()),
            Ok(now) if matches!(now.state.as_str(), "running" | "degraded" | "") => Poll::Ready(()),
            Ok(now) => Poll::Pending(format!("systemd is {}", now.state)),
            // On its way down or up, a host also refuses logins.
            Err(error) if error.kind() == ErrorKind::Failed => return Err(error.with_kind(ErrorKind::Transient)),
            Err(error) => return Err(error),
        })
    };
    let back = cx.wait("the host to return", timeout, look).await;
    back.map_err(|error: Error| error.hint("look at its console; if it is only slow, raise `timeout`"))
}
