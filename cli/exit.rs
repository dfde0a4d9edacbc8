//! The exit codes, which scripts rely on.

use std::process::ExitCode;

use hl_engine::ErrorKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    Failed,
    Usage,
    Changes,
    Locked,
    Interrupted,
    Terminated,
    /// That of the command which `hl ssh` ran.
    Remote(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Changes => 3,
            Self::Locked => 4,
            Self::Interrupted => 130,
            Self::Terminated => 143,
            Self::Remote(code) => code,
        }
    }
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
        Self::from(exit.code())
    }
}
