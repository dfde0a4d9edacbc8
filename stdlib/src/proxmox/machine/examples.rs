//! A VM named `web` of the stack `lab`, for tests that compare and never connect.

use hl_engine::{Mark, Result};
use serde_json::{Value, json};

use super::declared::Declared;
use super::seed::Keys;
use super::state::Declaration;
use crate::proxmox::cluster::{Found, Kind, Place};
use crate::proxmox::config::Config;
use crate::proxmox::mark::Stamp;
use crate::proxmox::names::Vmid;

fn over(mut usual: Value, given: Value) -> Value {
    usual.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
    usual
}

pub fn mark(stack: &str) -> Mark {
    Mark { stack: stack.to_owned(), id: stack.to_owned() }
}

pub fn stamp() -> Stamp {
    Stamp::new(&mark("lab"), "web", Some(Vmid(100)))
}

pub fn try_declared(kind: Kind, options: Value) -> Result<Declared> {
    let options = serde_json::from_value(over(json!({ "template": 9000 }), options)).unwrap();
    Declared::checked(kind, "web".parse().unwrap(), options, Vec::new())
}

pub fn declared(options: Value) -> Declared {
    try_declared(Kind::Vm, options).unwrap()
}

pub fn declaration(options: Value) -> Declaration {
    Declaration { declared: declared(options), mark: mark("lab"), keys: Keys::default() }
}

/// As it is when nothing is declared, but for its seed.
pub fn found(config: Value) -> Found {
    let usual = json!({
        "name": "web",
        "description": stamp().below(""),
        "tags": "hl-lab",
        "agent": 1,
        "scsi0": "lvm:vm-100-disk-0,size=8G",
        "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0",
    });
    let place = Place { kind: Kind::Vm, id: Vmid(100), node: "pve".to_owned(), pool: None, name: None };
    Found { place, config: Config::from(&over(usual, config)), running: true, pending: Vec::new() }
}
