//! Rancher as playbooks see it.

mod clusters;
mod configuration;
mod connect;
mod raw;

pub use clusters::ManagedCluster;
use hl_engine::{Library, Object};

use super::agent::AgentRecord;
use super::app::AppRecord;
use super::credential::CredentialRecord;
use super::feature::FeatureRecord;
use super::import::ImportRecord;
use super::kubeconfig::AccessRecord;
use super::login::LoginRecord;
use super::repository::RepositoryRecord;
use super::setting::SettingRecord;

/// What came of declaring something in Rancher or Harvester.
#[derive(Clone)]
pub struct Applied {
    pub id: String,
    pub changed: bool,
}

impl Object for Applied {
    const NAME: &'static str = "RancherObject";
}

pub fn declare(library: &mut Library) {
    connect::declare(library);
    configuration::declare(library);
    clusters::declare(library);
    raw::declare(library);
    library
        .object::<Applied>("Something that was declared in Rancher or Harvester.")
        .field("id", "What other calls name it by.", |applied| applied.id.clone())
        .field("changed", "Whether this call changed it.", |applied| applied.changed);
    library.resource::<AccessRecord>();
    library.resource::<AgentRecord>();
    library.resource::<AppRecord>();
    library.resource::<CredentialRecord>();
    library.resource::<FeatureRecord>();
    library.resource::<ImportRecord>();
    library.resource::<LoginRecord>();
    library.resource::<RepositoryRecord>();
    library.resource::<SettingRecord>();
}
