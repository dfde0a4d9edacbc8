//! Reads addresses, networks and ranges, and counts in them.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use hl_engine::{Error, Result, parsed_from_text};
use ipnet::IpNet;

const LONGEST_RANGE: u128 = 1 << 16;

fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// The address of this number in the same family as `like`.
fn numbered(like: IpAddr, number: u128) -> Option<IpAddr> {
    match like {
        IpAddr::V4(_) => u32::try_from(number).ok().map(|bits| Ipv4Addr::from_bits(bits).into()),
        IpAddr::V6(_) => Some(Ipv6Addr::from_bits(number).into()),
    }
}

fn shifted(ip: IpAddr, by: i64) -> Option<IpAddr> {
    numbered(ip, number(ip).checked_add_signed(by.into())?)
}

/// With or without a prefix length.
pub struct Address {
    pub ip: IpAddr,
    network: Option<IpNet>,
}

parsed_from_text!(Address, "an address");

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = text.trim().parse::<IpNet>().ok();
        let ip = network.map(|network| network.addr()).or_else(|| text.trim().parse().ok());
        ip.map(|ip| Self { ip, network }).ok_or_else(|| format!("`{text}` is not an address like \"10.0.0.5\""))
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.network {
            Some(network) => write!(f, "{}/{}", self.ip, network.prefix_len()),
            None => self.ip.fmt(f),
        }
    }
}

impl Address {
    pub fn add(&self, count: i64) -> Result<Self> {
        let ip = shifted(self.ip, count).filter(|ip| self.network.is_none_or(|network| network.contains(ip)));
        let ip = ip.ok_or_else(|| Error::usage(format!("{self} plus {count} is outside its network")))?;
        Ok(Self { ip, network: self.network })
    }
}

pub struct Network(pub IpNet);

parsed_from_text!(Network, "a CIDR");

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| format!("`{text}` is not a CIDR like \"10.0.0.0/24\""))
    }
}

impl Network {
    pub fn host(&self, number: i64) -> Result<IpAddr> {
        let ip = if number < 0 { shifted(self.0.broadcast(), number + 1) } else { shifted(self.0.network(), number) };
        ip.filter(|ip| self.0.contains(ip))
            .ok_or_else(|| Error::usage(format!("{} is too small to have an address {number}", self.0.trunc())))
    }

    pub fn subnet(&self, prefix: u8, index: u64) -> Result<IpNet> {
        let (whole, shortest, longest) = (self.0.trunc(), self.0.prefix_len(), self.0.max_prefix_len());
        if !(shortest..=longest).contains(&prefix) {
            return Err(Error::usage(format!("a part of {whole} has a prefix length from {shortest} to {longest}")));
        }
        let index = u128::from(index);
        let exists = index.unbounded_shr((prefix - shortest).into()) == 0;
        let start = number(whole.addr()) | index.unbounded_shl((longest - prefix).into());
        let part = numbered(whole.addr(), start).filter(|_| exists).and_then(|start| IpNet::new(start, prefix).ok());
        part.ok_or_else(|| Error::usage(format!("{whole} is too small to have a /{prefix} of the number {index}")))
    }
}

/// Both ends are in it.
pub struct Range(IpAddr, IpAddr);

parsed_from_text!(Range, "a range of addresses");

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ends = || -> Option<(IpAddr, IpAddr)> {
            let Some((first, last)) = text.split_once('-') else {
                let network: IpNet = text.trim().parse().ok()?;
                return network.hosts().next().zip(network.hosts().next_back());
            };
            let (first, last) = (first.trim(), last.trim());
            let in_full = || format!("{}.{last}", first.rsplit_once('.')?.0).parse().ok();
            Some((first.parse().ok()?, last.parse().ok().or_else(in_full)?))
        };
        match ends().filter(|(first, last)| first.is_ipv4() == last.is_ipv4() && first <= last) {
            Some((first, last)) if number(last) - number(first) < LONGEST_RANGE => Ok(Self(first, last)),
            Some(_) => Err(format!("`{text}` has more than {LONGEST_RANGE} addresses")),
            None => Err(format!("`{text}` is not a range like \"10.0.0.10-10.0.0.20\", nor a CIDR")),
        }
    }
}

impl Range {
    pub fn addresses(&self) -> Vec<String> {
        (number(self.0)..=number(self.1)).filter_map(|it| numbered(self.0, it)).map(|ip| ip.to_string()).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn networks() -> impl Strategy<Value = IpNet> {
        let ips = prop_oneof![any::<u32>().prop_map(|it| Ipv4Addr::from(it).into()), any::<u128>().prop_map(v6)];
        (ips, 0..=128u8).prop_map(|(ip, prefix): (IpAddr, u8)| {
            IpNet::new(ip, if ip.is_ipv4() { prefix / 4 } else { prefix }).unwrap()
        })
    }

    fn v6(bits: u128) -> IpAddr {
        Ipv6Addr::from(bits).into()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn subnets_are_those_that_counting_gives(network in networks(), more in 0..6u8, index in 0..40u64) {
            let prefix = network.prefix_len() + more;
            let counted = network.subnets(prefix).ok().and_then(|mut parts| parts.nth(index as usize));
            prop_assert_eq!(Network(network).subnet(prefix, index).ok(), counted);
        }

        #[test]
        fn no_count_leaves_the_network(network in networks(), count in prop_oneof![-300..300i64, any::<i64>()]) {
            let added = network.to_string().parse::<Address>().unwrap().add(count).map(|address| address.ip);
            for ip in [Network(network).host(count), added].into_iter().flatten() {
                prop_assert!(network.contains(&ip));
            }
        }
    }
}
