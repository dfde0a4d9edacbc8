"""A VM or a container: its configuration, pending changes and snapshots."""

import hashlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..errors import Refusal
from . import properties

if TYPE_CHECKING:
    from ..guest_os.modelled import Disk, System

DRIVE = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate|mp)\d+|rootfs")
UNUSED = re.compile(r"unused\d+")
NIC = re.compile(r"net\d+")
Config = dict[str, str]


@dataclass
class Saved:
    """A guest as a snapshot or a backup holds it."""

    kind: str
    config: Config
    disk: "Disk"
    description: str = ""
    with_memory: bool = False
    time: int = field(default_factory=lambda: int(time.time()))


def is_cloud_init(volid: str) -> bool:
    return bool(re.search(r"[:-]cloudinit(\.\w+)?$", volid))


def is_cd(value: str) -> bool:
    """A drive for an ISO, which is not the guest's own as a disk or a cloud-init drive is."""
    volid, fields = properties.parse_drive(value)
    return fields.get("media") == "cdrom" and not is_cloud_init(volid)


def drives(config: Config) -> Iterator[tuple[str, str, dict[str, str]]]:
    for key, value in sorted(config.items()):
        if DRIVE.fullmatch(key):
            yield key, *properties.parse_drive(value)


def own_drives(config: Config) -> list[tuple[str, str, dict[str, str]]]:
    return [each for each in drives(config) if ":" in each[1] and not is_cd(config[each[0]])]


def disks(config: Config) -> list[tuple[str, str, dict[str, str]]]:
    return [each for each in own_drives(config) if not is_cloud_init(each[1])]


def boot_order(config: Config) -> list[str]:
    return properties.split_list(properties.parse(config.get("boot", ""), "legacy").get("order"))


class Guest:
    system: "System"

    def __init__(self, vmid: int, kind: str, node: str, config: Config) -> None:
        self.vmid, self.kind, self.node = vmid, kind, node
        self.config = config
        # None stands for an option that is to be deleted.
        self.pending: dict[str, str | None] = {}
        self.snapshots: dict[str, Saved] = {}
        self.pool: str | None = None

    @property
    def is_vm(self) -> bool:
        return self.kind == "qemu"

    @property
    def noun(self) -> str:
        return "VM" if self.is_vm else "CT"

    @property
    def title(self) -> str:
        return f"{self.noun} {self.vmid}"

    @property
    def name(self) -> str:
        if self.is_vm:
            return self.config.get("name", self.title)
        return self.config.get("hostname", f"CT{self.vmid}")

    @property
    def is_template(self) -> bool:
        return self.config.get("template") == "1"

    @property
    def is_running(self) -> bool:
        return self.system.is_on()

    @property
    def status(self) -> str:
        return "running" if self.is_running else "stopped"

    @property
    def has_agent_port(self) -> bool:
        agent = properties.parse(self.config.get("agent", ""), "enabled")
        return properties.is_true(agent.get("enabled"))

    def task_type(self, action: str) -> str:
        return ("qm" if self.is_vm else "vz") + action

    def wanted(self) -> Config:
        """The configuration with its pending changes applied."""
        return {k: v for k, v in (self.config | self.pending).items() if v is not None}

    def digest(self) -> str:
        content = sorted(self.config.items()), sorted(self.pending.items()), list(self.snapshots)
        return hashlib.sha1(repr(content).encode()).hexdigest()

    def nics(self) -> dict[str, dict[str, str]]:
        """Each has `macaddr`, whichever the kind of guest."""
        found = {k: v for k, v in sorted(self.config.items()) if NIC.fullmatch(k)}
        parsed = {key: properties.parse_nic(value) for key, value in found.items()}
        return {key: {"macaddr": nic.get("hwaddr", "")} | nic for key, nic in parsed.items()}

    def save(self, description: str = "", with_memory: bool = False) -> Saved:
        config = {k: v for k, v in self.config.items() if k != "lock" and not UNUSED.fullmatch(k)}
        return Saved(self.kind, config, self.system.copy_disk(), description, with_memory)

    def keep_unused(self, volid: str) -> None:
        slot = next(f"unused{n}" for n in range(256) if f"unused{n}" not in self.config)
        self.config[slot] = volid

    def check_unlocked(self) -> None:
        if lock := self.config.get("lock"):
            raise Refusal(f"{self.noun} is locked ({lock})")

    def check_unprotected(self, action: str) -> None:
        if self.config.get("protection") == "1":
            raise Refusal(f"{action} - protection mode enabled")

    def check_digest(self, digest: str | None) -> None:
        if digest and digest != self.digest():
            raise Refusal(
                "checksum mismatch (file change by other user?)"
                if self.is_vm
                else "detected modified configuration - file changed by other user? Try again."
            )
