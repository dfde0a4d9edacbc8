//! Reads objects for a script.

use hl_engine::{Cx, Error, Result};
use serde_json::Value;

use super::client::escape;
use super::cluster::PATIENCE;
use super::discovery::Kind;
use super::json::{set, take};
use super::{Address, Api, Connection, address, secret};

pub struct Query {
    pub kind: String,
    /// Without one, it is a list.
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub selector: Option<String>,
}

impl Query {
    /// Gives an object, null or an array.
    pub async fn run(&self, cx: &Cx, connection: &Connection) -> Result<Value> {
        let subject = match &self.name {
            Some(name) => address::title(&self.kind, self.namespace.as_deref(), name),
            None => self.kind.clone(),
        };
        let read = async |cx: &Cx| {
            let api = connection.api()?;
            let found = cx.retry(PATIENCE, async || self.read(cx, api).await).await?;
            let is_missing = found.as_ref().is_none_or(|it| it.is_null() || it.as_array().is_some_and(Vec::is_empty));
            match found {
                _ if is_missing && connection.is_behind(cx) => Ok(None),
                None => Err(api.discovery.survey().await?.lacks(&self.kind)),
                found => Ok(found),
            }
        };
        let found = cx.query(&connection.key, connection.label(format!("get {subject}")), read).await?;
        found.flatten().ok_or_else(|| Error::unknowable(subject))
    }

    /// `None` if the cluster lacks the kind.
    async fn read(&self, cx: &Cx, api: &Api) -> Result<Option<Value>> {
        let Some(kind) = api.discovery.written(&self.kind).await? else { return Ok(None) };
        let namespace = self.namespace.as_deref();
        let present = |object| present(cx, &kind, object);
        Ok(Some(match &self.name {
            Some(name) => {
                let address = Address::new(kind.clone(), namespace.unwrap_or(api.client.namespace()), name);
                api.client.get(&address.path()).await?.map(present).unwrap_or_default()
            }
            None => {
                let selector = escape(self.selector.as_deref().unwrap_or_default());
                let path = format!("{}?labelSelector={selector}", kind.collection(namespace));
                api.client.list(&path).await?.into_iter().map(present).collect()
            }
        }))
    }
}

fn present(cx: &Cx, kind: &Kind, mut object: Value) -> Value {
    // The items of a list do not say what they are.
    set(&mut object, &["apiVersion"], kind.api_version.as_str());
    set(&mut object, &["kind"], kind.name.as_str());
    take(&mut object, "/metadata", "managedFields");
    if secret::is_secret(&object) {
        secret::mask(cx, &object);
    }
    object
}
