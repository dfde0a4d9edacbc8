//! Things of Rancher's that several stacks rely on. Whichever of them leaves last removes what any of them made.

use hl_engine::{Cx, Mark, Removal, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::Client;
use super::import::PROVIDER;
use crate::k8s::json::Fields as _;
use crate::k8s::mark;

/// The provider whose clusters rely on the thing, if it is shared.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sharing(pub Option<String>);

impl Sharing {
    /// Whether this stack may undo it.
    pub fn owns(&self, live: &Value, mark: &Mark) -> bool {
        mark::of(live).is_some_and(|found| self.0.is_some() || found.id == mark.id)
    }

    /// What becomes of it instead, if it is not to be undone now.
    pub async fn objection(&self, cx: &Cx, client: &Client, live: &Value) -> Result<Option<Removal>> {
        if !self.owns(live, &cx.mark()?) {
            return Ok(Some(Removal::Released("it no longer has this stack's mark".to_owned())));
        }
        let Some(provider) = &self.0 else { return Ok(None) };
        let clusters = client.clusters().await?;
        let users = clusters.iter().filter(|it| it["labels"][PROVIDER] == *provider || it["provider"] == *provider);
        let names: Vec<&str> = users.map(|cluster| cluster.text("/name")).collect();
        Ok((!names.is_empty()).then(|| Removal::Released(format!("it is still used by {}", names.join(", ")))))
    }
}
