//! The command line. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use hl_engine::StackName;

/// From no machines to running applications, in one command that is safe to repeat.
#[derive(Parser)]
#[command(name = "hl", version, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The stack to work on, in place of the one that the playbook names
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<StackName>,
    /// Print JSON Lines on stdout; the last is always the summary
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only changes and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also print unchanged resources, commands and their output
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the world as a playbook describes it
    Run(Run),
    /// Show what a run would change, and change nothing
    Plan(Plan),
    /// Remove what a stack made
    Destroy(Destroy),
    /// Find mistakes in a playbook without running it
    Check(Script),
    /// Print a stack's outputs, or the bare value of one
    Output {
        /// The output's name
        name: Option<String>,
    },
    /// Work with a stack's passwords
    #[command(subcommand)]
    Secret(Secret),
}

#[derive(Args)]
pub struct Script {
    /// A file's path, or the name of a bundled playbook
    pub playbook: String,
    #[command(flatten)]
    pub variables: Variables,
}

#[derive(Args, Default)]
pub struct Variables {
    /// Set a parameter
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub pairs: Vec<String>,
    /// Read parameters from a TOML, YAML or JSON file; a later file wins
    #[arg(long = "vars", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub script: Script,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub script: Script,
    /// Exit with 3 if there are changes
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Args)]
pub struct Destroy {
    /// The playbook whose stack to destroy; it is not run
    pub playbook: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Secret {
    /// Print a generated password, or all of them
    Show {
        /// The password's name
        name: Option<String>,
    },
}
