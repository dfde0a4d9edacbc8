//! The run's connection to each host, and the two ways to run a job over it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hl_engine::{Credential, Cx, Error, Poll, Result, locked};
use russh::keys::ssh_key::public::KeyData;
use tokio::sync::Mutex;

use super::shell::Shell;
use super::{Job, Output, Process, Reach, Route, local, quote, shell, sudo};
use crate::ssh::{Connection, Target};

/// How long a host that does not answer is tried.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const SURVIVOR_PATIENCE: Duration = Duration::from_secs(3600);
/// What `hl_unless_busy` exits with.
const BUSY: i32 = 75;

#[derive(Default)]
struct Sessions(std::sync::Mutex<HashMap<Route, Arc<Session>>>);

#[derive(Default)]
struct Session {
    link: Mutex<Link>,
    /// Without sudo, and with it.
    shells: [Mutex<Option<Shell>>; 2],
    /// What came of each password for sudo. A wrong one is tried once, since a few lock the account.
    verdicts: Mutex<HashMap<Credential, Result<()>>>,
}

#[derive(Default)]
enum Link {
    #[default]
    Untried,
    Open(Arc<Connection>),
    Failed(Instant, Error),
}

impl Reach {
    /// Runs a short job that only reads, on the host's long-lived shell, in one round trip. It gets no stdin.
    pub async fn probe(&self, cx: &Cx, job: &Job) -> Result<Output> {
        job.check()?;
        let asked = Instant::now();
        let session = self.session(cx);
        let mut slot = session.shells[usize::from(self.sudo)].lock().await;
        loop {
            // Taken out while in use, so that a shell that fails or is abandoned halfway is never used again.
            let (mut shell, is_old) = match slot.take() {
                Some(shell) => (shell, true),
                None => (Shell::new(self.start(cx, asked).await?), false),
            };
            match shell.run(job).await {
                Ok(output) => {
                    *slot = Some(shell);
                    return Ok(output);
                }
                // It may have died while idle.
                Err(error) if is_old && error.is_transient() => {}
                Err(error) => return Err(error),
            }
        }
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
        shell::run_alone(cx, self.start(cx, Instant::now()).await?, job).await
    }

    /// Makes one attempt to connect, for a caller that has addresses to choose from or a boot to wait out.
    pub async fn knock(&self, cx: &Cx) -> Result<()> {
        match &self.route {
            Route::Local(_) => Ok(()),
            Route::Ssh(target) => self.session(cx).connection(cx, target, None).await.map(drop),
        }
    }

    /// Whether the login offers this key.
    pub(super) async fn offers(&self, cx: &Cx, key: &KeyData) -> Result<bool> {
        let Route::Ssh(target) = &self.route else { return Ok(false) };
        let connection = self.session(cx).connection(cx, target, Some(Instant::now())).await?;
        Ok(connection.offered.iter().any(|offered| offered.key_data() == key))
    }

    /// Drops the connection, as before the machine is stopped.
    pub fn hang_up(&self, cx: &Cx) {
        locked(&cx.shared::<Sessions>().0).remove(&self.route);
    }

    /// Starts a [`shell::READER`] for a caller who has wanted one since `asked`.
    async fn start(&self, cx: &Cx, asked: Instant) -> Result<Process> {
        let password = match (self.sudo, &self.sudo_password) {
            (false, _) => return self.spawn(cx, asked, &format!("exec {}", shell::READER)).await,
            (true, None) => return self.spawn(cx, asked, &sudo::command(false)).await,
            (true, Some(password)) => password,
        };
        let session = self.session(cx);
        let verdicts = session.verdicts.lock().await;
        let first_try = verdicts.get(password).cloned().transpose()?.is_none().then_some(verdicts);
        let mut process = self.spawn(cx, asked, &sudo::command(true)).await?;
        let verdict = sudo::answer(&mut process, &password.value(cx)?).await;
        if let Some(mut verdicts) = first_try.filter(|_| !verdict.as_ref().is_err_and(Error::is_transient)) {
            verdicts.insert(password.clone(), verdict.clone());
        }
        verdict.map(|()| process)
    }

    async fn spawn(&self, cx: &Cx, asked: Instant, command: &str) -> Result<Process> {
        let target = match &self.route {
            Route::Local(dir) => return local::start(dir, command),
            Route::Ssh(target) => target,
        };
        let session = self.session(cx);
        let make_room = || session.close_idle_shells();
        let connection = session.connection(cx, target, Some(asked)).await?;
        match connection.start(cx, command, make_room).await {
            // It died while idle. Nothing has run, so trying once more is safe.
            Err(_) if connection.is_closed() => {
                session.connection(cx, target, Some(asked)).await?.start(cx, command, make_room).await
            }
            result => result,
        }
    }

    fn session(&self, cx: &Cx) -> Arc<Session> {
        let sessions = cx.shared::<Sessions>();
        let mut sessions = locked(&sessions.0);
        sessions.entry(self.route.clone()).or_default().clone()
    }
}

impl Session {
    /// With no `asked` it makes one attempt. Otherwise it is patient, and all who queue meanwhile share the outcome.
    async fn connection(&self, cx: &Cx, target: &Target, asked: Option<Instant>) -> Result<Arc<Connection>> {
        let mut link = self.link.lock().await;
        match &*link {
            Link::Open(connection) if !connection.is_closed() => return Ok(connection.clone()),
            Link::Failed(when, error) if asked.is_some_and(|asked| asked < *when) => return Err(error.clone()),
            _ => {}
        }
        let patience = if asked.is_some() { CONNECT_PATIENCE } else { Duration::ZERO };
        let opened = cx.retry(patience, async || Connection::open(cx, target).await).await.map(Arc::new);
        *link = match &opened {
            Ok(connection) => Link::Open(connection.clone()),
            Err(error) if asked.is_some() => Link::Failed(Instant::now(), error.clone()),
            Err(_) => Link::Untried,
        };
        opened
    }

    /// Each holds one of the server's sessions, which may be the only one.
    fn close_idle_shells(&self) {
        for mut slot in self.shells.iter().filter_map(|slot| slot.try_lock().ok()) {
            *slot = None;
        }
    }
}
