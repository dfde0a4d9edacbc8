"""The cluster as a whole, and its nodes."""

import itertools
from typing import Any

from ..errors import BadParameters
from ..front import formats
from ..front.routes import NODE, Call, route
from ..model.cluster import ENTRY_NODE, NODES
from ..model.properties import GIB

CPUS, MEMORY = 32, 128 * GIB


def is_online(call: Call, node: str) -> bool:
    down = (fault for fault in call.cluster.faults.active if fault.name == "node-down")
    return node == ENTRY_NODE or not any(f.count != 0 and f.matches({"node": node}) for f in down)


def address(node: str) -> str:
    return f"192.168.1.{2 + NODES.index(node)}"


@route("GET", "/version")
@route("GET", NODE + "/version")
def version(call: Call) -> dict[str, str]:
    number = call.cluster.profile.version
    return {"version": number, "release": number.rpartition(".")[0], "repoid": "1ab01ab01ab01ab0"}


@route("GET", "/nodes")
def nodes(call: Call) -> list[dict[str, Any]]:
    return [
        {"node": node, "id": f"node/{node}", "type": "node", "status": "offline"}
        | ({"status": "online", "maxcpu": CPUS, "maxmem": MEMORY} if is_online(call, node) else {})
        for node in NODES
    ]


@route("GET", NODE + "/status", needs="/nodes/{node} Sys.Audit")
def node_status(call: Call) -> dict[str, Any]:
    return {
        "pveversion": f"pve-manager/{call.cluster.profile.version}/1ab01ab01ab01ab0",
        "cpuinfo": {"cpus": CPUS},
        "memory": {"total": MEMORY},
        "uptime": int(call.cluster.clock.now()),
    }


def may_see_bridge(call: Call, name: str) -> bool:
    """A right on one of its VLANs is enough."""
    bridge = f"/sdn/zones/localnetwork/{name}"
    vlans = (path for path, _, _ in call.cluster.access.acl if path.startswith(f"{bridge}/"))
    return any(call.may(path, "SDN.Audit|SDN.Use") for path in [bridge, *vlans])


@route("GET", NODE + "/network", "type")
def network(call: Call) -> list[dict[str, Any]]:
    bridges = [
        {"iface": name, "type": "bridge", "active": 1, "autostart": 1}
        | ({"bridge_vlan_aware": 1, "cidr": f"{address(call.node)}/24"} if name == "vmbr0" else {})
        for name in sorted(call.cluster.bridges[call.node])
        if may_see_bridge(call, name)
    ]
    links = [*bridges, {"iface": "eno1", "type": "eth", "active": 1}]
    wanted = call.get("type", "").removeprefix("any_").removeprefix("local_")
    return [link for link in links if wanted in ("", link["type"])]


@route("GET", "/cluster/status", needs="/ Sys.Audit")
def cluster_status(call: Call) -> list[dict[str, Any]]:
    quorate = not any(fault.name == "no-quorum" for fault in call.cluster.faults.active)
    whole = {"type": "cluster", "id": "cluster", "name": "lab", "nodes": len(NODES)}
    return [whole | {"quorate": int(quorate)}] + [
        {"type": "node", "id": f"node/{node}", "name": node, "ip": address(node)}
        | {"online": int(is_online(call, node)), "local": int(node == ENTRY_NODE)}
        for node in NODES
    ]


@route("GET", "/cluster/nextid", "vmid")
def next_id(call: Call) -> str:
    if call.get("vmid") is None:
        return str(next(vmid for vmid in itertools.count(100) if vmid not in call.cluster.guests))
    if call.vmid in call.cluster.guests:
        raise BadParameters({"vmid": f"VM {call.vmid} already exists"})
    return call["vmid"]


def guest_resources(call: Call) -> list[dict[str, Any]]:
    """Place, pool, tags and lock are current. The rest is as old as the statistics."""
    found = []
    for vmid, guest in sorted(call.cluster.guests.items()):
        entry = {"id": f"{guest.kind}/{vmid}", "vmid": vmid, "type": guest.kind, "node": guest.node}
        entry |= call.cluster.statistics.get(vmid, {"status": "unknown"})
        entry |= {} if is_online(call, guest.node) else {"status": "unknown"}
        entry |= {key: guest.config[key] for key in ("tags", "lock") if key in guest.config}
        if guest.pool and call.may(f"/pool/{guest.pool}", "Pool.Audit"):
            entry["pool"] = guest.pool
        if call.may(f"/vms/{vmid}", "VM.Audit"):
            found.append(entry)
    return found


@route(
    "GET",
    "/cluster/resources",
    "type",
    checks={"type": formats.one_of("vm", "storage", "node", "sdn")},
)
def resources(call: Call) -> list[dict[str, Any]]:
    storages = [
        {"id": f"storage/{node}/{name}", "type": "storage", "storage": name, "node": node}
        | {"content": ",".join(each.content), "plugintype": each.type, "shared": int(each.shared)}
        | {"status": "available"}
        for node in NODES
        for name, each in call.cluster.storages.items()
        if call.may(f"/storage/{name}", "Datastore.Audit")
    ]
    groups = {"vm": guest_resources(call), "node": nodes(call), "storage": storages}
    return [entry for kind in groups if call.get("type", kind) == kind for entry in groups[kind]]
