//! The ids, MACs and addresses that a run has declared, so that none is given twice.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard};

use hl_engine::{Cx, Error, Result, locked};
use serde_json::Value;

use super::api::Api;
use super::config::text;
use super::names::Vmid;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    Id(Vmid),
    Mac(String),
    Address(Ipv4Addr),
}

impl Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "the id {id}"),
            Self::Mac(mac) => write!(f, "the MAC {mac}"),
            Self::Address(address) => write!(f, "the address {address}"),
        }
    }
}

/// Each with the name of who has it.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<Claim, String>>);

impl Claims {
    fn held(&self) -> MutexGuard<'_, HashMap<Claim, String>> {
        locked(&self.0)
    }

    /// Takes each for `name`, which may do so again.
    pub fn take(&self, name: &str, claims: &[Claim]) -> Result<()> {
        let mut held = self.held();
        let clash = |(index, claim): (usize, &Claim)| match held.entry(claim.clone()).or_insert(name.to_owned()) {
            holder if holder != name => Some(Error::usage(format!("{claim} is given to both {holder} and {name}"))),
            _ => claims[..index].contains(claim).then(|| Error::usage(format!("{claim} is given to {name} twice"))),
        };
        Error::all(claims.iter().enumerate().filter_map(clash).collect::<Vec<_>>())
    }

    pub fn is_anothers(&self, id: Vmid, name: &str) -> bool {
        self.held().get(&Claim::Id(id)).is_some_and(|holder| holder != name)
    }
}

/// An id that is free now, the `earlier` one if possible. The server reserves none, so parallel branches agree here.
pub async fn free_id(cx: &Cx, api: &Api, name: &str, earlier: Option<Vmid>) -> Result<Vmid> {
    let claims = cx.shared::<Claims>();
    let lowest: Vmid = text(&api.get(cx, "/cluster/nextid", Value::Null).await?).parse().map_err(Error::new)?;
    for id in earlier.into_iter().chain((lowest.0..).map(Vmid)) {
        if !claims.is_anothers(id, name)
            && api.objection_to(cx, id).await?.is_none()
            && claims.take(name, &[Claim::Id(id)]).is_ok()
        {
            return Ok(id);
        }
    }
    Err(Error::new("no id is free"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_holder_may_claim_a_thing_again() {
        let (claims, id, mac) = (Claims::default(), Claim::Id(Vmid(100)), Claim::Mac("m".to_owned()));
        let refusal = |name, wanted: &[Claim]| claims.take(name, wanted).err().map(|error| error.to_string());
        assert_eq!([refusal("a", std::slice::from_ref(&id)), refusal("a", std::slice::from_ref(&id))], [None, None]);
        assert_eq!(refusal("b", &[id]).unwrap(), "the id 100 is given to both a and b");
        assert_eq!(refusal("c", &[mac.clone(), mac]).unwrap(), "the MAC m is given to c twice");
    }
}
