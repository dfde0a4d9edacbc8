//! A running process, here or over SSH.

use std::pin::Pin;

use tokio::io::AsyncWrite;
use tokio::sync::mpsc;

pub struct Process {
    /// Shut it down and drop it to send the end of input.
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// It ends when nothing holds the streams open. With no [`Report::Exit`] by then, the connection was lost.
    pub reports: mpsc::Receiver<Report>,
}

pub enum Report {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Output may still follow. A signal counts as 128 plus its number.
    Exit(i32),
}

impl Process {
    pub fn new(input: impl AsyncWrite + Send + 'static) -> (Self, mpsc::Sender<Report>) {
        let (sender, reports) = mpsc::channel(16);
        (Self { input: Box::pin(input), reports }, sender)
    }
}
