"""VMs that are only a record of being on, with an address that nothing answers at."""

from itertools import count

from . import cloud_init
from .kinds import Json
from .objects import uid_of
from .world import Cluster


class ModelledVms:
    def __init__(self) -> None:
        self.running: dict[str, str | None] = {}
        self.leases: dict[str, str] = {}

    def start(self, cluster: Cluster, vm: Json) -> None:
        # On loopback, so that a client that tries one reaches no other host.
        addresses = (f"127.60.0.{host}" for host in count(100))
        free = next(each for each in addresses if each not in self.leases.values())
        static = cloud_init.static_address(cloud_init.network_data(cluster.api, vm))
        address = static.partition("/")[0] if static else self.leases.setdefault(uid_of(vm), free)
        has_agent = cloud_init.GUEST_AGENT in cloud_init.user_data(cluster.api, vm)
        self.running[uid_of(vm)] = address if has_agent else None

    def is_on(self, vm: Json) -> bool:
        return uid_of(vm) in self.running

    def address(self, vm: Json) -> str | None:
        return self.running.get(uid_of(vm))

    def stop(self, vm: Json, cut_power: bool = False) -> None:
        self.running.pop(uid_of(vm), None)

    def keep_only(self, uids: set[str]) -> None:
        self.running = {uid: each for uid, each in self.running.items() if uid in uids}
        self.leases = {uid: each for uid, each in self.leases.items() if uid in uids}
