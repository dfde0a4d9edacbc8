"""Which changes a running guest takes at once, and what applying one does to its volumes."""

import re

from . import properties
from .cluster import Cluster
from .guest import DRIVE, NIC, UNUSED, Guest, is_cd, is_cloud_init

AT_ONCE = {
    "qemu": r"description|hookscript|lock|name|onboot|protection|shares|startup|tags|tablet"
    r"|cpulimit|cpuunits|balloon|ci.*|ipconfig\d+|nameserver|searchdomain|sshkeys",
    "lxc": r"description|hookscript|lock|hostname|onboot|protection|startup|tags"
    r"|cores|cpulimit|cpuunits|memory|swap",
}
FIXED_WHILE_RUNNING = ("aio", "cache", "discard", "iothread", "ro", "ssd")


def can_hot_plug(guest: Guest, key: str, new: str | None) -> bool:
    setting, old = guest.config.get("hotplug", "1"), guest.config.get(key)
    features = properties.split_list("network,disk,usb" if setting == "1" else setting)
    if re.fullmatch(AT_ONCE[guest.kind], key) or UNUSED.fullmatch(key):
        return True
    if NIC.fullmatch(key):
        return "network" in features
    if not DRIVE.fullmatch(key):
        return key == "memory" and "memory" in features
    if not guest.is_vm:
        return old is None
    if old and new:
        (old_volid, before), (new_volid, after) = map(properties.parse_drive, (old, new))
        if before.get("media") == after.get("media") == "cdrom":
            return True
        if old_volid == new_volid:
            return all(before.get(name) == after.get(name) for name in FIXED_WHILE_RUNNING)
    return "disk" in features and key.startswith(("scsi", "virtio"))


def apply_pending(cluster: Cluster, guest: Guest) -> None:
    for key, new in list(guest.pending.items()):
        if new == guest.config.get(key) or not guest.is_running or can_hot_plug(guest, key, new):
            del guest.pending[key]
            apply(cluster, guest, key, new)


def apply(cluster: Cluster, guest: Guest, key: str, new: str | None) -> None:
    old = guest.config.pop(key, None)
    if new:
        guest.config[key] = new
    if UNUSED.fullmatch(key) and old and not new:
        cluster.free_volume(guest.node, old)
    if not DRIVE.fullmatch(key):
        return
    attached = properties.parse_drive(new)[0] if new else None
    guest.config = {
        k: v for k, v in guest.config.items() if not (UNUSED.fullmatch(k) and v == attached)
    }
    if old and not is_cd(old) and (detached := properties.parse_drive(old)[0]) != attached:
        if is_cloud_init(detached):
            cluster.free_volume(guest.node, detached)
        elif ":" in detached:
            guest.keep_unused(detached)
