//! Opens a run's stack: as early as its name is known, waiting for the lock if asked to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::event::{Event, TaskKind};
use crate::run::{Run, locked};
use crate::state::{Access, Claim, Stack};
use crate::{Cx, Error, ErrorKind, Label, Result, StackName, removal};

const LOCK_POLL: Duration = Duration::from_millis(100);

impl Run {
    pub fn stack(self: &Arc<Self>) -> Result<Arc<Stack>> {
        self.open(None)
    }

    /// Opens it under the playbook's choice of name, unless the user has made one.
    pub fn open_stack_as(self: &Arc<Self>, name: StackName) -> Result<()> {
        let stack = self.open(Some(&name))?;
        if self.settings.stack.is_none() && *stack.name() != name {
            return Err(Error::usage(format!(
                "`stack` comes too late: the stack `{}` is already in use",
                stack.name()
            ))
            .hint("call it once, before the first resource, password or remembered variable"));
        }
        Ok(())
    }

    fn open(self: &Arc<Self>, chosen: Option<&StackName>) -> Result<Arc<Stack>> {
        let mut slot = locked(&self.stack);
        if let Some(stack) = &*slot {
            return Ok(stack.clone());
        }
        let name = (self.settings.stack.as_ref().or(chosen).cloned())
            .or_else(|| self.sources.playbook().map(|playbook| StackName::after(playbook.stem())))
            .ok_or_else(|| Error::usage("no stack is named"))?;
        let cx = Cx::new(self.clone());
        let opened = acquire(&cx, &name).and_then(|stack| {
            let stack = slot.insert(Arc::new(stack)).clone();
            drop(slot);
            greet(&cx, &stack).map(|()| stack)
        });
        // A script must not carry on without its stack, whatever it catches.
        opened.inspect_err(|error| self.stop(error.clone()))
    }
}

fn acquire(cx: &Cx, name: &StackName) -> Result<Stack> {
    let (run, settings) = (&cx.run, &cx.run.settings);
    let access = if settings.plan { Access::Pretend } else { Access::Write };
    let deadline = Instant::now() + settings.lock_wait;
    let attempt = || {
        let claim = run.sources.playbook().map(|it| Claim { owner: it.owner(), by_name: settings.stack.is_some() });
        Stack::open(&settings.store, name.clone(), claim, access)
    };
    let worth_waiting = |error: &Error| error.kind() == ErrorKind::Locked && Instant::now() < deadline;

    let mut result = attempt();
    if !result.as_ref().is_err_and(worth_waiting) {
        return result;
    }
    let task = cx.begin(TaskKind::Query, &Label::new("wait for the stack"));
    while let Err(error) = &result
        && worth_waiting(error)
    {
        task.cx.progress(error);
        std::thread::sleep(LOCK_POLL);
        result = run.keep_going().and_then(|()| attempt());
    }
    task.conclude(result)
}

fn greet(cx: &Cx, stack: &Stack) -> Result<()> {
    let run = &cx.run;
    // What is found on a host may hold a password that the playbook no longer asks for.
    stack.passwords().values().for_each(|password| cx.mask(password));
    stack.withheld().pieces().for_each(|piece| cx.mask(piece));
    if let Some(journal) = &mut *locked(&run.journal) {
        journal.begin(stack.dir());
    }
    run.emit(&Event::Stack { name: stack.name().to_string() });

    let last = stack.last_variables();
    for (name, value) in run.settings.variables.all(run, stack) {
        if let Some(was) = last.get(&name).filter(|was| **was != value) {
            cx.note(format!("{name} = {value}, where the last run had {was}"));
        }
    }
    removal::prepare_replacements(cx, stack)
}
