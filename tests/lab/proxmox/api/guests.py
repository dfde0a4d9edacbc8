"""Reads, converts, moves and destroys guests."""

from typing import Any

from ..errors import BadParameters, Refusal
from ..front import formats
from ..front.routes import GUEST, NODE, VM, Call, route
from ..guest_os import drive
from ..model.cluster import NODES, statistics
from ..model.guest import Config, Guest, drives, is_cd, own_drives
from ..model.properties import split_list
from ..model.tasks import Task
from .create import make_template

NUMBERS = {
    *("acpi", "balloon", "ciupgrade", "console", "cores", "cpuunits", "kvm", "localtime", "numa"),
    *("onboot", "protection", "reboot", "shares", "sockets", "swap", "tablet", "template", "tty"),
    *("unprivileged", "vcpus"),
}


def shown(kind: str, config: Config) -> dict[str, Any]:
    numbers = NUMBERS | ({"memory"} if kind == "lxc" else set())
    values = {key: int(value) if key in numbers else value for key, value in config.items()}
    return values | ({"cipassword": "*" * 10} if "cipassword" in config else {})


def summary(guest: Guest) -> dict[str, Any]:
    entry = statistics(guest) | {"vmid": guest.vmid}
    entry["cpus"] = entry.pop("maxcpu")
    if not entry["template"]:
        del entry["template"]
    return entry | {key: guest.config[key] for key in ("tags", "lock") if key in guest.config}


@route("GET", NODE + "/{kind}", "qemu:full")
def index(call: Call) -> list[dict[str, Any]]:
    return [
        summary(guest)
        for guest in call.cluster.guests.values()
        if (guest.node, guest.kind) == (call.node, call.kind)
        and call.may(f"/vms/{guest.vmid}", "VM.Audit")
    ]


@route("GET", GUEST + "/status/current", needs="VM.Audit")
def status(call: Call) -> dict[str, Any]:
    guest = call.guest()
    entry = summary(guest) | {"ha": {"managed": 0}}
    entry |= {"qmpstatus": guest.status} if guest.is_vm else {"type": "lxc"}
    return entry | ({"agent": 1} if guest.has_agent_port else {})


@route("GET", GUEST + "/config", "current snapshot", "VM.Audit")
def config(call: Call) -> dict[str, Any]:
    guest = call.guest()
    values = guest.config if call.flag("current") else guest.wanted()
    if name := call.get("snapshot"):
        if name not in guest.snapshots:
            raise Refusal(f"snapshot '{name}' does not exist")
        values = guest.snapshots[name].config
    return shown(guest.kind, values) | {"digest": guest.digest()}


@route("GET", GUEST + "/pending", needs="VM.Audit")
def pending(call: Call) -> list[dict[str, Any]]:
    guest = call.guest()
    now, wanted = shown(guest.kind, guest.config), shown(guest.kind, guest.wanted())
    entries = [{"key": "digest", "value": guest.digest()}]
    for key in now | wanted:
        entry = {"key": key} | ({"value": now[key]} if key in now else {})
        if key in guest.pending:
            entry |= {"pending": wanted[key]} if key in wanted else {"delete": 1}
        entries.append(entry)
    return entries


@route(
    "GET",
    VM + "/cloudinit/dump",
    "type!",
    "VM.Audit",
    {"type": formats.one_of("user", "network", "meta")},
)
def cloud_init_dump(call: Call) -> str:
    guest = call.guest()
    files = {"user-data": drive.user_data(guest), "network-config": drive.network_config(guest)}
    return (files | {"meta-data": drive.meta_data(files)})[drive.FILE_OF_PART[call["type"]]]


@route("PUT", VM + "/cloudinit", needs="VM.Config.Cloudinit")
def regenerate_cloud_init(call: Call) -> None:
    """The guest reads its drive only when it boots, so all that shows is whether this fails."""
    drive.attached(call.cluster, call.unlocked_guest())


@route("POST", VM + "/template", needs="VM.Allocate")
def template(call: Call) -> str:
    def check() -> Guest:
        guest = call.unlocked_guest()
        if guest.snapshots:
            raise Refusal("unable to create template, because VM contains snapshots")
        if guest.is_template:
            raise Refusal("you can't convert a template to a template")
        if guest.is_running:
            raise Refusal("you can't convert a VM to template if VM is running")
        return guest

    def work(task: Task) -> None:
        with call.config_lock(task):
            make_template(call, check())

    check()
    return call.start("qmtemplate", work)


@route("POST", VM + "/migrate", "target! online with-local-disks", "VM.Migrate")
def migrate(call: Call) -> str:
    guest, target = call.unlocked_guest(), call["target"]
    if target == call.node:
        raise BadParameters({"target": "target is local node."})
    if target not in NODES:
        raise Refusal(f"no such cluster node '{target}'")
    if guest.is_running and not call.flag("online"):
        raise Refusal("can't migrate running VM without --online")

    def work(task: Task) -> None:
        with call.config_lock(task, seconds=5):
            for key, volid, _ in drives(call.unlocked_guest().config):
                if ":" not in volid or call.cluster.storage(volid).shared:
                    continue
                live = guest.is_running and not call.flag("with-local-disks")
                if live or is_cd(guest.config[key]):
                    task.log.append(f"can't migrate local disk '{volid}'")
                    raise Refusal("migration aborted")
            task.work_for(5)
            call.cluster.move_guest(guest, target)

    return call.start("qmigrate", work)


@route("DELETE", GUEST, "purge destroy-unreferenced-disks qemu:skiplock lxc:force", "VM.Allocate")
def destroy(call: Call) -> str:
    cluster = call.cluster

    def check() -> Guest:
        guest = call.guest()
        guest.check_unprotected(f"can't remove {guest.title}")
        if guest.is_running and guest.is_vm:
            raise Refusal(f"{guest.title} is running - destroy failed")
        if guest.is_running and not call.flag("force"):
            raise Refusal(f"unable to destroy {guest.title} - container is running")
        return guest

    def work(task: Task) -> None:
        with call.config_lock(task, seconds=2):
            check()
            guest = call.unlocked_guest()
            for _, volid, _ in own_drives(guest.config):
                if cluster.storage(volid).has_linked_clones(guest.node, volid):
                    raise Refusal(f"base volume '{volid}' is still in use by linked cloned")
            task.work_for(1)
            cluster.remove_guest(guest, call.flag("destroy-unreferenced-disks"))
            cluster.access.forget(f"/vms/{guest.vmid}")
            if call.flag("purge"):
                purge_from_jobs(call)

    return call.start(check().task_type("destroy"), work)


def purge_from_jobs(call: Call) -> None:
    for name, job in list(call.cluster.jobs.items()):
        if "vmid" in job:
            job["vmid"] = ",".join(each for each in split_list(job["vmid"]) if each != call["vmid"])
            if not job["vmid"]:
                del call.cluster.jobs[name]
