//! Rancher: its own settings and charts, and the clusters that it manages.
//!
//! Its Kubernetes proxy does all that it can. Norman (`/v3`) and Steve (`/v1`) do the rest.

pub mod agent;
mod app;
mod bindings;
mod client;
pub mod credential;
mod feature;
pub mod guests;
pub mod import;
pub mod kubeconfig;
mod login;
mod repository;
mod server;
pub mod setting;
mod sharing;
pub mod standing;
pub mod ticket;

pub use bindings::{Applied, ManagedCluster, declare};
pub use client::Client;
pub use server::Rancher;
