//! Addresses and networks, IPv4 and IPv6.

mod address;

use std::net::IpAddr;

use hl_engine::{Cx, Library, Result};
use ipnet::IpNet;

use self::address::{Address, Network, Range};
use super::late::Late;

pub fn declare(library: &mut Library) {
    library
        .function("net::address(address)", async |cx: Cx, it: Late<Address>| it.text(&cx, |it| Ok(it.ip)))
        .doc("An address without its prefix length.")
        .example(r#"let address = net::address("10.0.0.5/24");"#);
    library
        .function("net::prefix(cidr)", async |_: Cx, it: Network| Ok(i64::from(it.0.prefix_len())))
        .doc("The prefix length, as a number.")
        .example(r#"let bits = net::prefix("10.0.0.5/24");"#);
    library
        .function("net::netmask(cidr)", async |cx: Cx, it: Late<Network>| it.text(&cx, |it| Ok(it.0.netmask())))
        .doc("The prefix length as a mask, such as `255.255.255.0`.")
        .example(r#"let mask = net::netmask("10.0.0.0/24");"#);
    library
        .function("net::network(cidr)", async |cx: Cx, it: Late<Network>| it.text(&cx, |it| Ok(it.0.trunc())))
        .doc("The network that an address is in, such as `10.0.0.0/24`.")
        .example(r#"let lan = net::network("10.0.0.5/24");"#);
    library
        .function("net::broadcast(cidr)", async |cx: Cx, it: Late<Network>| it.text(&cx, |it| Ok(it.0.broadcast())))
        .doc("A network's last address.")
        .example(r#"let last = net::broadcast("10.0.0.0/24");"#);
    library
        .function("net::host(cidr, number)", host)
        .doc("The address of this number in a network. 0 is the network's own, and -1 its last.")
        .example(r#"let gateway = net::host("10.0.0.0/24", 1);"#);
    library
        .function("net::add(address, count)", add)
        .doc("The address this many further on. A prefix length is kept, and leaving its network is an error.")
        .example(r#"let third = net::add("10.0.0.50/24", 2);"#);
    library
        .function("net::subnet(cidr, prefix, number)", subnet)
        .doc("One of the smaller networks of this prefix length, counting from 0.")
        .example(r#"let storage = net::subnet("10.0.0.0/16", 24, 3);"#);
    library
        .function("net::range(range)", async |_: Cx, range: Range| Ok(range.addresses()))
        .doc("The addresses of `10.0.0.10-10.0.0.20` or `10.0.0.10-20`, or a network's hosts: 65,536 at most.")
        .example(r#"let pool = net::range("10.0.0.240-250");"#);
    library
        .function("net::contains(cidr, address)", async |_: Cx, net: Network, it: Address| Ok(net.0.contains(&it.ip)))
        .doc("Whether an address is in a network.")
        .example(r#"require(net::contains("10.0.0.0/24", "10.0.0.1"), "the gateway is in another network");"#);
    library
        .function("net::overlaps(cidr, other)", overlaps)
        .doc("Whether two networks have an address in common.")
        .example(r#"require(!net::overlaps("10.0.0.0/24", "10.244.0.0/16"), "the pods' network is taken");"#);
    library
        .function("net::is_address(text)", async |_: Cx, it: Late<String>| Ok(it.needed()?.parse::<IpAddr>().is_ok()))
        .doc("Whether the text is an address with no prefix length.")
        .example(r#"let needs_dns = !net::is_address("nas.lan");"#);
    library
        .function("net::is_cidr(text)", async |_: Cx, it: Late<String>| Ok(it.needed()?.parse::<IpNet>().is_ok()))
        .doc("Whether the text is an address with a prefix length.")
        .example(r#"let is_static = net::is_cidr("10.0.0.5/24");"#);
}

async fn host(cx: Cx, network: Late<Network>, number: i64) -> Result<String> {
    network.text(&cx, |network| network.host(number))
}

async fn add(cx: Cx, address: Late<Address>, count: i64) -> Result<String> {
    address.text(&cx, |address| address.add(count))
}

async fn subnet(cx: Cx, network: Late<Network>, prefix: u8, number: u64) -> Result<String> {
    network.text(&cx, |network| network.subnet(prefix, number))
}

async fn overlaps(_: Cx, Network(one): Network, Network(other): Network) -> Result<bool> {
    Ok(one.contains(&other) || other.contains(&one))
}
