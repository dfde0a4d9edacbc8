"""Changes to a guest's configuration and to the size of its disks."""

from ..errors import Refusal
from ..front.routes import GUEST, VM, Call, route
from ..model import changes, properties
from ..model.guest import DRIVE, UNUSED, Config, Guest, boot_order, is_cd
from ..model.tasks import Task
from . import drives, options

ACCEPTED = f"{options.NAMES['qemu']} delete revert digest force skiplock"
ANY_CONFIG = "|".join(
    f"VM.Config.{part}"
    for part in ("Disk", "CDROM", "CPU", "Memory", "Network", "HWType", "Options", "Cloudinit")
)


def current(call: Call) -> Guest:
    """The guest, provided that it is unlocked and is as the caller last saw it."""
    guest = call.guest()
    if call.get("digest") and call.cluster.faults.fires("stale-digest", vmid=guest.vmid):
        guest.config["cpuunits"] = str(int(guest.config.get("cpuunits", 100)) + 1)
    guest.check_digest(call.get("digest"))
    return call.unlocked_guest()


class Update:
    """Making one checks all that the server checks before it replies."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.deleted = options.named_in(call, "delete")
        self.reverted = options.named_in(call, "revert")
        self.detached: list[str] = []
        self.values = options.normalised(call.kind, options.given(call))
        if not (self.deleted or self.reverted or self.values):
            raise Refusal("no options specified")
        existing = call.guest().wanted()
        options.check_privileges(call, {key: existing.get(key, "") for key in self.deleted})
        options.check_privileges(call, self.values)
        drives.check(call, self.values)
        check_balloon(current(call).wanted() | self.values)

    def run(self, task: Task | None) -> None:
        with self.call.config_lock(task):
            guest = current(self.call)
            for key in self.reverted:
                guest.pending.pop(key, None)
            for key in self.deleted:
                self.delete(guest, key)
            for key, value in sorted(self.values.items()):
                self.set(task, guest, key, value)
            changes.apply_pending(self.call.cluster, guest)
            self.free_forced(guest)

    def delete(self, guest: Guest, key: str) -> None:
        if key not in guest.wanted():
            return
        if DRIVE.fullmatch(key) or UNUSED.fullmatch(key):
            guest.check_unprotected(f"can't remove drive '{key}'")
        if key in (order := boot_order(guest.wanted())):
            set_boot_order(guest, [device for device in order if device != key])
        self.detached.append(guest.wanted()[key].partition(",")[0])
        guest.pending[key] = None

    def free_forced(self, guest: Guest) -> None:
        for key, volid in list(guest.config.items()):
            if self.call.flag("force") and UNUSED.fullmatch(key) and volid in self.detached:
                changes.apply(self.call.cluster, guest, key, None)

    def set(self, task: Task | None, guest: Guest, key: str, value: str) -> None:
        if DRIVE.fullmatch(key):
            value = drives.realise(self.call, task, guest, key, value)
            order = boot_order(guest.wanted())
            if order and is_cd(value) and key not in order and "boot" not in self.values:
                set_boot_order(guest, [*order, key])
        elif key == "boot":
            check_boot_order(guest.wanted() | self.values)
        guest.pending[key] = value


def set_boot_order(guest: Guest, devices: list[str]) -> None:
    guest.pending["boot"] = f"order={';'.join(devices)}" if devices else None


def check_boot_order(config: Config) -> None:
    for device in boot_order(config):
        if device not in config:
            raise Refusal(f"invalid bootorder: device '{device}' does not exist'")


def check_balloon(config: Config) -> None:
    memory = properties.parse(config.get("memory", "512"), "current")["current"]
    if int(config.get("balloon", 0)) > int(memory):
        raise Refusal("balloon value too large (must be smaller than assigned memory)")


@route("PUT", VM + "/config", ACCEPTED, ANY_CONFIG)
def update_at_once(call: Call) -> None:
    Update(call).run(None)


@route("POST", VM + "/config", f"{ACCEPTED} background_delay", ANY_CONFIG)
def update_in_task(call: Call) -> str | None:
    upid = call.start("qmconfig", Update(call).run)
    return call.linger(upid, call.get("background_delay"), f"failed to update VM {call.vmid}: ")


@route("PUT", GUEST + "/resize", "disk! size! digest qemu:skiplock", "VM.Config.Disk")
def resize(call: Call) -> str:
    def work(task: Task) -> None:
        with call.config_lock(task):
            guest, key = current(call), call["disk"]
            if key not in guest.config or not DRIVE.fullmatch(key):
                raise Refusal(f"disk '{key}' does not exist")
            volid, fields = properties.parse_drive(guest.config[key])
            if fields.get("media") == "cdrom":
                raise Refusal("you can't resize a cdrom")
            storage, volume = call.cluster.storage(volid), call.cluster.volume(guest.node, volid)
            call.need(f"/storage/{storage.name}", "Datastore.AllocateSpace")
            size = properties.parse_size(call["size"]) + volume.size * call["size"].startswith("+")
            if size < volume.size:
                shrinking = "shrinking disks is not supported"
                raise Refusal(shrinking if guest.is_vm else "unable to shrink disk size")
            storage.check_space(size - volume.size)
            volume.size = size
            guest.config[key] = properties.join(
                volid, fields | {"size": properties.print_size(size)}
            )

    return call.start("resize", work)
