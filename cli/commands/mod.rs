//! What each command does.

mod choose;
mod lookup;
mod run;

use std::sync::Arc;
use std::time::Instant;

use hl_engine::event::{Event, Sink as _, Status, Summary, Tally};
use hl_engine::{Error, Result};

use crate::arguments::{Arguments, Command, Common, Secret};
use crate::exit::Exit;
use crate::render::{Console, Mode};

pub fn perform(Arguments { command, common }: Arguments) -> Exit {
    let mode = match command {
        Command::Run(_) | Command::Destroy(_) => Mode::Run,
        Command::Plan(_) => Mode::Plan,
        Command::Check(_) => Mode::Check,
        _ => Mode::Lookup,
    };
    let (console, started) = (Arc::new(Console::new(&common, mode)), Instant::now());
    let done = |()| Exit::Done;
    let result = match command {
        Command::Run(arguments) => run::run(&common, &console, &arguments),
        Command::Plan(arguments) => run::plan(&common, &console, &arguments),
        Command::Destroy(arguments) => run::destroy(&common, &console, &arguments),
        Command::Check(script) => run::check(&common, &console, &script),
        Command::Output { name } => lookup::output(&common, &console, name.as_deref()).map(done),
        Command::Secret(Secret::Show { name }) => lookup::secret(&common, &console, name.as_deref()).map(done),
    };
    conclude(&console, started, result)
}

/// Answers a command line that did not parse, or that asked for help.
pub fn refuse(error: &clap::Error) -> Exit {
    let _ = error.print();
    if !error.use_stderr() {
        return Exit::Done;
    }
    if std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
        let text = error.to_string();
        let complaint = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let console = Console::new(&Common { json: true, ..Common::default() }, Mode::Refusal);
        conclude(&console, Instant::now(), Err(Error::usage(complaint)));
    }
    Exit::Usage
}

/// Gives a command that never reached the engine the same ending as one that did.
fn conclude(console: &Console, started: Instant, result: Result<Exit>) -> Exit {
    if console.summary().is_none() {
        let reports = result.as_ref().err().map(Error::reports).unwrap_or_default();
        let status = if reports.is_empty() { Status::Ok } else { Status::Failed };
        let tally = Tally { failed: reports.len(), ..Tally::default() };
        reports.into_iter().for_each(|report| console.event(&Event::Error(report)));
        console.event(&Event::Summary(Summary::new(status, tally, started)));
    }
    result.unwrap_or_else(|error| error.kind().into())
}
