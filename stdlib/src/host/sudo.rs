//! Gives `sudo` its password, and only if it asks: a line that it did not read would reach the shell.

use std::time::Duration;

use hl_engine::{Error, Result};
use tokio::io::AsyncWriteExt as _;
use tokio::time::timeout;

use super::{Process, Report, quote, shell};

const PROMPT: &str = "hl-sudo-asks";
const ADMITTED: &str = "hl-sudo-admits";
const PATIENCE: Duration = Duration::from_secs(60);
/// Of what a login prints first, enough to explain a failure.
const KEPT: usize = 4096;

/// Starts a [`shell::READER`] as root.
pub fn command(has_password: bool) -> String {
    if !has_password {
        return format!("exec sudo -n {}", shell::READER);
    }
    // Spelled in two parts, so that a login that echoes its command gives neither sign.
    let [prompt, admitted] = [PROMPT, ADMITTED].map(|sign| sign.replacen('-', "\"\"-", 1));
    format!("exec sudo -S -p {prompt} sh -c {}", quote::word(&format!("printf {admitted}; exec {}", shell::READER)))
}

/// Sees a process that was started with [`command`] through to its shell.
pub async fn answer(process: &mut Process, password: &str) -> Result<()> {
    if password.contains(['\n', '\r']) {
        return Err(Error::usage("the password for sudo has a line break in it"));
    }
    let (mut stdout, mut stderr, mut answered, mut exited) = (String::new(), String::new(), false, false);
    let exchange = async {
        while let Some(report) = process.reports.recv().await {
            match report {
                Report::Stdout(chunk) => append(&mut stdout, &chunk),
                Report::Stderr(chunk) => append(&mut stderr, &chunk),
                Report::Exit(_) => exited = true,
            }
            if stdout.contains(ADMITTED) {
                return Ok(());
            }
            if stderr.contains(PROMPT) {
                if answered {
                    return Err(Error::new("sudo refused the password").hint("check `sudo_password`"));
                }
                (answered, stderr) = (true, String::new());
                // If sudo is gone, its stderr tells why.
                let _ = process.input.write_all(format!("{password}\n").as_bytes()).await;
                let _ = process.input.flush().await;
            }
        }
        Err(match exited {
            true => Error::new("cannot get a shell on the host through sudo"),
            false => Error::transient("the connection to the host was lost"),
        })
    };
    let outcome = timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err(Error::new("sudo does not answer")));
    outcome.map_err(|error| error.detail("it said", stderr.replace(PROMPT, "")))
}

fn append(text: &mut String, chunk: &[u8]) {
    text.drain(..text.floor_char_boundary(text.len().saturating_sub(KEPT)));
    text.push_str(&String::from_utf8_lossy(chunk));
}
