"""VMs that are the lab's machines. A data volume is a directory, since they have no disks."""

import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import yaml

from machines import CloudInit, Interface, Machine

from . import cloud_init, kinds
from .controllers.node_driver import GUEST
from .controllers.vms import claims_of, spec_of
from .kinds import Json
from .modelled import ModelledVms
from .objects import dig, label, name_of, uid_of
from .world import Cluster, World

BRIDGE, SUBNET = "vlan100", "192.168.60"


@dataclass
class Guest:
    machine: Machine
    lease: str
    address: str = ""
    is_on: bool = False
    has_agent: bool = False
    is_stopping: bool = False


class RealVms:
    def __init__(self, world: World, volumes: Path) -> None:
        self.clock = world.clock
        self.volumes = volumes
        self.volumes.mkdir(exist_ok=True)
        self.guests: dict[str, Guest] = {}
        self.nodes = ModelledVms()  # Those of guest clusters, which could not get RKE2 here.
        # Not the lowest that is free, so that a new VM does not get its forerunner's address.
        self.leases = (f"{SUBNET}.{host}" for host in cycle(range(100, 250)))

    def start(self, cluster: Cluster, vm: Json) -> None:
        if label(vm, GUEST):
            return self.nodes.start(cluster, vm)
        guest = self.guests.get(uid_of(vm)) or self.create(cluster, vm)
        static = cloud_init.static_address(cloud_init.network_data(cluster.api, vm))
        address = static or f"{guest.lease}/24"
        guest.address = address.partition("/")[0]
        mac = f"52:54:00:60:00:{int(guest.lease.rpartition('.')[2]):02x}"
        guest.machine.power_on([Interface(BRIDGE, mac, address, f"{SUBNET}.1")])
        guest.is_on, guest.has_agent, guest.is_stopping = True, False, False
        threading.Thread(target=self.watch, args=[guest], daemon=True).start()

    def create(self, cluster: Cluster, vm: Json) -> Guest:
        machine = Machine(f"{cluster.name}-{name_of(vm)}-{uid_of(vm)[:4]}")
        machine.create()
        machine.add_agent_port()
        text = cloud_init.user_data(cluster.api, vm)
        config = cloud_init.parse(text)
        if "mounts" in config or "fs_setup" in config:
            disks = self.disks(cluster, vm)
            make_file_systems(disks, config.pop("fs_setup", []))
            mounts = [(disks.get(device), path) for device, path, *_ in config.pop("mounts", [])]
            lines = [f"{disk} {path}\n" for disk, path in mounts if disk and disk.exists()]
            (machine.directory / "volumes").write_text("".join(lines))
            text = "#cloud-config\n" + yaml.safe_dump(config)
        host_name = spec_of(vm).get("hostname") or name_of(vm)
        meta_data = yaml.safe_dump({"instance-id": uid_of(vm), "local-hostname": host_name})
        machine.seed(CloudInit(text, meta_data))
        return self.guests.setdefault(uid_of(vm), Guest(machine, next(self.leases)))

    def disks(self, cluster: Cluster, vm: Json) -> dict[str, Path]:
        """Each volume's directory, by the names that its device would have."""
        found, claims = {}, claims_of(vm)
        disks = dig(spec_of(vm), "domain", "devices", "disks") or []
        for letter, disk in zip("abcdefghijklmnopqrstuvwxyz", disks, strict=False):
            if disk["name"] in claims:
                directory = self.volumes / uid_of(
                    cluster.api.get(kinds.CLAIM, claims[disk["name"]])
                )
                found[f"/dev/vd{letter}"] = directory
                found[f"/dev/disk/by-id/virtio-{disk.get('serial', '')[:20]}"] = directory
        return found

    def watch(self, guest: Guest) -> None:
        while guest.machine.is_on():
            if not guest.has_agent:
                with suppress(OSError):
                    guest.machine.ask_agent("guest-ping")
                    guest.has_agent = True
                    self.clock.wake()
            time.sleep(0.2)
        guest.is_on = False
        self.clock.wake()

    def is_on(self, vm: Json) -> bool:
        guest = self.guests.get(uid_of(vm))
        return guest.is_on if guest else self.nodes.is_on(vm)

    def address(self, vm: Json) -> str | None:
        if guest := self.guests.get(uid_of(vm)):
            return guest.address if guest.has_agent else None
        return self.nodes.address(vm)

    def stop(self, vm: Json, cut_power: bool = False) -> None:
        guest = self.guests.get(uid_of(vm))
        if not guest:
            self.nodes.stop(vm)
        elif cut_power:
            guest.machine.cut_power()
        elif guest.is_on and not guest.is_stopping:
            guest.is_stopping = True
            threading.Thread(target=guest.machine.shut_down, daemon=True).start()

    def keep_only(self, uids: set[str]) -> None:
        self.nodes.keep_only(uids)
        for uid in self.guests.keys() - uids:
            self.guests.pop(uid).machine.remove()
        for directory in self.volumes.iterdir():
            if directory.name not in uids:
                shutil.rmtree(directory)


def make_file_systems(disks: dict[str, Path], wanted: list[Json]) -> None:
    """A blank volume has no directory. cloud-init spares a used one, except in these two cases."""
    for each in wanted:
        if directory := disks.get(each.get("device")):
            if each.get("overwrite") or str(each.get("partition")) == "none":
                shutil.rmtree(directory, ignore_errors=True)
            (directory / "lost+found").mkdir(mode=0o700, parents=True, exist_ok=True)
