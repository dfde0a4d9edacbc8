//! Runs against the lab in `tests/lab`: real systemd, apt and kubeadm behind a stand-in for Multipass.
//!
//! `HL_TEST_LAB` names the lab's directory. Each test takes that lab down before and after itself.

mod faults;
mod fleet;
mod hosts;
mod lab;
mod passwords;
mod postgres;
#[path = "../support/mod.rs"]
mod support;
mod system;
mod vms;
mod whole_cluster;
