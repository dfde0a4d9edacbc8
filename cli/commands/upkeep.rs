//! `state`, `secret set` and `secret rotate`.

use std::sync::Arc;

use hl_engine::{ErrorKind, Result, Runner, Settings, StackName, StackView};

use super::choose;
use crate::arguments::{Common, State};
use crate::exit::Exit;
use crate::render::Console;
use crate::supervisor::supervise;
use crate::{places, prompt};

pub fn state(common: &Common, console: &Arc<Console>, command: &State) -> Result<Exit> {
    let any = || stack(common, |_| true).map(Some);
    match command {
        State::Forget { name } => {
            let (stack, name) = (stack(common, |view| view.has(name))?, name.clone());
            on(common, console, Some(stack), move |runner| runner.forget(&name))
        }
        State::Rename { old, new } => {
            let (old, new) = (old.clone().map_or_else(any, |old| Ok(Some(old)))?, new.clone());
            on(common, console, old, move |runner| runner.rename(&new))
        }
        State::Export { file } => {
            let (stack, file, passphrase) = (any()?, file.clone(), prompt::passphrase(console, true)?);
            on(common, console, stack, move |runner| runner.export(&file, &passphrase))
        }
        State::Import { file } => {
            let (file, passphrase) = (file.clone(), prompt::passphrase(console, false)?);
            on(common, console, common.stack.clone(), move |runner| runner.import(&file, &passphrase))
        }
    }
}

pub fn set_secret(common: &Common, console: &Arc<Console>, name: &str) -> Result<Exit> {
    let stack = stack(common, |view| view.passwords().contains_key(name))?;
    let (name, value) = (name.to_owned(), prompt::secret(console, name)?);
    on(common, console, Some(stack), move |runner| runner.set_secret(&name, value))
}

pub fn rotate_secret(common: &Common, console: &Arc<Console>, name: &str) -> Result<Exit> {
    let (stack, name) = (stack(common, |view| view.passwords().contains_key(name))?, name.to_owned());
    on(common, console, Some(stack), move |runner| runner.rotate_secret(&name))
}

fn stack(common: &Common, fits: impl Fn(&StackView) -> bool) -> Result<StackName> {
    choose::stack(common, &places::store()?, fits)
}

fn on(
    common: &Common,
    console: &Arc<Console>,
    stack: Option<StackName>,
    command: impl FnOnce(Runner) -> Result<(), ErrorKind> + Send + 'static,
) -> Result<Exit> {
    supervise(common, console, Settings { stack, ..super::run::settings(common)? }, command)
}
