"""Clones a VM, through the half-made states that a client can meet."""

from ..errors import Forbidden, Refusal
from ..front.routes import VM, Call, route
from ..model import properties
from ..model.cluster import NODES
from ..model.guest import UNUSED, Config, Guest, is_cloud_init, own_drives
from ..model.guest import drives as all_drives
from ..model.tasks import Task
from . import create, drives, options


class Clone:
    def __init__(self, call: Call) -> None:
        self.call, self.cluster, self.newid = call, call.cluster, int(call["newid"])
        self.full = True
        target = call.get("target")
        self.target = None if target in (call.node, "localhost") else target

    def check(self) -> tuple[Guest, Config]:
        """Before the reply, and again in the task."""
        call, cluster = self.call, self.cluster
        cluster.check_pool(call.get("pool"))
        if self.target and self.target not in NODES:
            raise Refusal(f"no such cluster node '{self.target}'")
        storage = drives.storage_for_disks(call, call["storage"]) if call.get("storage") else None
        if storage and self.target and not storage.shared:
            raise Refusal(f"can't clone to non-shared storage '{storage.name}'")
        source, snapshot = call.unlocked_guest(), call.get("snapname")
        if snapshot and snapshot not in source.snapshots:
            raise Refusal(f"snapshot '{snapshot}' does not exist")
        self.full = call.flag("full", not source.is_template)
        for name in ("storage", "format"):
            if call.get(name) and not self.full:
                raise Refusal(f"parameter '{name}' not allowed for linked clones")
        config = source.snapshots[snapshot].config if snapshot else source.config
        self.check_sources(source, config)
        return source, config

    def check_sources(self, source: Guest, config: Config) -> None:
        call, cluster = self.call, self.cluster
        for nic in source.nics().values():
            options.check_bridge_access(call, nic)
        used = [cluster.storage(volid) for _, volid, _ in all_drives(config) if ":" in volid]
        if self.target and not all(storage.shared for storage in used):
            raise Refusal(f"can't clone VM to node '{self.target}' (VM uses local storage)")
        other = cluster.guests.get(self.newid)
        if other and (other.node, other.kind) == (call.node, "qemu"):
            raise Refusal(f"unable to create VM {self.newid}: config file already exists")
        for key, volid, _ in own_drives(config):
            if is_cloud_init(volid):
                continue
            storage = cluster.storage(call.get("storage", volid))
            call.need(f"/storage/{storage.name}", "Datastore.AllocateSpace")
            if not self.full and "base-" not in volid.rpartition("/")[2]:
                raise Refusal(f"Linked clone feature is not supported for '{volid}' ({key})")

    def run(self, task: Task) -> None:
        task.work_for(0.3)
        with self.cluster.config_lock(self.call.node, "qemu", self.newid, 60, task, patience=1):
            source, config = self.check()
            if self.newid in self.cluster.guests:
                file = f"/etc/pve/nodes/{self.call.node}/qemu-server/{self.newid}.conf"
                raise Refusal(f"close (rename) atomic file '{file}' failed: File exists")
            placeholder = {"lock": "clone", "description": " qmclone temporary file"}
            guest = self.cluster.add_guest(self.newid, "qemu", self.call.node, placeholder)
            try:
                task.meet_faults()
                self.fill(task, guest, source, config)
            except Refusal as refusal:
                self.cluster.remove_guest(guest)
                raise Refusal(f"clone failed: {refusal}") from refusal

    def fill(self, task: Task, guest: Guest, source: Guest, config: Config) -> None:
        call, to_copy = self.call, own_drives(config)
        left_out = {"template", "parent", *(key for key, _, _ in to_copy)}
        new = {k: v for k, v in config.items() if k not in left_out and not UNUSED.fullmatch(k)}
        new = create.with_new_macs("qemu", new) | options.new_identity() | {"lock": "clone"}
        new["name"] = call.get("name") or f"Copy-of-VM-{config.get('name', source.vmid)}"
        if description := call.get("description"):
            new["description"] = description.rstrip()
        snapshot = source.snapshots.get(call.get("snapname"))
        guest.system.replace_disk(snapshot.disk if snapshot else source.system.copy_disk())
        for key, volid, fields in to_copy:
            new[key] = self.copy(task, key, volid, fields)
            guest.config = dict(new)
        guest.config = {key: value for key, value in new.items() if key != "lock"}
        guest.node, guest.pool = self.target or guest.node, call.get("pool")

    def copy(self, task: Task, key: str, volid: str, fields: dict[str, str]) -> str:
        node, original = self.call.node, self.cluster.volume(self.call.node, volid)
        storage = self.cluster.storage(self.call.get("storage", volid))
        cloud_init = is_cloud_init(volid)
        full = self.full or cloud_init
        task.log.append(f"create {'full' if full else 'linked'} clone of drive {key} ({volid})")
        with storage.copying(node):
            with self.cluster.storage_lock(node, storage, task):
                volume = storage.new_disk(
                    node,
                    self.newid,
                    original.size,
                    wanted_format=self.call.get("format", original.format)
                    if storage.path
                    else None,
                    base=None if full else original,
                    cloud_init=cloud_init,
                )
            task.work_for(drives.SECONDS_TO_COPY if self.full and not cloud_init else 0.2)
        return properties.join(volume.volid, fields | {"size": properties.print_size(volume.size)})


@route(
    "POST",
    VM + "/clone",
    "newid! name description pool full storage format target snapname bwlimit",
    needs="VM.Clone",
)
def clone(call: Call) -> str:
    job, pool = Clone(call), call.get("pool")
    may_allocate = call.may(f"/vms/{job.newid}", "VM.Allocate")
    may_allocate = may_allocate or (pool and call.may(f"/pool/{pool}", "VM.Allocate"))
    if not may_allocate:
        raise Forbidden
    create.race_for_id(call, job.newid)
    job.check()
    task = call.new_task("qmclone")
    task.facts["vmid"] = job.newid
    return call.cluster.tasks.start(task, job.run, meets_faults_itself=True)
