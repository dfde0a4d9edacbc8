//! A VM or a container, as a resource. The two differ in little more than how they are made.

mod address;
mod boot;
mod create;
mod declared;
mod delivery;
mod editor;
mod edits;
#[cfg(test)]
mod examples;
mod nic;
mod options;
mod removal;
mod resource;
mod search;
mod seed;
mod state;

pub use create::find_template;
pub use declared::{Declared, Source};
pub use nic::{DEFAULT_BRIDGE, mac_of};
pub use options::{Options, Wait};
pub use removal::check_unprotected;
pub use resource::{Machine, key};
pub use search::search;
pub use state::{GuestRecord, State};
