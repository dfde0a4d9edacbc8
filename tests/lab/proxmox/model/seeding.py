"""Guests that someone else made."""

from typing import Any

from ..guest_os import drive
from ..guest_os.modelled import Disk
from . import properties
from .cluster import ENTRY_NODE, Cluster, Pool
from .guest import Guest, disks, drives
from .internet import IMAGE_SIZE


def add_stranger(
    cluster: Cluster,
    vmid: int,
    node: str = ENTRY_NODE,
    type: str = "qemu",
    name: str | None = None,
    running: bool = False,
    template: bool = False,
    agent: bool = False,
    storage: str = "local-lvm",
    pool: str | None = None,
    linked_to: int | None = None,
    config: dict[str, Any] | None = None,
) -> Guest:
    if vmid in cluster.guests:
        raise ValueError(f"guest {vmid} exists")
    base = None
    if linked_to is not None:
        base = cluster.volume(node, disks(cluster.guests[linked_to].config)[0][1])
    place = cluster.storage(base.volid if base else storage)
    content = "images" if type == "qemu" else "rootdir"
    volid = place.new_disk(node, vmid, IMAGE_SIZE, content, base=base).volid
    volid = place.make_base(node, volid) if template else volid
    disk, name = f"{volid},size={properties.print_size(IMAGE_SIZE)}", name or f"guest-{vmid}"
    if type == "qemu":
        settings = {"name": name, "scsi0": disk, "boot": "order=scsi0", "ostype": "l26"}
        settings |= {"scsihw": "virtio-scsi-single", "serial0": "socket", "agent": "1"}
        settings["net0"] = properties.print_nic({"model": "virtio", "bridge": "vmbr0"})
    else:
        settings = {"hostname": name, "rootfs": disk, "unprivileged": "1", "ostype": "debian"}
        settings["net0"] = properties.print_container_nic({"name": "eth0", "bridge": "vmbr0"})
    settings |= {"cores": "1", "memory": "1024"} | ({"template": "1"} if template else {})
    guest = cluster.add_guest(vmid, type, node, settings)
    edit(cluster, guest, config or {})
    guest.system.replace_disk(Disk("scsi0", has_agent=agent))
    if pool:
        cluster.pools.setdefault(pool, Pool())
        guest.pool = pool
    if running:
        guest.system.power_on(drive.attached(cluster, guest))
    return guest


def edit(cluster: Cluster, guest: Guest, changes: dict[str, Any]) -> None:
    """Writes the configuration as it is given, but for `STORAGE:cloudinit`."""
    merged = guest.config | changes
    guest.config = {key: str(value) for key, value in merged.items() if value is not None}
    for key, volid, _ in drives(guest.config):
        if volid.endswith(":cloudinit"):
            storage = cluster.storage(volid)
            volume = storage.new_disk(guest.node, guest.vmid, 4 * properties.MIB, cloud_init=True)
            guest.config[key] = f"{volume.volid},media=cdrom"
