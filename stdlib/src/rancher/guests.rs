//! The clusters that Rancher has provisioned. Their machines are deleted through their cloud credential, and on
//! Harvester through its import too, so neither may go before them.

use hl_engine::{Cx, Error, Result};
use serde_json::Value;

use super::client::Client;
use super::credential;
use crate::k8s::json::Fields as _;
use crate::k8s::{PATIENCE, mark};

/// What guests may depend on.
#[derive(Clone, Copy)]
pub enum Footing<'a> {
    Credential(&'a str),
    /// A Harvester, by its id.
    Cluster(&'a str),
}

impl Footing<'_> {
    /// Before a removal begins, the stack's own guests are no obstacle: they go first.
    pub async fn check_for_strangers(self, cx: &Cx, client: &Client) -> Result<()> {
        let (mut guests, own) = (cx.retry(PATIENCE, async || self.guests(client).await).await?, cx.mark()?);
        guests.retain(|guest| !mark::is_on(guest, &own));
        refuse(&guests)
    }

    pub async fn check_unused(self, client: &Client) -> Result<()> {
        refuse(&self.guests(client).await?)
    }

    async fn guests(self, client: &Client) -> Result<Vec<Value>> {
        let credentials: Vec<Value> = match self {
            Self::Credential(id) => vec![id.into()],
            Self::Cluster(id) => {
                let all = client.list(credential::COLLECTION).await?;
                all.iter().filter(|it| credential::harvester_of(it) == id).map(|it| it["id"].clone()).collect()
            }
        };
        let mut guests = client.list("/v1/provisioning.cattle.io.clusters").await?;
        guests.retain(|guest| {
            let mut users = guest.items("/spec/rkeConfig/machinePools").iter().chain([&guest["spec"]]);
            users.any(|user| credentials.contains(&user["cloudCredentialSecretName"]))
        });
        Ok(guests)
    }
}

fn refuse(guests: &[Value]) -> Result<()> {
    if guests.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = guests.iter().map(Value::name).collect();
    Err(Error::new(format!("guest clusters still depend on it: {}", names.join(", ")))
        .hint("destroy them first; without it Rancher could not delete their VMs"))
}
