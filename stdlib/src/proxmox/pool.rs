//! A pool that a guest is to be in.

use hl_engine::{Cx, Diff, Identity, Key, Label, Mark, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, Endpoint};
use super::config::text;
use super::mark::Stamp;
use super::names::PoolName;

pub struct Pool {
    pub api: Api,
    pub mark: Mark,
    pub name: PoolName,
}

#[derive(Serialize, Deserialize)]
pub struct PoolRecord {
    endpoint: Endpoint,
    name: PoolName,
}

impl Pool {
    pub fn key(&self) -> Key {
        Key::new(PoolRecord::KIND, &self.name)
    }

    fn stamp(&self) -> String {
        Stamp::new(&self.mark, &self.name, None).below("")
    }
}

impl Api {
    /// The pool's comment, if it exists.
    pub async fn pool(&self, cx: &Cx, name: &str) -> Result<Option<String>> {
        let pools = self.list(cx, "/pools", Value::Null).await?;
        Ok(pools.iter().find(|pool| text(&pool["poolid"]) == name).map(|pool| text(&pool["comment"])))
    }
}

impl Resource for Pool {
    type State = Option<String>;
    type Record = PoolRecord;

    fn identity(&self) -> Identity {
        Identity::new(self.key(), Label::new(format!("pool {}", self.name)))
    }

    async fn observe(&self, cx: &Cx, _: Option<&PoolRecord>) -> Result<Option<String>> {
        self.api.pool(cx, &self.name).await
    }

    fn diff(&self, comment: &Option<String>) -> Result<Diff> {
        Ok(if comment.is_some() { Diff::Same } else { Diff::Create })
    }

    async fn apply(&self, cx: &Cx, _: Option<String>) -> Result<Option<String>> {
        self.api.post(cx, "/pools", json!({ "poolid": self.name, "comment": self.stamp() })).await?;
        Ok(Some(self.stamp()))
    }

    fn record(&self, _: &Option<String>) -> PoolRecord {
        PoolRecord { endpoint: self.api.endpoint().clone(), name: self.name.clone() }
    }

    fn made_by_stack(&self, comment: &Option<String>) -> bool {
        let stamp = comment.as_deref().and_then(|comment| Stamp::read(comment, None));
        stamp.is_some_and(|stamp| stamp.is(&self.mark, &self.name))
    }
}

impl Record for PoolRecord {
    const KIND: &'static str = "proxmox.pool";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let pool = Pool { api: Api::open(cx, &self.endpoint)?, mark: cx.mark()?, name: self.name.clone() };
        match pool.observe(cx, None).await? {
            None => return Ok(Removal::Gone),
            comment if !pool.made_by_stack(&comment) => {
                return Ok(Removal::Kept("its comment has lost the stack's mark".to_owned()));
            }
            Some(_) => {}
        }
        let this = || json!({ "poolid": self.name });
        let found = pool.api.list(cx, "/pools", this()).await?;
        let members = found.iter().filter_map(|pool| pool["members"].as_array()).flatten();
        let members: Vec<String> = members.map(|member| text(&member["id"])).collect();
        if !members.is_empty() {
            return Ok(Removal::Kept(format!("it still holds {}", members.join(", "))));
        }
        pool.api.delete(cx, "/pools", this()).await?;
        Ok(Removal::Gone)
    }
}
