//! What cloud-init says of a machine's boot.

use std::time::Duration;

use hl_engine::{Cx, Error, Result};

use crate::host::{Job, Reach};

const STATUS: &str = "cloud-init status --long";
const LOG: &str = "tail -n 15 /var/log/cloud-init-output.log";

/// Whether cloud-init has finished, after waiting for it if there is any `patience`. Its failure is an error.
pub async fn is_provisioned(cx: &Cx, reach: &Reach, name: &str, patience: Option<Duration>) -> Result<bool> {
    let script = format!("{STATUS} {}", if patience.is_some() { "--wait" } else { "" });
    let output = reach.run(cx, &Job::shell(script).timeout(patience.unwrap_or(Duration::from_secs(60)))).await?;
    let status = output.text().trim_start_matches(['.', '\n']).to_owned();
    match output.code {
        0 | 2 | 127 if patience.is_none() => Ok(!status.contains("status: running") && !status.contains("status: not")),
        0 | 127 => Ok(true),
        2 => {
            cx.warn(format!("cloud-init at {name} finished with warnings:\n{}", status.trim_end()));
            Ok(true)
        }
        _ => {
            let log = reach.run(cx, &Job::shell(LOG)).await?;
            Err(Error::new("cloud-init failed").detail("status", status).detail("its log", log.text()))
        }
    }
}

/// Adds cloud-init's status and log to `error` if the machine lets `hl` in, and otherwise why it does not.
pub async fn boot_report(cx: &Cx, reach: &Reach, error: Error) -> Error {
    let ask = async |script| reach.run(cx, &Job::shell(format!("{script} 2>&1"))).await.map(|output| output.text());
    let report = async {
        reach.knock(cx).await?;
        Ok::<_, Error>((ask(STATUS).await?, ask(LOG).await?))
    };
    match report.await {
        Ok((status, log)) => error.detail("cloud-init", status).detail("its log", log),
        Err(why) => error.detail("SSH", why),
    }
}
