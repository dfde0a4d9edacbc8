"""A guest's snapshots."""

from typing import Any

from ..errors import Refusal
from ..front import formats
from ..front.routes import GUEST, Call, route
from ..model import properties
from ..model.guest import UNUSED, Guest, Saved, disks
from ..model.tasks import Task
from . import options, power
from .guests import shown

SNAPSHOTS = GUEST + "/snapshot"
SNAPSHOT = SNAPSHOTS + "/{snapname}"


def find(call: Call) -> tuple[Guest, Saved]:
    guest = call.guest()
    if call["snapname"] not in guest.snapshots:
        raise Refusal(f"snapshot '{call['snapname']}' does not exist")
    return guest, guest.snapshots[call["snapname"]]


def parent(config: dict[str, str]) -> dict[str, str]:
    return {"parent": config["parent"]} if "parent" in config else {}


@route("GET", SNAPSHOTS, needs="VM.Audit")
def index(call: Call) -> list[dict[str, Any]]:
    guest = call.guest()
    here = {"name": "current", "description": "You are here!", "digest": guest.digest()}
    return [
        {"name": name, "description": saved.description, "snaptime": saved.time}
        | ({"vmstate": int(saved.with_memory)} if guest.is_vm else {})
        | parent(saved.config)
        for name, saved in guest.snapshots.items()
    ] + [here | {"running": int(guest.is_running)} | parent(guest.config)]


@route("POST", SNAPSHOTS, "snapname! description qemu:vmstate", "VM.Snapshot")
def take(call: Call) -> str:
    name, cluster = call["snapname"], call.cluster
    if name == "current" or name.lower() == "pending":
        raise Refusal(f"unable to use snapshot name '{name}' (reserved name)")

    def work(task: Task) -> None:
        guest = call.guest()
        if guest.is_template:
            raise Refusal("you can't take a snapshot if it's a template")
        with call.config_lock(task, seconds=2), cluster.marked(guest, "snapshot"):
            if name in guest.snapshots:
                raise Refusal(f"snapshot name '{name}' already used")
            for _, volid, _ in disks(guest.config):
                if not cluster.storage(volid).can_snapshot(cluster.volume(guest.node, volid)):
                    raise Refusal("snapshot feature is not available")
            task.work_for(2)
            with_memory = call.flag("vmstate") and guest.is_running
            guest.snapshots[name] = guest.save(described(call), with_memory)
            guest.config["parent"] = name

    return call.start(call.guest().task_type("snapshot"), work)


def described(call: Call) -> str:
    text = call.get("description", "")
    return text and options.normal(call.kind, "description", text)


@route("GET", SNAPSHOT + "/config", needs="VM.Snapshot|VM.Snapshot.Rollback|VM.Audit")
def config(call: Call) -> dict[str, Any]:
    guest, saved = find(call)
    details = {"snaptime": saved.time, "description": saved.description}
    return shown(guest.kind, saved.config) | details


@route("PUT", SNAPSHOT + "/config", "description", "VM.Snapshot")
def describe(call: Call) -> None:
    call.unlocked_guest()
    find(call)[1].description = described(call)


@route("DELETE", SNAPSHOT, "force", "VM.Snapshot")
def delete(call: Call) -> str:
    def work(task: Task) -> None:
        guest, saved = find(call)
        with call.config_lock(task), call.cluster.marked(guest, "snapshot-delete"):
            task.work_for(1)
            del guest.snapshots[call["snapname"]]
            for child in [guest.config, *(each.config for each in guest.snapshots.values())]:
                if child.get("parent") == call["snapname"]:
                    del child["parent"]
                    child |= parent(saved.config)

    return call.start(call.guest().task_type("delsnapshot"), work)


@route(
    "POST",
    SNAPSHOT + "/rollback",
    "start",
    "VM.Snapshot|VM.Snapshot.Rollback",
    {"start": formats.boolean},
)
def rollback(call: Call) -> str:
    name, cluster = call["snapname"], call.cluster

    def work(task: Task) -> None:
        guest, saved = find(call)
        for _, volid, _ in disks(saved.config):
            if cluster.storage(volid).type == "zfspool" and name != list(guest.snapshots)[-1]:
                raise Refusal(f"can't rollback, '{name}' is not most recent snapshot on '{volid}'")
        with call.config_lock(task, seconds=2), cluster.marked(guest, "rollback"):
            guest.system.cut_power()
            task.work_for(2)
            return_to(call, guest, saved)
        if saved.with_memory:
            power.power_on(cluster, guest)
        elif call.flag("start"):
            power.start_in_task(call, guest)

    return call.start(call.guest().task_type("rollback"), work)


def return_to(call: Call, guest: Guest, saved: Saved) -> None:
    """The description stays as it is now, and disks added since become unused."""
    later = {volid for _, volid, _ in disks(guest.config)}
    kept = {k: v for k, v in guest.config.items() if k == "description" or UNUSED.fullmatch(k)}
    earlier = {key: value for key, value in saved.config.items() if key != "description"}
    guest.config, guest.pending = earlier | kept | {"parent": call["snapname"]}, {}
    for _, volid, fields in disks(guest.config):
        call.cluster.volume(guest.node, volid).size = properties.parse_size(fields["size"])
        later.discard(volid)
    for volid in sorted(later):
        guest.keep_unused(volid)
    guest.system.replace_disk(saved.disk)
