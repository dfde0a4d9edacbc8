"""The whole of the stand-in's state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import Refusal
from ..guest_os.modelled import System
from . import properties
from .access import Access
from .clock import Clock
from .faults import Faults
from .guest import Config, Guest, disks
from .locks import Lock
from .profile import Profile
from .storage import Storage, Volume, default_storages
from .tasks import Task, Tasks

NODES = ("pve", "lloyd", "holly", "mable")
ENTRY_NODE = NODES[0]
STATISTICS_SECONDS = 10


@dataclass
class Pool:
    comment: str = ""
    storages: set[str] = field(default_factory=set)


class Cluster:
    def __init__(self, profile: Profile, clock: Clock, directory: Path, polls: int) -> None:
        self.profile, self.clock, self.polls = profile, clock, polls
        self.faults = Faults()
        self.complaints: list[str] = []
        self.requests: list[dict[str, Any]] = []
        self.tasks = Tasks(clock, self.faults, self.complaints)
        self.access = Access(lambda: self.profile)
        self.storages = default_storages(profile, directory / "storage")
        self.bridges = {node: {"vmbr0", "vmbr1"} for node in NODES}
        self.guests: dict[int, Guest] = {}
        self.pools: dict[str, Pool] = {}
        self.jobs: dict[str, dict[str, Any]] = {}
        self.locks: dict[tuple[str, str], Lock] = {}
        self.statistics: dict[int, dict[str, Any]] = {}
        self.leases: dict[tuple[str, str], str] = {}
        self.vm_system: Callable[[Cluster, Guest], System] = System
        self.statistics_round = 0.0
        clock.catch_up = self.catch_up

    def catch_up(self) -> None:
        """Nothing has changed since the round began, so it need not have been taken on time."""
        if (due := self.clock.now() // STATISTICS_SECONDS) != self.statistics_round:
            self.statistics_round = due
            self.refresh_statistics()

    def refresh_statistics(self) -> None:
        self.statistics = {vmid: statistics(guest) for vmid, guest in self.guests.items()}

    def check_quorum(self) -> None:
        if self.faults.fires("no-quorum"):
            raise Refusal("cluster not ready - no quorum?")

    def check_pool(self, name: str | None) -> None:
        if name is not None and name not in self.pools:
            raise Refusal(f"pool '{name}' does not exist")

    def privileges(self, who: str, path: str) -> set[str]:
        kind, _, name = path.strip("/").partition("/")
        pool = None
        if kind == "vms" and name.isdigit() and int(name) in self.guests:
            pool = self.guests[int(name)].pool
        elif kind == "storage":
            pool = next((key for key, each in self.pools.items() if name in each.storages), None)
        return self.access.privileges(who, path, pool)

    def guest(self, node: str, kind: str, vmid: int) -> Guest:
        guest = self.guests.get(vmid)
        if guest is None or (guest.node, guest.kind) != (node, kind):
            folder = "qemu-server" if kind == "qemu" else "lxc"
            raise Refusal(f"Configuration file 'nodes/{node}/{folder}/{vmid}.conf' does not exist")
        return guest

    def add_guest(self, vmid: int, kind: str, node: str, config: Config) -> Guest:
        guest = self.guests[vmid] = Guest(vmid, kind, node, config)
        guest.system = (self.vm_system if guest.is_vm else System)(self, guest)
        return guest

    def remove_guest(self, guest: Guest, with_unreferenced_disks: bool = True) -> None:
        guest.system.remove()
        referenced = {value.partition(",")[0] for value in guest.config.values()}
        for storage in self.storages.values():
            for volid in storage.owned(guest.node, guest.vmid):
                if with_unreferenced_disks or volid in referenced:
                    del storage.volumes(guest.node)[volid]
        self.guests.pop(guest.vmid, None)

    def move_guest(self, guest: Guest, node: str) -> None:
        for storage in self.storages.values():
            for volid in storage.owned(guest.node, guest.vmid):
                storage.add(node, storage.volumes(guest.node).pop(volid))
        guest.node = node

    def storage(self, name_or_volid: str) -> Storage:
        name = name_or_volid.partition(":")[0]
        if name not in self.storages:
            raise Refusal(f"storage '{name}' does not exist")
        return self.storages[name]

    def volume(self, node: str, volid: str) -> Volume:
        return self.storage(volid).find(node, volid)

    def free_volume(self, node: str, volid: str) -> None:
        self.storage(volid).volumes(node).pop(volid, None)

    @contextmanager
    def marked(self, guest: Guest, reason: str) -> Iterator[None]:
        """The `lock` key, which stays in the configuration if the worker dies."""
        guest.check_unlocked()
        guest.config["lock"] = reason
        try:
            yield
        except Refusal:
            guest.config.pop("lock", None)
            raise
        guest.config.pop("lock", None)

    def lock(self, place: str, timeout_message: str) -> Lock:
        return self.locks.setdefault((place, timeout_message), Lock(self.clock, timeout_message))

    @contextmanager
    def config_lock(
        self, node: str, kind: str, vmid: int, seconds: float, task: Task | None, patience: int = 10
    ) -> Iterator[None]:
        file = f"/var/lock/qemu-server/lock-{vmid}.conf"
        if kind == "lxc":
            file = f"/run/lock/lxc/pve-config-{vmid}.lock"
        lock = self.lock(node, f"can't lock file '{file}' - got timeout")
        if self.faults.fires("config-lock", **(task.facts if task else {"vmid": vmid})):
            lock.time_out(patience)
        with lock.held(seconds, patience, lambda: bool(task and task.hanging)):
            yield

    @contextmanager
    def storage_lock(self, node: str, storage: Storage, task: Task | None) -> Iterator[None]:
        """Held while a volume is allocated, which takes longer the busier the disks are."""
        if storage.shared:
            message = f"cfs-lock 'storage-{storage.name}' error: got lock request timeout"
        else:
            file = f"/var/lock/pve-manager/pve-storage-{storage.name}"
            message = f"can't lock file '{file}' - got timeout"
        lock = self.lock(storage.place(node), message)
        # A task meets the fault once, however many disks it has, so that `skip` counts tasks.
        if task and not task.facts.get("allocated"):
            task.facts["allocated"] = True
            if self.faults.fires("storage-lock", **task.facts):
                lock.time_out()
        seconds = 0.3 + 0.7 * storage.copies[storage.place(node)]
        with lock.held(seconds):
            self.clock.sleep(seconds)
            yield


def statistics(guest: Guest) -> dict[str, Any]:
    config = guest.config
    memory = properties.parse(config.get("memory", "512"), "current")["current"]
    sizes = [fields.get("size", "0") for _, _, fields in disks(config)]
    return {
        "name": guest.name,
        "status": guest.status,
        "template": int(guest.is_template),
        "maxcpu": int(config.get("cores", 1)) * int(config.get("sockets", 1)),
        "maxmem": int(memory) * properties.MIB,
        "maxdisk": properties.parse_size(sizes[0]) if sizes else 0,
        "uptime": int(guest.system.uptime()) if guest.is_running else 0,
    }
