//! What is said to a host's shell. Scripts travel on stdin, so no secret in one shows in a list of processes.

use std::hash::{BuildHasher as _, RandomState};
use std::time::{Duration, Instant};

use hl_engine::{Context as _, Cx, Error, Result, Span};
use tokio::io::AsyncWriteExt as _;
use tokio::time::timeout;

use super::capture::Capture;
use super::job::{Input, PRELUDE};
use super::{Job, Output, Process, Report, quote};

/// `read` takes one line and no more, which leaves the rest of stdin to the script.
pub const READ_AND_RUN: &str = r#"IFS= read -r hl_line && eval "$hl_line""#;
/// How long after its own `timeout` should have ended a job that it is abandoned.
const GRACE: Duration = Duration::from_secs(3);

/// Printed before a script starts. It parts the script's output from a login's banner, and its failures from sudo's.
fn new_marker() -> String {
    format!("hl-{:016x}", RandomState::new().hash_one(0))
}

/// A long-lived shell. Each job runs in a subshell with no stdin, so that nothing of it reaches the next.
pub struct Shell {
    process: Process,
    ready: bool,
}

impl Shell {
    pub fn new(process: Process) -> Self {
        Self { process, ready: false }
    }

    pub async fn run(&mut self, job: &Job) -> Result<Output> {
        let (start, end) = (new_marker(), new_marker());
        let setup = if self.ready { String::new() } else { format!("{}\n{PRELUDE}\n", quote::NEWLINE) };
        let request = format!(
            "{setup}printf {start}; ({}) </dev/null; printf '%03d{end}' $?; printf {end} >&2\n",
            quote::one_line(&job.script)
        );
        let Process { input, reports } = &mut self.process;
        let mut capture = Capture::new(&start, None);
        let send = async {
            // If the shell is gone, its stderr tells why.
            let _ = input.write_all(request.as_bytes()).await;
            let _ = input.flush().await;
        };
        let receive = async {
            while !capture.both_end_with(&end) {
                match reports.recv().await {
                    Some(Report::Exit(code)) if !self.ready => return Err(capture.no_shell(code)),
                    Some(Report::Exit(_)) | None => {
                        return Err(Error::transient("the connection to the host was lost"));
                    }
                    Some(report) => capture.add(report),
                }
            }
            Ok(())
        };
        let exchange = timeout(job.timeout, async { tokio::join!(send, receive).1 });
        exchange.await.map_err(|_| timed_out(job).detail("command", &job.shown))??;
        self.ready = true;

        let mut output = capture.finish(job, 0);
        output.stderr.truncate(output.stderr.len() - end.len());
        let trailer = output.stdout.split_off(output.stdout.len().saturating_sub(end.len() + 3));
        output.code = String::from_utf8_lossy(&trailer[..3]).parse().context("the shell's answer is garbled")?;
        Ok(output)
    }
}

/// Runs a job on a process that was started with [`READ_AND_RUN`].
pub async fn run_alone(cx: &Cx, Process { mut input, mut reports }: Process, job: &Job) -> Result<Output> {
    let start = new_marker();
    // Closing a channel does not end what runs on it, so the host keeps the deadline itself where it can.
    let seconds = job.timeout.as_secs_f64().ceil().max(1.0);
    let request = format!(
        "command -v timeout >/dev/null && exec timeout {seconds} sh -c {}; {READ_AND_RUN}\n{}; {}; printf {start}; {}\n",
        quote::word(READ_AND_RUN),
        quote::NEWLINE,
        quote::one_line(PRELUDE),
        quote::one_line(&job.script),
    );
    let mut source: Box<dyn tokio::io::AsyncRead + Unpin> = match &job.input {
        Input::Bytes(bytes) => Box::new(bytes.as_slice()),
        Input::File(path) => {
            Box::new(tokio::fs::File::open(path).await.context(format!("cannot read {}", path.display()))?)
        }
    };
    if job.logged && !job.shown.is_empty() {
        cx.log(format!("$ {}", job.shown));
    }

    let mut capture = Capture::new(&start, job.logged.then_some(cx));
    let send = async move {
        // A command may end without reading; its exit code tells whether that matters.
        if input.write_all(request.as_bytes()).await.is_ok() {
            let _ =
                tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(256 << 10, &mut source), &mut input).await;
        }
        let _ = input.shutdown().await;
        drop(input);
        std::future::pending().await
    };
    let receive = async {
        loop {
            match reports.recv().await? {
                Report::Exit(code) => return Some(code),
                report => capture.add(report),
            }
        }
    };
    let began = Instant::now();
    let exchange = async {
        tokio::select! { code = receive => code, never = send => never }
    };
    let failure = match timeout(job.timeout + GRACE, exchange).await {
        Ok(Some(code)) if !capture.has_started() => return Err(capture.no_shell(code)),
        // GNU's `timeout` exits 124, and BusyBox's lets the signal show.
        Ok(Some(124 | 143)) if began.elapsed() >= job.timeout => timed_out(job),
        Ok(Some(code)) => return Ok(capture.finish(job, code)),
        Ok(None) => Error::transient("the connection was lost, so it is not known how the command ended"),
        Err(_) => timed_out(job),
    };
    Err(capture.finish(job, 1).explain(failure))
}

fn timed_out(job: &Job) -> Error {
    Error::new(format!("the command did not end in {}", Span(job.timeout)))
}
