//! The run's connection to each host, and the two ways to run a job over it.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use hl_engine::{Cx, Error, Poll, Result};
use tokio::sync::Mutex;

use super::shell::Shell;
use super::{Job, Output, Process, Reach, Route, local, quote, shell};
use crate::ssh::{Connection, Target};

/// How long a host that does not answer is tried.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const SURVIVOR_PATIENCE: Duration = Duration::from_secs(3600);
/// What `hl_unless_busy` exits with.
const BUSY: i32 = 75;

#[derive(Default)]
struct Sessions(std::sync::Mutex<HashMap<Reach, Arc<Session>>>);

#[derive(Default)]
struct Session {
    connection: Mutex<Option<Arc<Connection>>>,
    shell: Mutex<Option<Shell>>,
}

impl Reach {
    /// Runs a short job that only reads, on the host's long-lived shell, in one round trip. It gets no stdin.
    pub async fn probe(&self, cx: &Cx, job: &Job) -> Result<Output> {
        job.check()?;
        let session = self.session(cx);
        let mut slot = session.shell.lock().await;
        // Taken out while in use, so that a shell that fails or is abandoned halfway is never used again.
        let mut shell = match slot.take() {
            Some(shell) => shell,
            None => Shell::new(self.start(cx, "sh").await?),
        };
        let output = shell.run(job).await?;
        *slot = Some(shell);
        Ok(output)
    }

    /// Probes once no job holds `lock`, as one may that outlived a killed run.
    pub async fn probe_when_idle(&self, cx: &Cx, lock: &str, job: Job) -> Result<Output> {
        let job = Job { script: format!("hl_unless_busy {}\n{}", quote::word(lock), job.script), ..job };
        let output = self.probe(cx, &job).await?;
        if output.code != BUSY {
            return Ok(output);
        }
        let look = async || {
            let output = self.probe(cx, &job).await?;
            Ok(if output.code == BUSY { Poll::Pending("it is still running".to_owned()) } else { Poll::Ready(output) })
        };
        cx.wait("an earlier command on the host", SURVIVOR_PATIENCE, look).await
    }

    /// Runs a job in a process of its own.
    pub async fn run(&self, cx: &Cx, job: &Job) -> Result<Output> {
        job.check()?;
        let process = self.start(cx, &quote::words(["sh", "-c", shell::READ_AND_RUN])).await?;
        shell::run_alone(cx, process, job).await
    }

    /// Makes one attempt to connect, for a caller that has addresses to choose from or a boot to wait out.
    pub async fn knock(&self, cx: &Cx) -> Result<()> {
        match &self.route {
            Route::Local(_) => Ok(()),
            Route::Ssh(target) => self.session(cx).connection(cx, target, Duration::ZERO).await.map(drop),
        }
    }

    /// Drops the connection, as before the machine is stopped.
    pub fn hang_up(&self, cx: &Cx) {
        cx.shared::<Sessions>().0.lock().unwrap_or_else(PoisonError::into_inner).remove(self);
    }

    async fn start(&self, cx: &Cx, command: &str) -> Result<Process> {
        let command = if self.sudo { format!("sudo -n {command}") } else { command.to_owned() };
        let target = match &self.route {
            Route::Local(dir) => return local::start(dir, &command),
            Route::Ssh(target) => target,
        };
        let session = self.session(cx);
        let connection = session.connection(cx, target, CONNECT_PATIENCE).await?;
        match connection.start(cx, &command).await {
            // It died while idle. Nothing has run, so trying once more is safe.
            Err(_) if connection.is_closed() => {
                session.connection(cx, target, CONNECT_PATIENCE).await?.start(cx, &command).await
            }
            result => result,
        }
    }

    fn session(&self, cx: &Cx) -> Arc<Session> {
        let sessions = cx.shared::<Sessions>();
        let mut sessions = sessions.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.entry(self.clone()).or_default().clone()
    }
}

impl Session {
    async fn connection(&self, cx: &Cx, target: &Target, patience: Duration) -> Result<Arc<Connection>> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(connection.clone());
        }
        let opened = cx.retry(patience, async || Connection::open(cx, target).await).await;
        let connection =
            opened.map_err(|error: Error| error.hint("check that the host is up and that sshd listens there"))?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }
}
