//! Ids and MACs that follow from what a machine is, so that they outlast it and never collide.

use hl_engine::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::names::{Mac, Vmid, unless_empty};

const IDS_IN_RANGE: u32 = 1000;
pub const LAST_VLAN: u16 = 4094;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    Dev = 2,
    Staging = 3,
    Prod = 4,
}

pub fn id(environment: Environment, index: u32) -> Result<Vmid> {
    if index >= IDS_IN_RANGE {
        return Err(Error::usage(format!("the index {index} is over 999, so its id would be another environment's")));
    }
    Ok(Vmid(environment as u32 * IDS_IN_RANGE + index))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MacParts {
    /// The machine's number, from 0 to 255.
    host: u8,
    /// Default 0.
    vlan: Option<u16>,
    /// The interface's number. Default 1.
    nic: Option<u8>,
    /// Keeps environments apart that share a VLAN.
    #[serde(default, deserialize_with = "unless_empty")]
    environment: Option<Environment>,
}

pub fn mac(parts: &MacParts) -> Result<Mac> {
    let vlan = parts.vlan.unwrap_or(0);
    if vlan > LAST_VLAN {
        return Err(Error::usage(format!("{vlan} is not a VLAN, as they end at {LAST_VLAN}")));
    }
    // In decimal digits, so that VLAN 30 reads as 00:30.
    let [high, low] = [vlan / 100, vlan % 100].map(|pair| (pair / 10 * 16 + pair % 10) as u8);
    let environment = parts.environment.map_or(0, |environment| environment as u8);
    Ok(Mac([0x02, 0x50 + environment, high, low, parts.host, parts.nic.unwrap_or(1)]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_environment_has_its_thousand() {
        let ids = [(Environment::Dev, 0), (Environment::Staging, 101), (Environment::Prod, 999)];
        assert_eq!(ids.map(|(environment, index)| id(environment, index).unwrap().0), [2000, 3101, 4999]);
        assert!(id(Environment::Dev, 1000).is_err());
    }

    #[test]
    fn a_mac_spells_its_parts() {
        let spelled = |parts| mac(&serde_json::from_value(parts).unwrap()).map(|mac| mac.to_string()).ok();
        assert_eq!(spelled(json!({ "vlan": 30, "host": 2 })).unwrap(), "02:50:00:30:02:01");
        let last = json!({ "vlan": 4094, "host": 255, "nic": 2, "environment": "prod" });
        assert_eq!(spelled(last).unwrap(), "02:54:40:94:ff:02");
        assert_eq!(spelled(json!({ "vlan": 4095, "host": 1 })), None);
    }
}
