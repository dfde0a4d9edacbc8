//! The one way to wait, the one way to retry, and the one way to do several things at once.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::{Cx, Error, Result, Span};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// One look at something that is being waited for.
#[derive(Debug, PartialEq, Eq)]
pub enum Poll<T> {
    /// The wait is over.
    Ready(T),
    /// Not yet; this is what was seen instead.
    Pending(String),
}

impl Cx {
    /// Looks again and again until `look` is ready, showing what it sees. A transient error counts as pending.
    /// `what` finishes the sentence "waiting for ...". On expiry the error has the last thing seen.
    pub async fn wait<T>(
        &self,
        what: impl Display,
        timeout: Duration,
        mut look: impl AsyncFnMut() -> Result<Poll<T>>,
    ) -> Result<T> {
        let deadline = Instant::now() + timeout;
        let mut pause = FIRST_PAUSE;
        let mut last = Error::new("no answer");
        // Even the shortest wait gets time for one look.
        while let Ok(result) = timeout_at(deadline.max(Instant::now() + LONGEST_RETRY), look()).await {
            last = match result {
                Ok(Poll::Ready(value)) => return Ok(value),
                Ok(Poll::Pending(seen)) => Error::new(seen),
                Err(error) if error.is_transient() => error.settled(),
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                break;
            }
            self.progress(format!("waiting for {what}: {last}"));
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_POLL);
        }
        Err(last.context(format!("gave up after {} waiting for {what}", Span::from(timeout))))
    }

    /// Repeats a call that is safe to repeat, while it fails transiently, for up to `patience`.
    pub async fn retry<T>(&self, patience: Duration, mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Backoff::new(patience);
        loop {
            match call().await {
                Ok(value) => return Ok(value),
                Err(error) => backoff.pause(self, error).await?,
            }
        }
    }
}

pub(crate) struct Backoff {
    patience: Duration,
    first_failure: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    pub fn new(patience: Duration) -> Self {
        Self { patience, first_failure: None, pause: FIRST_PAUSE }
    }

    /// Sleeps if `error` is worth another try, and otherwise returns it.
    pub async fn pause(&mut self, cx: &Cx, error: Error) -> Result<()> {
        let since = *self.first_failure.get_or_insert_with(Instant::now);
        if !error.is_transient() || since.elapsed() >= self.patience {
            return Err(error.settled());
        }
        cx.progress(format!("trying again: {error}"));
        sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_RETRY);
        Ok(())
    }
}

/// Runs every future to its end at once. Results keep their order, and every failure is reported.
pub async fn all<T>(futures: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    gather(futures::future::join_all(futures).await)
}

pub(crate) fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut errors = Vec::new();
    let values = results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
    Error::all(errors).map(|()| values)
}
