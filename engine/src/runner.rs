//! One command from start to summary.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Map;
use tokio::runtime::Handle;

use crate::event::{Event, Sink, Status, Summary, Tally};
use crate::run::{Run, locked, seconds_since};
use crate::script::{self, Sources};
use crate::{Bundle, Cx, Doomed, Error, ErrorKind, Library, Result, StackName, Store, Variables, removal};

/// What the command line and the environment decide.
pub struct Settings {
    /// Where stacks are kept.
    pub store: Store,
    /// Where downloads are kept.
    pub cache_dir: PathBuf,
    /// The playbooks and templates that come with the program.
    pub bundle: Bundle,
    /// The stack that the user named, which wins over the playbook's choice.
    pub stack: Option<StackName>,
    /// The values given for the playbook's parameters.
    pub variables: Variables,
    /// Only says what a run would do, and changes nothing.
    pub plan: bool,
}

/// Carries out one command. Its methods block, so call them outside the runtime.
///
/// Each reports through the sink, errors included, and ends with a summary. The `Err` that it returns only says
/// what sort of failure it was; that is [`ErrorKind::Usage`] only if nothing was touched.
pub struct Runner(Arc<Run>);

/// Stops a run from another thread.
#[derive(Clone)]
pub struct Stopper(Arc<Run>);

impl Stopper {
    /// Abandons what is under way. The same command picks it up again.
    pub fn interrupt(&self) {
        self.0.stop(Error::stopped());
    }

    /// The same, as a failure with this reason.
    pub fn fail(&self, reason: Error) {
        self.0.stop(reason);
    }
}

impl Runner {
    /// Prepares a command whose I/O runs on `runtime`, which must be multi-threaded.
    pub fn new(settings: Settings, library: Library, sink: Arc<dyn Sink>, runtime: Handle) -> Self {
        let sources = Sources::new(settings.bundle.clone());
        Self(Arc::new(Run::new(settings, Arc::new(library), sources, sink, runtime)))
    }

    /// A handle for signals and deadlines.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.0.clone())
    }

    /// Finds what can be found without running `playbook`, a path or a bundled name.
    pub fn check(self, playbook: &str) -> Result<(), ErrorKind> {
        self.conclude(|run| script::check(run, playbook))
    }

    /// Checks `playbook` and its variables, and runs it.
    pub fn run(self, playbook: &str) -> Result<(), ErrorKind> {
        self.conclude(|run| {
            let result = script::run(run, playbook).and_then(|()| run.keep_going());
            result.clone().and(save(run, result.is_ok()))
        })
    }

    /// Removes what the stack in the settings made, if `confirm` agrees to the list.
    pub fn destroy(self, confirm: impl FnOnce(&[Doomed]) -> Result<()>) -> Result<(), ErrorKind> {
        self.conclude(|run| removal::destroy(&Cx::new(run.clone()), confirm))
    }

    /// Ends a command that got no further than `result`, such as one whose variables could not be read.
    pub fn end(self, result: Result<()>) -> Result<(), ErrorKind> {
        self.conclude(|_| result)
    }

    fn conclude(self, command: impl FnOnce(&Arc<Run>) -> Result<()>) -> Result<(), ErrorKind> {
        let (run, started) = (&self.0, Instant::now());
        let result = command(run).map_err(|error| run.keep_going().err().unwrap_or(error));
        run.close();

        let verdict = result.as_ref().copied().map_err(|error| match error.kind() {
            ErrorKind::Usage if run.touched() => ErrorKind::Failed,
            ErrorKind::Transient => ErrorKind::Failed,
            kind => kind,
        });
        let (status, errors) = match result {
            Ok(()) => (Status::Ok, Vec::new()),
            Err(error) if error.kind() == ErrorKind::Stopped => (Status::Interrupted, Vec::new()),
            Err(error) => (Status::Failed, error.flatten()),
        };
        errors.iter().for_each(|error| run.emit(&Event::Error(run.report(error))));
        let tally = Tally { failed: errors.len(), ..*locked(&run.tally) };
        let outputs = locked(&run.outputs).clone();
        let outputs = outputs.into_iter().map(|(name, value)| (name, locked(&run.masker).mask_value(&value))).collect();
        run.emit(&Event::Summary(Summary { status, tally, seconds: seconds_since(started), outputs }));
        verdict
    }
}

/// A run that failed keeps the earlier outputs that it did not get to.
fn save(run: &Run, complete: bool) -> Result<()> {
    let outputs: Map<_, _> = locked(&run.outputs).clone();
    if run.stack_if_open().is_none() && (outputs.is_empty() || !complete) {
        return Ok(());
    }
    if complete {
        run.save_remembered()?;
    }
    let secrets = locked(&run.secrets).clone();
    run.stack()?.save_outputs(&outputs, &secrets, complete)
}
