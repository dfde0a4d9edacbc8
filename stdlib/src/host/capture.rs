//! Collects a job's output in bounded memory.

use hl_engine::{Cx, Error};

use super::{Job, Output, Report};

/// How much of the end of each stream is kept.
pub const KEPT: usize = 64 << 20;
/// A longer line is left out of the log. Cutting it could cut a secret in two, and half a secret is not masked.
const LONGEST_LOGGED_LINE: usize = 64 << 10;

pub struct Capture<'a> {
    /// Until this has been seen, stdout is not the job's.
    start: Option<&'a str>,
    log: Option<&'a Cx>,
    stdout: Stream,
    stderr: Stream,
}

#[derive(Default)]
struct Stream {
    bytes: Vec<u8>,
    truncated: bool,
    /// The length of the unfinished line at the end.
    pending: usize,
}

impl<'a> Capture<'a> {
    pub fn new(start: &'a str, log: Option<&'a Cx>) -> Self {
        Self { start: Some(start), log, stdout: Stream::default(), stderr: Stream::default() }
    }

    pub fn add(&mut self, report: Report) {
        match (report, self.start) {
            (Report::Stdout(chunk), None) => self.stdout.add(&chunk, self.log),
            (Report::Stdout(chunk), Some(start)) => {
                self.stdout.add(&chunk, None);
                if let Some(at) = self.stdout.bytes.windows(start.len()).position(|window| window == start.as_bytes()) {
                    let before = std::mem::take(&mut self.stdout);
                    self.start = None;
                    self.stdout.add(&before.bytes[at + start.len()..], self.log);
                }
            }
            (Report::Stderr(chunk), _) => self.stderr.add(&chunk, self.log),
            (Report::Exit(_), _) => {}
        }
    }

    pub fn has_started(&self) -> bool {
        self.start.is_none()
    }

    pub fn both_end_with(&self, marker: &str) -> bool {
        [&self.stdout, &self.stderr].iter().all(|stream| stream.bytes.ends_with(marker.as_bytes()))
    }

    /// The error for a process that ended before the job began.
    pub fn no_shell(&self, code: i32) -> Error {
        let said = String::from_utf8_lossy(&[self.stdout.bytes.as_slice(), &self.stderr.bytes].concat()).into_owned();
        let error = Error::new(format!("cannot get a shell on the host (exit code {code})")).detail("it said", &said);
        if said.contains("sudo") {
            error.hint("`sudo: true` needs sudo, and a rule that asks for no password")
        } else {
            error
        }
    }

    pub fn finish(mut self, job: &Job, code: i32) -> Output {
        for stream in [&mut self.stdout, &mut self.stderr] {
            if let (Some(cx), 1..) = (self.log, stream.pending) {
                stream.log_line(cx);
            }
            stream.trim(KEPT);
        }
        let truncated = self.stdout.truncated || self.stderr.truncated;
        Output { code, stdout: self.stdout.bytes, stderr: self.stderr.bytes, truncated, shown: job.shown.clone() }
    }
}

impl Stream {
    fn add(&mut self, chunk: &[u8], log: Option<&Cx>) {
        self.trim(2 * KEPT);
        let Some(cx) = log else { return self.bytes.extend(chunk) };
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.bytes.extend(piece);
            self.pending += piece.len();
            if piece.ends_with(b"\n") {
                self.log_line(cx);
            }
        }
    }

    fn log_line(&mut self, cx: &Cx) {
        match std::mem::take(&mut self.pending) {
            length @ ..=LONGEST_LOGGED_LINE => {
                cx.log(String::from_utf8_lossy(&self.bytes[self.bytes.len() - length..]).trim_end())
            }
            length => cx.log(format!("(a line of {length} bytes)")),
        }
    }

    fn trim(&mut self, beyond: usize) {
        if self.bytes.len() > beyond {
            self.bytes.drain(..self.bytes.len() - KEPT);
            self.truncated = true;
        }
    }
}
