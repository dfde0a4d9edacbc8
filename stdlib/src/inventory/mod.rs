//! Ansible's inventories, in their INI and YAML forms.

mod bindings;
mod connection;
mod files;
mod ini;
mod model;
mod pattern;
mod range;
mod references;
mod yaml;

pub use bindings::declare;
