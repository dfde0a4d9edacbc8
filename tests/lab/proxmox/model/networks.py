"""Where each bridge and VLAN leads. network/links.ip has the same, for real machines."""

from typing import NamedTuple

GATEWAY = "192.168.1.1"


class Network(NamedTuple):
    link: str
    dhcp_prefix: str


# VLAN 30 and untagged traffic share a link, since users put 192.168.30.0/24 on either.
NETWORKS = {
    ("vmbr0", None): Network("vmbr0", "192.168.1"),
    ("vmbr0", "30"): Network("vmbr0", "192.168.30"),
    ("vmbr0", "31"): Network("vmbr1", "192.168.31"),
    ("vmbr1", None): Network("vmbr1", "192.168.31"),
    ("vmbr1", "31"): Network("vmbr1", "192.168.31"),
}


def network_of(nic: dict[str, str]) -> Network | None:
    return NETWORKS.get((nic.get("bridge", ""), nic.get("tag")))


def lease(leases: dict[tuple[str, str], str], nic: dict[str, str]) -> str | None:
    """The address that DHCP gives this interface, always the same for one MAC."""
    if not (network := network_of(nic)):
        return None
    key = network.dhcp_prefix, nic["macaddr"].lower()
    pool = (f"{network.dhcp_prefix}.{host}" for host in range(205, 250))
    if key not in leases and (free := next((a for a in pool if a not in leases.values()), None)):
        leases[key] = free
    return leases.get(key)
