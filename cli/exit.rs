//! The exit codes, which scripts rely on.

use std::process::ExitCode;

use hl_engine::ErrorKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Changes = 3,
    Locked = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Locked => Self::Locked,
            ErrorKind::Stopped => Self::Interrupted,
            ErrorKind::Failed | ErrorKind::Transient | ErrorKind::Unknowable => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
