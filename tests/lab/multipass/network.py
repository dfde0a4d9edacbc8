"""Hands out addresses on the two bridges of network/links.ip."""

import os
import re

from machines import Interface

from . import faults, instance, store
from .errors import DaemonError, UsageError, invalid_arguments
from .instance import Instance

MANAGEMENT_BRIDGE, MANAGEMENT_PREFIX = "mpqemubr0", "10.77.0"
EXTRA_BRIDGE, EXTRA_PREFIX = "labnet", "192.168.50"
STALE_ADDRESS = f"{MANAGEMENT_PREFIX}.254"  # Above the range that is handed out.
FREED = store.HOME / "freed.json"


def parse_interface(spec: str) -> dict[str, str]:
    fields = {"mode": "auto"}
    for field in spec.split(",") if "=" in spec else [f"name={spec}"]:
        key, _, value = field.partition("=")
        if key not in ("name", "mode", "mac"):
            raise UsageError(f"Bad network field: {key}")
        fields[key] = value
    if "name" not in fields:
        raise UsageError("Bad network definition, need at least a 'name' field")
    if fields["mode"] not in ("auto", "manual"):
        raise UsageError(f"Bad network mode '{fields['mode']}', need 'auto' or 'manual'")
    mac = fields.get("mac", f"52:54:00:{os.urandom(3).hex(':')}")
    if not re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", mac.lower()):
        raise UsageError(f"Invalid MAC address: {mac}")
    return fields | {"mac": mac.lower()}


def check_bridges(interfaces: list[dict[str, str]]) -> None:
    if any(each["name"] not in (MANAGEMENT_BRIDGE, EXTRA_BRIDGE) for each in interfaces):
        raise invalid_arguments("Invalid network options supplied")


def check_macs(interfaces: list[dict[str, str]]) -> None:
    used = [i["mac"] for each in instance.recorded().values() for i in each.extra_interfaces]
    for interface in interfaces:
        if interface["mac"] in used:
            raise DaemonError(f"Repeated MAC address {interface['mac']}")
        used.append(interface["mac"])


def free_address() -> str:
    """The lowest, so that addresses are soon reused. Call it with the state locked."""
    used = {each.address for each in instance.recorded().values()}
    for host in range(10, 100):
        if (address := f"{MANAGEMENT_PREFIX}.{host}") not in used:
            return address
    raise DaemonError("no address is left on the network")


def address_for_new(name: str) -> str:
    freed = store.read(FREED).get("address")
    still_free = freed and all(each.address != freed for each in instance.recorded().values())
    return freed if still_free and faults.fires("reused-address", name) else free_address()


def release(address: str) -> None:
    store.write(FREED, {"address": address})


def interfaces_of(owner: Instance) -> list[Interface]:
    # The MAC follows the address, so that a reused address meets no stale ARP entry.
    host = int(owner.address.rpartition(".")[2])
    mac, gateway = f"52:54:00:77:00:{host:02x}", f"{MANAGEMENT_PREFIX}.1"
    interfaces = [Interface(MANAGEMENT_BRIDGE, mac, f"{owner.address}/24", gateway)]
    for interface in owner.extra_interfaces:
        prefix = EXTRA_PREFIX if interface["name"] == EXTRA_BRIDGE else MANAGEMENT_PREFIX
        lease = f"{prefix}.{host + 100}/24" if interface["mode"] == "auto" else ""
        interfaces.append(Interface(interface["name"], interface["mac"], lease))
    return interfaces
