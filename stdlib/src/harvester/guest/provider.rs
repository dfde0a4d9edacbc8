//! What lets a guest cluster's cloud provider ask Harvester for load balancers and volumes: an account on Harvester,
//! and its kubeconfig in a Secret on Rancher.

use std::time::Duration;

use hl_engine::{Cx, Diff, Error, ErrorKind, Identity, Key, Mark, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::spec::NAMESPACE;
use crate::k8s::managed::Sight;
use crate::k8s::{Address, Client, Connection, Known, Site, mark, secret};

const ACCOUNT: Known = Known("v1", "ServiceAccount", "serviceaccounts");
const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// Harvester waits only 3 s for the account's token.
const FOR_A_TOKEN: Duration = Duration::from_secs(30);

/// It has the guest's name.
pub struct Account<'a> {
    pub harvester: &'a Connection,
    pub namespace: &'a str,
    pub name: &'a str,
    pub adopt: bool,
    pub keep: bool,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub struct AccountRecord {
    site: Site,
    namespace: String,
    name: String,
}

/// Deletes it, and says whether this user may.
async fn delete_if_allowed(client: &Client, address: &Address) -> Result<bool> {
    match client.read(&address.path()).await?.code {
        403 => Ok(false),
        404 => Ok(true),
        _ => client.delete(&address.path()).await.map(|()| true),
    }
}

impl Account<'_> {
    pub fn key(&self) -> Key {
        self.harvester.key.child(AccountRecord::KIND, self.id())
    }

    fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Has Harvester make the account, its token and its bindings. It is safe to repeat.
    async fn kubeconfig(&self, cx: &Cx) -> Result<String> {
        let request = json!({
            "clusterRoleName": "harvesterhci.io:cloudprovider",
            "namespace": self.namespace,
            "serviceAccountName": self.name,
        });
        let ask = async || match self.harvester.api()?.client.post("/v1/harvester/kubeconfig", &request).await? {
            reply if !reply.succeeded() && reply.body.contains("timeout") => {
                Err(reply.error().with_kind(ErrorKind::Transient))
            }
            reply => reply.into_json(),
        };
        match cx
            .retry(FOR_A_TOKEN, ask)
            .await
            .map_err(|error| error.context("cannot get the cloud provider's kubeconfig"))?
        {
            Value::String(text) => Ok(text),
            _ => Err(Error::new("Harvester's answer is not the text of a kubeconfig")),
        }
    }
}

impl Resource for Account<'_> {
    type State = (Site, Option<Value>);
    type Record = AccountRecord;

    fn identity(&self) -> Identity {
        self.harvester
            .identity::<AccountRecord>(self.id(), format!("cloud provider's account {}", self.id()))
            .keep(self.keep)
    }

    async fn observe(&self, _: &Cx, _: Option<&AccountRecord>) -> Result<Self::State> {
        let api = self.harvester.api()?;
        Ok((api.site.clone(), api.client.get(&ACCOUNT.at(self.namespace, self.name).path()).await?))
    }

    fn diff(&self, (_, live): &Self::State) -> Result<Diff> {
        match live {
            None => Ok(Diff::Create),
            Some(live) if self.adopt || mark::is_on(live, &self.mark) => Ok(Diff::Same),
            // The guest would get its token, and with it whatever rights it has.
            Some(live) => Err(self.mark.refusal(format!("the service account {}", self.id()), mark::of(live).as_ref())),
        }
    }

    /// Harvester takes up an account that exists, so this one has its mark from the start.
    async fn apply(&self, cx: &Cx, (site, _): Self::State) -> Result<Self::State> {
        let mut fields = json!({});
        mark::put_on(&mut fields, &self.mark);
        let live = self.harvester.api()?.client.make(&ACCOUNT.at(self.namespace, self.name), fields).await?;
        self.kubeconfig(cx).await.map(|_| (site, Some(live)))
    }

    fn record(&self, (site, _): &Self::State) -> AccountRecord {
        AccountRecord { site: site.clone(), namespace: self.namespace.to_owned(), name: self.name.to_owned() }
    }

    fn made_by_stack(&self, (_, live): &Self::State) -> bool {
        live.as_ref().is_some_and(|live| mark::is_on(live, &self.mark))
    }
}

impl Record for AccountRecord {
    const KIND: &'static str = "harvester.account";

    async fn may_remove(&self, cx: &Cx) -> Result<()> {
        self.site.revisit(cx).await.map(drop)
    }

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Some(api) = self.site.revisit(cx).await? else { return Ok(Removal::Kept(Site::REPLACED.to_owned())) };
        let Self { namespace, name, .. } = self;
        let (account, binding) = (ACCOUNT.at(namespace, name), format!("{namespace}-{name}"));
        let Some(live) = api.client.get(&account.path()).await? else { return Ok(Removal::Gone) };
        if !mark::is_on(&live, &cx.mark()?) {
            return Ok(Removal::Released("it no longer has this stack's mark".to_owned()));
        }
        for address in [
            Known(RBAC, "ClusterRoleBinding", "clusterrolebindings").named(&binding),
            Known(RBAC, "RoleBinding", "rolebindings").at(namespace, &binding),
            Known::SECRET.at(namespace, &format!("{name}-token")),
        ] {
            if !delete_if_allowed(&api.client, &address).await? {
                cx.warn(format!("Harvester made {address} for the account, and only an administrator may delete it"));
            }
        }
        api.client.delete(&account.path()).await.map(|()| Removal::Gone)
    }
}

/// A team may create a Secret on Rancher, but neither read nor delete it. Rancher deletes it with its cluster, so it is
/// made after the cluster: made before, it would stay for good if the cluster were refused.
pub struct ProviderSecret<'a> {
    pub rancher: &'a Connection,
    pub account: &'a Account<'a>,
    pub cluster: Key,
}

#[derive(Serialize, Deserialize)]
pub struct ProviderSecretRecord {}

/// It cannot be read for its mark, so the mark is in its name.
pub fn secret_name(cluster: &str, mark: &Mark) -> String {
    format!("{cluster}-cloud-provider-{}", mark.id.to_ascii_lowercase())
}

impl ProviderSecret<'_> {
    fn address(&self) -> Address {
        Known::SECRET.at(NAMESPACE, &secret_name(self.account.name, &self.account.mark))
    }
}

impl Resource for ProviderSecret<'_> {
    /// Whether it exists.
    type State = bool;
    type Record = ProviderSecretRecord;

    fn identity(&self) -> Identity {
        let label = self.rancher.label(format!("cloud provider's secret for {}", self.account.name));
        Identity::within::<ProviderSecretRecord>(&self.cluster, "cloud-provider", label)
    }

    async fn observe(&self, _: &Cx, _: Option<&ProviderSecretRecord>) -> Result<bool> {
        Ok(!matches!(self.rancher.api()?.client.sight(&self.address()).await?, Sight::Absent))
    }

    fn diff(&self, exists: &bool) -> Result<Diff> {
        Ok(if *exists { Diff::Same } else { Diff::Create })
    }

    async fn apply(&self, cx: &Cx, _: bool) -> Result<bool> {
        let mut fields = json!({
            "metadata": { "annotations": {
                "v2prov-secret-authorized-for-cluster": self.account.name,
                "v2prov-authorized-secret-deletes-on-cluster-removal": "true",
            } },
            "stringData": { "credential": self.account.kubeconfig(cx).await? },
        });
        secret::encode(&mut fields)?;
        mark::put_on(&mut fields, &self.account.mark);
        self.rancher.api()?.client.make(&self.address(), fields).await.map(|_| true)
    }

    fn record(&self, _: &bool) -> ProviderSecretRecord {
        ProviderSecretRecord {}
    }

    fn made_by_stack(&self, _: &bool) -> bool {
        true
    }
}

impl Record for ProviderSecretRecord {
    const KIND: &'static str = "harvester.provider";

    /// It comes to this only where the cluster stays, which needs it.
    async fn remove(&self, _: &Cx) -> Result<Removal> {
        Ok(Removal::Released("Rancher deletes it with its cluster".to_owned()))
    }
}
