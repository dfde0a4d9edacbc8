//! Why a call failed. The server answers 500 to nearly everything, so its words decide.

use hl_engine::{Error, ErrorKind};
use serde_json::Value;

use super::{ApiUrl, Call};
use crate::http::classify;
use crate::proxmox::config::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It never reached what would have acted on it.
    Unsent,
    /// It may have taken effect.
    Lost,
    /// It gave up waiting for a lock.
    Busy,
    /// The configuration has changed since it was read.
    Stale,
    /// Another guest has the id.
    Taken,
    /// The guest is not on that node.
    NoGuest,
    Unauthorized,
    Forbidden,
    Other,
}

const WORDS: [(&str, Cause); 6] = [
    ("no quorum", Cause::Unsent),
    ("got lock request timeout", Cause::Busy),
    ("can't lock file", Cause::Busy),
    ("file change by other user", Cause::Stale),
    ("detected modified configuration", Cause::Stale),
    (".conf' does not exist", Cause::NoGuest),
];

impl Cause {
    pub(super) fn of(words: &str) -> Self {
        let is_about_guest = ["VM ", "CT ", "config file", "conf"].iter().any(|subject| words.contains(subject));
        match WORDS.iter().find(|(phrase, _)| words.contains(phrase)) {
            Some((_, cause)) => *cause,
            None if is_about_guest && (words.contains("already exists") || words.contains("File exists")) => {
                Self::Taken
            }
            None => Self::Other,
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub error: Error,
}

impl Failure {
    pub(super) fn no_answer(url: &ApiUrl, call: &Call, error: reqwest::Error) -> Self {
        let (cause, doing) = if error.is_connect() {
            (Cause::Unsent, format!("cannot connect to {url}"))
        } else {
            (Cause::Lost, format!("no reply to {call}"))
        };
        let error = classify(error).context(doing);
        match cause {
            _ if !error.is_transient() => error.into(),
            Cause::Unsent => Self { cause, error: error.hint("check the URL, and that the node is up") },
            _ => Self { cause, error },
        }
    }

    pub(super) fn refused(call: &Call, status: u16, phrase: &str, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut words = body["message"].as_str().unwrap_or(phrase).trim().to_owned();
        for (parameter, complaint) in body["errors"].as_object().into_iter().flatten() {
            words = format!("{words} {parameter}: {}", text(complaint).trim());
        }
        let cause = match status {
            401 => Cause::Unauthorized,
            403 => Cause::Forbidden,
            595 => Cause::Unsent,
            502..=504 | 596..=599 => Cause::Lost,
            _ => Cause::of(&words),
        };
        let error = Error::new(format!("{call} failed: {words} ({status})"));
        let error = match (cause, status) {
            (Cause::Unauthorized, _) => error.hint("check the token's id and secret, or the user and password"),
            (Cause::Forbidden, _) => {
                error.hint("a token needs privileges of its own; `preflight` prints the commands that grant them")
            }
            (_, 595) => error.hint("the node that this is for may be down"),
            _ => error,
        };
        Self { cause, error }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { cause: Cause::Other, error }
    }
}

/// Transient where a new look at the world may show the way on.
impl From<Failure> for Error {
    fn from(Failure { cause, error }: Failure) -> Self {
        match cause {
            Cause::Unsent | Cause::Lost | Cause::Busy | Cause::Stale | Cause::NoGuest => {
                error.with_kind(ErrorKind::Transient)
            }
            Cause::Taken | Cause::Unauthorized | Cause::Forbidden | Cause::Other => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, phrase: &str, body: &str) -> Failure {
        Failure::refused(&Call::new(reqwest::Method::PUT, "/x", Value::Null), status, phrase, body.as_bytes())
    }

    #[test]
    fn the_words_tell_the_cause() {
        for (status, words, cause) in [
            (500, "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout", Cause::Busy),
            (500, "clone failed: cfs-lock 'storage-a' error: got lock request timeout", Cause::Busy),
            (500, "checksum mismatch (file change by other user?)", Cause::Stale),
            (500, "checksum mismatch: got 'a' != expect 'b'", Cause::Other),
            (500, "unable to create VM 100: config file already exists", Cause::Taken),
            (500, "unable to create CT 100 - VM 100 already exists on node 'a'", Cause::Taken),
            (500, "pool 'p' already exists", Cause::Other),
            (500, "Configuration file 'nodes/a/qemu-server/100.conf' does not exist", Cause::NoGuest),
            (500, "cluster not ready - no quorum?", Cause::Unsent),
            (500, "VM is locked (clone)", Cause::Other),
            (595, "No route to host", Cause::Unsent),
            (596, "Connection timed out", Cause::Lost),
        ] {
            assert_eq!(refused(status, words, "").cause, cause, "{words}");
        }
    }

    #[test]
    fn the_words_come_from_wherever_the_version_puts_them() {
        for (phrase, body, words) in [
            ("a", r#"{"data":null}"#, "a"),
            ("a", "<html>", "a"),
            ("Bad Request", r#"{"message":"a\nb\n"}"#, "a\nb"),
            ("Failed.", r#"{"errors":{"vmid":"too low\n"}}"#, "Failed. vmid: too low"),
        ] {
            assert_eq!(refused(400, phrase, body).error.to_string(), format!("PUT /x failed: {words} (400)"));
        }
    }
}
