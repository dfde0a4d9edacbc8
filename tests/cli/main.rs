//! Tests of the engine and the command line, through the binary.

#[path = "../support/mod.rs"]
mod support;

mod outputs;
