//! Rancher and Harvester, against the stand-in in `tests/lab/rancher`, whose state is in real API servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed set-up fails the test")]

#[path = "../support/api_server.rs"]
mod api_server;
#[path = "../support/chart_repository.rs"]
mod chart_repository;
#[path = "../support/mod.rs"]
mod support;

mod bootstrap;
mod coredns;
mod faults;
mod functions;
mod guests;
mod kills;
mod machines;
mod registration;
mod world;
