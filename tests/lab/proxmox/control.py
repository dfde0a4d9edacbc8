"""What a test can do behind the API's back: one JSON line in, and one out."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from .api.power import power_on
from .api.transfers import file_volume
from .errors import Refusal
from .front.tls import Certificates
from .model import changes, properties, seeding
from .model.access import SECRET, all_privileges
from .model.cluster import ENTRY_NODE, NODES, Cluster
from .model.guest import Guest
from .model.profile import PROFILES


class Control:
    """Each `do_` method is a command, and its parameters are the command's other keys."""

    def __init__(self, cluster: Cluster, certificates: Certificates) -> None:
        self.cluster, self.certificates = cluster, certificates

    def replies(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            try:
                arguments = json.loads(line)
                command = getattr(self, "do_" + arguments.pop("do").replace("-", "_"))
                with self.cluster.clock.mutex:
                    reply = json.dumps({"ok": command(**arguments)})
                    self.cluster.clock.wake()
            except (AttributeError, KeyError, TypeError, ValueError, Refusal) as error:
                reply = json.dumps({"error": f"{type(error).__name__}: {error}"})
            yield reply

    def do_state(self) -> dict[str, Any]:
        cluster = self.cluster
        volumes = [
            f"{node}/{volid}".lstrip("/")
            for storage in cluster.storages.values()
            for node, held in storage.by_node.items()
            for volid in held
        ]
        volumes += [each.volid for s in cluster.storages.values() for each in s.snippets()]
        return {
            "guests": {vmid: describe(guest) for vmid, guest in sorted(cluster.guests.items())},
            "volumes": sorted(volumes),
            "pools": {name: {"comment": pool.comment} for name, pool in cluster.pools.items()},
            "jobs": cluster.jobs,
            "storages": {name: sorted(each.content) for name, each in cluster.storages.items()},
            "running_tasks": [task.upid for task in cluster.tasks.running()],
            "complaints": cluster.complaints,
        }

    def do_requests(self, clear: bool = False) -> list[dict[str, Any]]:
        requests = self.cluster.requests
        if clear:
            self.cluster.requests = []
        return requests

    def do_tasks(self) -> list[dict[str, Any]]:
        return [
            {"upid": task.upid, "type": task.kind, "id": task.subject, "node": task.node}
            | {"exitstatus": task.exit_status}
            for task in self.cluster.tasks.all.values()
        ]

    def do_settle(self) -> None:
        cluster = self.cluster
        cluster.clock.wait(lambda: all(task.hanging for task in cluster.tasks.running()))
        cluster.refresh_statistics()

    def do_guest(self, **description: Any) -> None:
        seeding.add_stranger(self.cluster, **description)
        self.cluster.refresh_statistics()

    def do_edit(
        self, vmid: int, config: dict[str, Any] | None = None, running: bool | None = None
    ) -> None:
        guest = self.cluster.guests[vmid]
        seeding.edit(self.cluster, guest, config or {})
        if running is False:
            guest.system.cut_power()
            changes.apply_pending(self.cluster, guest)
        elif running and not guest.is_running:
            power_on(self.cluster, guest)

    def do_move(self, vmid: int, node: str) -> None:
        if node not in NODES:
            raise ValueError(f"no node is called {node}")
        self.cluster.move_guest(self.cluster.guests[vmid], node)

    def do_remove(self, vmid: int) -> None:
        self.cluster.remove_guest(self.cluster.guests[vmid])

    def do_file(self, volid: str, text: str | None, node: str = ENTRY_NODE) -> None:
        storage, name = self.cluster.storage(volid), volid.partition(":")[2]
        if storage.path and name.startswith("snippets/"):
            (storage.path / name).unlink(missing_ok=True)
            if text is not None:
                (storage.path / name).write_text(text)
        elif text is None:
            self.cluster.free_volume(node, volid)
        else:
            storage.add(node, file_volume(volid, text.encode()))

    def do_storage(
        self, storage: str, content: str | list[str] | None = None, free: int | None = None
    ) -> None:
        target = self.cluster.storage(storage)
        if content is not None:
            names = properties.split_list(content) if isinstance(content, str) else content
            target.content = set(names)
        if free is not None:
            target.free = free

    def do_bridge(self, name: str, present: bool = True, node: str | None = None) -> None:
        for each in [node] if node else NODES:
            bridges = self.cluster.bridges[each]
            (bridges.add if present else bridges.discard)(name)

    def do_token(
        self,
        name: str,
        privileges: list[str] | None = None,
        without: Iterable[str] = (),
        path: str = "/",
    ) -> str:
        """Given again for another path, it adds to the same token."""
        access, token = self.cluster.access, f"hl@pve!{name}"
        held = all_privileges(self.cluster.profile) if privileges is None else set(privileges)
        role = f"Lab{len(access.custom_roles)}"
        access.custom_roles[role] = held - set(without)
        access.tokens[token] = access.acl[path, token, role] = True
        return f"{token}={SECRET}"

    def do_expire_tickets(self) -> None:
        self.cluster.access.tickets.clear()

    def do_new_certificate(self) -> str:
        self.certificates.renew()
        return self.certificates.fingerprint()

    def do_set(
        self,
        profile: str | float | None = None,
        time_scale: float | None = None,
        polls: int | None = None,
    ) -> None:
        if profile is not None:
            self.cluster.profile = PROFILES[str(profile)]
        if time_scale is not None:
            self.cluster.clock.rescale(time_scale)
        if polls is not None:
            self.cluster.polls = polls

    def do_advance(self, seconds: float) -> None:
        self.cluster.clock.advance(seconds)

    def do_fault(self, **fault: Any) -> None:
        self.cluster.faults.turn_on(**fault)

    def do_clear(self, name: str | None = None) -> int:
        return self.cluster.faults.clear(name)


def describe(guest: Guest) -> dict[str, Any]:
    return {
        "node": guest.node,
        "type": guest.kind,
        "status": guest.status,
        "pool": guest.pool,
        "config": guest.config,
        "pending": guest.pending,
        "snapshots": list(guest.snapshots),
        "hostname": guest.system.hostname(),
        "addresses": guest.system.addresses(),
        "boots": guest.system.boots,
        "cloud_init": guest.system.files,
    }
