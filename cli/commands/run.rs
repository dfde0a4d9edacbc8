//! The commands that go through the engine: `run`, `plan`, `check` and `destroy`.

use std::sync::Arc;

use hl_engine::{Context as _, Error, ErrorKind, Playbook, Result, Runner, Settings, Variables};

use super::choose;
use crate::arguments::{self, Common, Destroy, Plan, Run, Script};
use crate::exit::Exit;
use crate::places;
use crate::render::Console;

pub fn run(common: &Common, console: &Arc<Console>, Run { script }: &Run) -> Result<Exit> {
    drive(settings(common, &script.variables)?, console, |runner| runner.run(&script.playbook))
}

pub fn plan(common: &Common, console: &Arc<Console>, Plan { script, exit_code }: &Plan) -> Result<Exit> {
    let settings = Settings { plan: true, ..settings(common, &script.variables)? };
    let exit = drive(settings, console, |runner| runner.run(&script.playbook))?;
    let changes = console.summary().is_some_and(|summary| summary.tally.changed > 0);
    Ok(if exit == Exit::Done && *exit_code && changes { Exit::Changes } else { exit })
}

pub fn check(common: &Common, console: &Arc<Console>, script: &Script) -> Result<Exit> {
    drive(settings(common, &script.variables)?, console, |runner| runner.check(&script.playbook))
}

pub fn destroy(common: &Common, console: &Arc<Console>, Destroy { playbook, yes }: &Destroy) -> Result<Exit> {
    let mut settings = settings(common, &arguments::Variables::default())?;
    if settings.stack.is_none() {
        settings.stack = choose::only(match playbook {
            Some(playbook) => settings.store.stacks_of(&Playbook::find(playbook, &settings.bundle)?)?,
            None => settings.store.stacks()?,
        })?;
    }
    if settings.stack.is_none() {
        return Ok(Exit::Done);
    }
    let refusal = Error::usage("nothing was removed, as nobody agreed to it").hint("pass --yes");
    drive(settings, console, |runner| runner.destroy(|_| if *yes { Ok(()) } else { Err(refusal) }))
}

fn settings(common: &Common, variables: &arguments::Variables) -> Result<Settings> {
    let bundle = places::bundle();
    Ok(Settings {
        store: places::store()?,
        cache_dir: places::cache_dir()?,
        variables: Variables::read(&variables.pairs, &variables.files, &bundle)?,
        bundle,
        stack: common.stack.clone(),
        plan: false,
    })
}

fn drive(
    settings: Settings,
    console: &Arc<Console>,
    command: impl FnOnce(Runner) -> Result<(), ErrorKind>,
) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().context("cannot start")?;
    let verdict = command(Runner::new(settings, hl_stdlib::library(), console.clone(), runtime.handle().clone()));
    runtime.shutdown_background();
    Ok(verdict.map_or_else(Exit::from, |()| Exit::Done))
}
