//! Commands that change a stack's own state, and touch nothing in the world.

use std::path::Path;
use std::sync::Arc;

use crate::state::{Stack, archive, new_password};
use crate::{Cx, Error, ErrorKind, Result, Runner, StackName, naming};

impl Runner {
    /// Drops the entry of this name, or all that is on the host of this name, with whatever is inside.
    pub fn forget(self, name: &str) -> Result<(), ErrorKind> {
        self.with_stack(|cx, stack| {
            let entries = stack.entries();
            let named = naming::find(&entries, name)?.map_or_else(|| naming::on(&entries, name), |entry| vec![entry]);
            if named.is_empty() {
                return Err(naming::unknown(&entries, name));
            }
            named.iter().try_for_each(|entry| stack.forget(entry.key()))?;
            for entry in entries.iter().filter(|entry| stack.entry(entry.key()).is_none()) {
                cx.note(format!("forgot {}", entry.identity.label));
            }
            Ok(())
        })
    }

    /// Gives the stack another name. The identifier in its mark stays, so what it made is still its own.
    pub fn rename(self, name: &StackName) -> Result<(), ErrorKind> {
        self.with_stack(|cx, stack| {
            if name != stack.name() {
                cx.run.settings.store.install(stack.dir(), name)?;
            }
            cx.note(format!("the stack `{}` is now `{name}`", stack.name()));
            Ok(())
        })
    }

    /// Writes the stack with its secrets to a new file, encrypted.
    pub fn export(self, file: &Path, passphrase: &str) -> Result<(), ErrorKind> {
        self.with_stack(|cx, stack| {
            archive::export(stack, file, passphrase)?;
            cx.note(format!("the stack `{}` is in {}", stack.name(), file.display()));
            Ok(())
        })
    }

    /// Reads such a file as a new stack, under its own name unless the settings give one.
    pub fn import(self, file: &Path, passphrase: &str) -> Result<(), ErrorKind> {
        self.conclude(|run| {
            let name = archive::import(&run.settings.store, file, passphrase, run.settings.stack.as_ref())?;
            Cx::new(run.clone()).note(format!("imported the stack `{name}`"));
            Ok(())
        })
    }

    /// Stores a secret, making the stack if need be.
    pub fn set_secret(self, name: &str, value: String) -> Result<(), ErrorKind> {
        self.conclude(|run| {
            if value.trim().is_empty() {
                return Err(Error::usage("a secret cannot be empty"));
            }
            store_secret(&Cx::new(run.clone()), &*run.stack()?, name, value)
        })
    }

    /// Generates a new password in place of a stored one.
    pub fn rotate_secret(self, name: &str) -> Result<(), ErrorKind> {
        self.with_stack(|cx, stack| {
            cx.run.settings.store.view(stack.name())?.password(name)?;
            store_secret(cx, stack, name, new_password()?)
        })
    }

    fn with_stack(self, work: impl FnOnce(&Cx, &Arc<Stack>) -> Result<()>) -> Result<(), ErrorKind> {
        self.conclude(|run| {
            // Opening would make one that does not exist.
            run.settings.stack.iter().try_for_each(|name| run.settings.store.view(name).map(drop))?;
            work(&Cx::new(run.clone()), &run.stack()?)
        })
    }
}

fn store_secret(cx: &Cx, stack: &Stack, name: &str, value: String) -> Result<()> {
    stack.set_password(name, value)?;
    cx.note(format!("stored `{name}` in the stack `{}`; the next run puts it to use", stack.name()));
    if crate::given_secret(name).is_ok_and(|given| given.is_some()) {
        cx.warn(format!("`{name}` is also given in the environment, which wins"));
    }
    Ok(())
}
