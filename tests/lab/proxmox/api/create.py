"""Makes a guest, from nothing or from a backup."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import BadParameters, Refusal
from ..front import formats
from ..front.routes import NODE, Call, route
from ..model import properties
from ..model.guest import DRIVE, NIC, Config, Guest, Saved, is_cloud_init, own_drives
from ..model.seeding import add_stranger
from ..model.tasks import Task
from . import configure, drives, options, power
from .storages import check_access

Fill = Callable[[Task, Guest], None]


def race_for_id(call: Call, vmid: int) -> None:
    fault = call.cluster.faults.fires("id-taken", vmid=vmid)
    if fault and vmid not in call.cluster.guests:
        add_stranger(call.cluster, vmid, fault.settings.get("on", call.node), name="stranger")


def claim(call: Call, action: str) -> Guest:
    """Locks the id before the reply."""
    cluster = call.cluster
    cluster.check_pool(call.get("pool"))
    if call.flag("start") and call.kind == "qemu":
        call.need_on_guest("VM.PowerMgmt")
    race_for_id(call, call.vmid)
    other = cluster.guests.get(call.vmid)
    replaces = other and action == "restore" and call.flag("force")
    call.need_on_guest("VM.Allocate|VM.Backup" if replaces else "VM.Allocate")
    with failing_to(call, action):
        if other and not (replaces and (other.node, other.kind) == (call.node, call.kind)):
            raise Refusal(f"{other.title} already exists on node '{other.node}'")
        guest = other or cluster.add_guest(call.vmid, call.kind, call.node, {})
        guest.check_unlocked()
    if not guest.is_vm:
        check_replaceable(guest)
    guest.config["lock"] = "create"
    return guest


@contextmanager
def failing_to(call: Call, action: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        noun = "VM" if call.kind == "qemu" else "CT"
        raise Refusal(f"unable to {action} {noun} {call.vmid} - {refusal}") from refusal


def check_replaceable(guest: Guest) -> None:
    guest.check_unprotected(f"unable to restore {guest.title}")
    if guest.is_running and guest.is_vm:
        raise Refusal(f"unable to restore {guest.title} - vm is running")
    if guest.is_running:
        raise Refusal("can't overwrite running container")


def make(call: Call, action: str, fill: Fill) -> str:
    guest = claim(call, action)
    # A VM whose restore fails is left behind, even if it has nothing in it.
    survives_failure = len(guest.config) > 1 or (guest.is_vm and action == "restore")

    def work(task: Task) -> None:
        try:
            with call.config_lock(task, seconds=drives.SECONDS_TO_COPY):
                check_replaceable(guest)
                task.work_for(0.3)
                with failing_to(call, action):
                    task.meet_faults()
                    fill(task, guest)
        except Refusal:
            guest.config.pop("lock", None)
            if not survives_failure:
                call.cluster.remove_guest(guest)
            raise
        guest.config.pop("lock", None)
        guest.pool = call.get("pool", guest.pool)
        if call.flag("template"):
            make_template(call, guest)
        elif call.flag("start"):
            power.start_in_task(call, guest)

    task = call.new_task(guest.task_type(action))
    return call.cluster.tasks.start(task, work, meets_faults_itself=True)


def make_template(call: Call, guest: Guest) -> None:
    guest.config["template"] = "1"
    for key, volid, fields in own_drives(guest.config):
        if not is_cloud_init(volid):
            base = call.cluster.storage(volid).make_base(guest.node, volid)
            guest.config[key] = properties.join(base, fields)


def checked_options(call: Call) -> Config:
    values = options.normalised(call.kind, options.given(call))
    # A new VM's drives need rights on the storage alone, and its tags are checked in the task.
    unchecked = {"tags", *filter(DRIVE.fullmatch, values)} if call.kind == "qemu" else set()
    options.check_privileges(call, {k: v for k, v in values.items() if k not in unchecked})
    drives.check(call, values)
    return values


def build(call: Call, task: Task, guest: Guest, values: Config) -> None:
    """The configuration appears whole, once every disk is there."""
    values = dict(values)
    for key in sorted(filter(DRIVE.fullmatch, values)):
        values[key] = drives.realise(call, task, guest, key, values[key])
    if call.get("tags"):
        options.check_privileges(call, {"tags": call["tags"]})
    guest.config = {key: value for key, value in values.items() if value} | {"lock": "create"}


def restore(call: Call, archive: str, values: Config) -> str:
    volume = call.cluster.volume(call.node, archive)
    check_access(call, volume)
    if not (saved := volume.backup) or saved.kind != call.kind:
        raise Refusal(f"unable to use volume {archive} - content type needs to be 'backup'")
    if storage := call.get("storage"):
        drives.storage_for_disks(call, storage)

    def fill(task: Task, guest: Guest) -> None:
        for _, volid, _ in own_drives(guest.config):
            call.cluster.free_volume(guest.node, volid)
        guest.config, guest.snapshots, guest.pending = {"lock": "create"}, {}, {}
        task.work_for(drives.SECONDS_TO_COPY)
        build(call, task, guest, restored_config(call, saved) | values)
        guest.system.replace_disk(saved.disk)

    return make(call, "restore", fill)


def restored_config(call: Call, saved: Saved) -> Config:
    config = {key: value for key, value in saved.config.items() if key != "parent"}
    # A container's disks go to `local` unless told otherwise; a VM's go where they were.
    target = call.get("storage", None if call.kind == "qemu" else "local")
    for key, volid, fields in own_drives(config):
        storage = drives.storage_for_disks(call, target or volid)
        size = properties.parse_size(fields.pop("size", "0")) / properties.GIB
        wanted = "cloudinit" if is_cloud_init(volid) else f"{size:.12f}"
        config[key] = properties.join(f"{storage.name}:{wanted}", fields)
    return with_new_macs(call.kind, config) if call.flag("unique") else config


def with_new_macs(kind: str, config: Config) -> Config:
    def renewed(value: str) -> str:
        if kind == "qemu":
            return properties.print_nic(properties.parse_nic(value) | {"macaddr": ""})
        fields = properties.parse(value) | {"hwaddr": properties.random_mac()}
        return properties.print_container_nic(fields)

    return {key: renewed(value) if NIC.fullmatch(key) else value for key, value in config.items()}


@route(
    "POST",
    NODE + "/qemu",
    f"vmid! {options.NAMES['qemu']} pool start archive storage force unique bwlimit",
    checks={"start": formats.boolean},
)
def create_vm(call: Call) -> str:
    values = checked_options(call)
    if archive := call.get("archive"):
        if slot := next(filter(DRIVE.fullmatch, values), None):
            raise BadParameters({slot: "option conflicts with option 'archive'"})
        return restore(call, archive, values)

    def fill(task: Task, guest: Guest) -> None:
        configure.check_boot_order(values)
        devices = [key for key, _, _ in own_drives(values) if "cloudinit" not in values[key]][:1]
        devices += sorted(filter(NIC.fullmatch, values))[:1]
        defaults = {"boot": f"order={';'.join(devices)}"} if devices else {}
        defaults["meta"] = f"creation-qemu=9.2.0,ctime={int(time.time())}"
        build(call, task, guest, defaults | options.new_identity() | values)

    return make(call, "create", fill)
