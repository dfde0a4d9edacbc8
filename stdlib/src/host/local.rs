//! Starts processes on this machine.

use std::path::Path;
use std::process::ExitStatus;

use hl_engine::{Error, Result};
use tokio::io::{AsyncRead, AsyncReadExt as _};
use tokio::process::Command;
use tokio::sync::mpsc::Sender;

use super::{Process, Report};
use crate::program::Child;

pub fn start(dir: &Path, command: &str) -> Result<Process> {
    let mut shell = Command::new("sh");
    // The playbook's folder may be gone by the time that its stack is destroyed.
    shell.args(["-c", command]).current_dir(if dir.is_dir() { dir } else { Path::new("/") });
    let mut child = Child::spawn(&mut shell)?;
    let (Some(input), Some(stdout), Some(stderr)) =
        (child.0.stdin.take(), child.0.stdout.take(), child.0.stderr.take())
    else {
        return Err(Error::new("cannot connect to the shell's streams"));
    };
    let (process, reports) = Process::new(input);
    tokio::spawn(async move {
        let exit = async {
            if let Ok(status) = child.0.wait().await {
                let _ = reports.send(Report::Exit(code(status))).await;
            }
        };
        let finish = async {
            tokio::join!(forward(stdout, Report::Stdout, &reports), forward(stderr, Report::Stderr, &reports), exit);
        };
        tokio::select! {
            () = finish => {}
            () = reports.closed() => {}
        }
    });
    Ok(process)
}

async fn forward(mut stream: impl AsyncRead + Unpin, report: fn(Vec<u8>) -> Report, reports: &Sender<Report>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await
        && reports.send(report(buffer[..count].to_vec())).await.is_ok()
    {}
}

fn code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
