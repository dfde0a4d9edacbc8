//! Tests of the host functions through the binary, on this machine and over a real sshd.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod connections;
