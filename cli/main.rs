//! `hl`: the command line over the engine and its standard library.

mod arguments;
mod commands;
mod exit;
mod places;
mod render;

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
