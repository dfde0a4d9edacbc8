"""/pools"""

from typing import Any

from ..errors import Refusal
from ..front import formats
from ..front.routes import Call, route
from ..model.cluster import Pool
from ..model.properties import split_list
from .nodes import guest_resources

MANAGE = "/pool/{poolid} Pool.Allocate"
CHANGES = "comment vms storage delete allow-move"


@route("GET", "/pools/{poolid}", "type", needs="/pool/{poolid} Pool.Audit")
def show(call: Call) -> dict[str, Any]:
    name, cluster = call["poolid"], call.cluster
    call.need(f"/pool/{name}", "Pool.Audit")
    cluster.check_pool(name)
    members = [each for each in guest_resources(call) if cluster.guests[each["vmid"]].pool == name]
    members += [{"type": "storage", "storage": each} for each in cluster.pools[name].storages]
    members = [each for each in members if call.get("type", each["type"]) == each["type"]]
    return summary(name, cluster.pools[name]) | {"members": members}


def summary(name: str, pool: Pool) -> dict[str, Any]:
    return {"poolid": name} | ({"comment": pool.comment} if pool.comment else {})


@route("GET", "/pools", "poolid type")
def index(call: Call) -> list[dict[str, Any]]:
    if call.get("poolid"):
        return [show(call)]
    pools = sorted(call.cluster.pools.items())
    return [summary(name, pool) for name, pool in pools if call.may(f"/pool/{name}", "Pool.Audit")]


@route("POST", "/pools", "poolid! comment", needs=MANAGE)
def create(call: Call) -> None:
    if call["poolid"] in call.cluster.pools:
        raise Refusal(f"create pool failed: pool '{call['poolid']}' already exists")
    if call.cluster.profile.is_9 and not call["poolid"][0].isalpha():
        raise Refusal("create pool failed: pool name must start with a letter")
    call.cluster.pools[call["poolid"]] = Pool(call.get("comment", ""))


def existing(call: Call, action: str) -> Pool:
    if call["poolid"] not in call.cluster.pools:
        raise Refusal(f"{action} failed: pool '{call['poolid']}' does not exist")
    return call.cluster.pools[call["poolid"]]


@route("PUT", "/pools", f"poolid! {CHANGES}", MANAGE, {"vms": formats.list_of(formats.vmid)})
@route("PUT", "/pools/{poolid}", CHANGES, MANAGE, {"vms": formats.list_of(formats.vmid)})
def update(call: Call) -> None:
    pool, name, leaving = existing(call, "update pools"), call["poolid"], call.flag("delete")
    vmids = [int(vmid) for vmid in split_list(call.get("vms"))]
    for vmid in vmids:
        call.need(f"/vms/{vmid}", "Permissions.Modify|VM.Allocate")
        if problem := objection(call, vmid):
            raise Refusal(f"update pools failed: {problem}")
    for vmid in vmids:
        call.cluster.guests[vmid].pool = None if leaving else name
    storages = {call.cluster.storage(each).name for each in split_list(call.get("storage"))}
    pool.storages = pool.storages - storages if leaving else pool.storages | storages
    pool.comment = call.get("comment", pool.comment)


def objection(call: Call, vmid: int) -> str | None:
    if not (guest := call.cluster.guests.get(vmid)):
        return f"no such VM '{vmid}'"
    if call.flag("delete"):
        return None if guest.pool == call["poolid"] else f"VM {vmid} is not a pool member"
    if guest.pool == call["poolid"]:
        return f"VM {vmid} is already a pool member"
    if guest.pool and not call.flag("allow-move"):
        return f"VM {vmid} belongs already to pool '{guest.pool}' and 'allow-move' is not set"
    return None


@route("DELETE", "/pools", "poolid!", needs=MANAGE)
@route("DELETE", "/pools/{poolid}", needs=MANAGE)
def delete(call: Call) -> None:
    pool, name = existing(call, "delete pool"), call["poolid"]
    members = [f"VM {vmid}" for vmid, guest in call.cluster.guests.items() if guest.pool == name]
    members += [f"storage '{each}'" for each in pool.storages]
    if members:
        raise Refusal(f"delete pool failed: pool '{name}' is not empty (contains {members[0]})")
    del call.cluster.pools[name]
    call.cluster.access.forget(f"/pool/{name}")
