//! `hl`: the command line over the engine and its standard library.

mod arguments;
mod commands;
mod exit;
mod metrics;
mod notify;
mod places;
mod prompt;
mod render;
mod supervisor;

use std::process::ExitCode;

use clap::Parser as _;

use crate::arguments::Arguments;

fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(arguments) => commands::perform(arguments),
        Err(error) => commands::refuse(&error),
    }
    .into()
}
