//! The state that all threads of one run share.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde_json::{Map, Value};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::event::{Event, Sink, Tally};
use crate::gate::Gates;
use crate::mask::Masker;
use crate::plan::Plan;
use crate::script::Sources;
use crate::state::{Claim, Stack, given_secret, missing_secret};
use crate::{Error, Library, Masked, Result, Settings, StackName};

pub(crate) struct Run {
    pub settings: Settings,
    pub library: Arc<Library>,
    pub sources: Sources,
    pub runtime: Handle,
    /// Set when the command is a plan.
    pub plan: Option<Plan>,
    pub gates: Gates,
    pub masker: Mutex<Masker>,
    /// The secrets that the playbook has asked for, by name.
    pub secrets: Mutex<BTreeMap<String, String>>,
    pub shared: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    pub next_task: AtomicU64,
    pub tally: Mutex<Tally>,
    pub outputs: Mutex<Map<String, Value>>,
    /// Held back until the run changes something or succeeds, so that a refused value is not remembered.
    pub to_remember: Mutex<Map<String, Value>>,
    sink: Arc<dyn Sink>,
    stack: Mutex<StackSlot>,
    touched: AtomicBool,
    stop: CancellationToken,
    stop_reason: Mutex<Option<Error>>,
}

/// The stack opens on first use, as the playbook may still name it until then.
#[derive(Default)]
struct StackSlot {
    named: Option<StackName>,
    open: Option<Arc<Stack>>,
}

impl Run {
    pub fn new(
        settings: Settings,
        library: Arc<Library>,
        sources: Sources,
        sink: Arc<dyn Sink>,
        runtime: Handle,
    ) -> Self {
        Self {
            plan: settings.plan.then(Plan::default),
            settings,
            library,
            sources,
            runtime,
            sink,
            gates: Gates::default(),
            masker: Mutex::default(),
            secrets: Mutex::default(),
            shared: Mutex::default(),
            next_task: AtomicU64::new(1),
            tally: Mutex::default(),
            outputs: Mutex::default(),
            to_remember: Mutex::default(),
            stack: Mutex::default(),
            touched: AtomicBool::new(false),
            stop: CancellationToken::new(),
            stop_reason: Mutex::default(),
        }
    }

    pub fn emit(&self, event: &Event) {
        self.sink.event(event);
    }

    pub fn mask(&self, text: &str) -> Masked {
        locked(&self.masker).mask(text)
    }

    pub fn name_stack(&self, name: StackName) -> Result<()> {
        let mut slot = locked(&self.stack);
        if slot.open.is_some() {
            return Err(Error::usage("`stack` comes too late: the stack is already in use")
                .hint("call it before the first resource, password or remembered variable"));
        }
        slot.named = Some(name);
        Ok(())
    }

    pub fn stack(&self) -> Result<Arc<Stack>> {
        let mut slot = locked(&self.stack);
        if let Some(stack) = &slot.open {
            return Ok(stack.clone());
        }
        let playbook = self.sources.playbook();
        let name = (self.settings.stack.clone().or_else(|| slot.named.clone()))
            .or_else(|| playbook.map(|playbook| StackName::after(playbook.stem())))
            .ok_or_else(|| Error::usage("no stack is named"))?;
        let claim = playbook.map(|playbook| Claim { owner: playbook.owner(), by_name: self.settings.stack.is_some() });
        // A script must not carry on without its stack, whatever it catches.
        let stack = Stack::open(&self.settings.store, name, claim).inspect_err(|error| self.stop(error.clone()))?;
        self.emit(&Event::Stack { name: stack.mark().stack.to_string() });
        Ok(slot.open.insert(Arc::new(stack)).clone())
    }

    pub fn stack_if_open(&self) -> Option<Arc<Stack>> {
        locked(&self.stack).open.clone()
    }

    /// Releases the stack's lock and the connections, whatever still refers to the run.
    pub fn close(&self) {
        locked(&self.stack).open = None;
        let _context = self.runtime.enter();
        locked(&self.shared).clear();
    }

    /// The secret as given in the environment, else as the stack keeps it, else a new password if `generate`.
    pub fn secret(&self, name: &str, generate: bool) -> Result<String> {
        let value = match given_secret(name)? {
            Some(value) => value,
            None => self.stack()?.password(name, generate)?.ok_or_else(|| missing_secret(name))?,
        };
        self.learn_secret(name, &value);
        Ok(value)
    }

    pub fn learn_secret(&self, name: &str, value: &str) {
        locked(&self.masker).add(value);
        locked(&self.secrets).insert(name.to_owned(), value.to_owned());
    }

    /// Called before anything in the world is changed.
    pub fn about_to_change(&self) -> Result<()> {
        self.keep_going()?;
        self.save_remembered()?;
        self.touched.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn save_remembered(&self) -> Result<()> {
        let stack = self.stack()?;
        let mut pending = locked(&self.to_remember);
        stack.remember(&pending)?;
        pending.clear();
        Ok(())
    }

    pub fn touched(&self) -> bool {
        self.touched.load(Ordering::Relaxed)
    }

    /// Ends the run in a way that a script cannot catch. The first reason stands.
    pub fn stop(&self, reason: Error) {
        locked(&self.stop_reason).get_or_insert(reason);
        self.stop.cancel();
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub fn keep_going(&self) -> Result<()> {
        locked(&self.stop_reason).clone().map_or(Ok(()), Err)
    }

    /// Runs I/O from a script's thread, abandoning it if the run is stopped.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(self.stop.run_until_cancelled(work)).unwrap_or_else(|| Err(Error::stopped()))
    }
}

/// Every critical section leaves its data whole, so a poisoned lock is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn seconds_since(start: Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}
