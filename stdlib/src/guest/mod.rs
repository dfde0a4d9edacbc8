//! What virtual machines have in common, whoever runs them: cloud-init, keys and the first boot.

mod address;
mod boot;
mod cloud_config;
mod keys;

pub use address::StaticAddress;
pub use boot::{boot_report, is_provisioned};
pub use cloud_config::CloudConfig;
pub use keys::{HostKey, public_key};
