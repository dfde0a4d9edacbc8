//! Virtual machines on this computer, through Multipass's command line.

mod bindings;
mod client;
mod declared;
mod guest;
mod name;
mod network;
mod removal;
mod user_data;
mod vm;

pub use bindings::declare;
