"""Storages and their volumes."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Refusal
from .profile import Profile
from .properties import TIB

if TYPE_CHECKING:
    from .guest import Saved

EVERY_CONTENT = {"images", "rootdir", "iso", "vztmpl", "backup", "snippets", "import"}
DISKS = {"images", "rootdir"}


@dataclass(eq=False)
class Volume:
    volid: str
    content: str
    size: int
    format: str
    vmid: int | None = None
    data: bytes = b""
    base: "Volume | None" = None
    backup: "Saved | None" = None
    notes: str = ""
    protected: bool = False
    ctime: int = field(default_factory=lambda: int(time.time()))


@dataclass
class Storage:
    name: str
    type: str
    content: set[str]
    path: Path | None = None
    shared: bool = False
    free: int = 4 * TIB
    options: dict[str, str] = field(default_factory=dict)
    # Clones and imports that are under way on each node, whose load slows allocation.
    copies: Counter[str] = field(default_factory=Counter)
    by_node: dict[str, dict[str, Volume]] = field(default_factory=dict)

    def place(self, node: str) -> str:
        """Every node has a local storage of its own, under the same name."""
        return "" if self.shared else node

    def volumes(self, node: str) -> dict[str, Volume]:
        return self.by_node.setdefault(self.place(node), {})

    @contextmanager
    def copying(self, node: str) -> Iterator[None]:
        self.copies[self.place(node)] += 1
        try:
            yield
        finally:
            self.copies[self.place(node)] -= 1

    def find(self, node: str, volid: str) -> Volume:
        if volid not in self.volumes(node):
            raise Refusal(f"volume '{volid}' does not exist")
        return self.volumes(node)[volid]

    def add(self, node: str, volume: Volume) -> Volume:
        self.volumes(node)[volume.volid] = volume
        return volume

    def snippets(self) -> list[Volume]:
        files = sorted(self.path.glob("snippets/*")) if self.path else []
        return [
            Volume(f"{self.name}:snippets/{file.name}", "snippets", file.stat().st_size, "snippet")
            for file in files
        ]

    def check_space(self, size: int) -> None:
        if size <= self.free:
            return
        raise Refusal(
            {
                "lvmthin": "lvcreate error: Cannot create new thin volume, free space in thin"
                " pool pve/data reached threshold.",
                "lvm": 'lvcreate error: Volume group "thick" has insufficient free space',
                "zfspool": "zfs error: cannot create volume: out of space",
            }.get(self.type, "No space left on device")
        )

    def new_disk(
        self,
        node: str,
        vmid: int,
        size: int,
        content: str = "images",
        wanted_format: str | None = None,
        base: Volume | None = None,
        cloud_init: bool = False,
    ) -> Volume:
        if not self.path and wanted_format not in (None, "raw"):
            raise Refusal(f"unsupported format '{wanted_format}'")
        self.check_space(size)
        disk_format = "qcow2" if self.path and (base or cloud_init) else wanted_format or "raw"
        prefix = "subvol" if content == "rootdir" and self.type == "zfspool" else "vm"
        taken = {volid.rpartition("-")[2].partition(".")[0] for volid in self.owned(node, vmid)}
        if cloud_init and "cloudinit" in taken:
            raise Refusal(f"disk image 'vm-{vmid}-cloudinit' already exists")
        number = next(n for n in itertools.count() if str(n) not in taken)
        name = f"vm-{vmid}-cloudinit" if cloud_init else f"{prefix}-{vmid}-disk-{number}"
        if self.path:
            name = f"{vmid}/{name}.{disk_format}"
        # A thin volume's clone does not depend on it, so neither its name nor the list tells.
        base = None if self.type == "lvmthin" else base
        volid = f"{base.volid}/{name}" if base else f"{self.name}:{name}"
        return self.add(node, Volume(volid, content, size, disk_format, vmid, base=base))

    def owned(self, node: str, vmid: int) -> list[str]:
        volumes = self.volumes(node).values()
        return [each.volid for each in volumes if each.vmid == vmid and each.content in DISKS]

    def make_base(self, node: str, volid: str) -> str:
        if self.type == "lvm":
            return volid
        volume = self.volumes(node).pop(volid)
        volume.volid = volid.replace(f"vm-{volume.vmid}-", f"base-{volume.vmid}-")
        return self.add(node, volume).volid

    def has_linked_clones(self, node: str, volid: str) -> bool:
        return any(each.base and each.base.volid == volid for each in self.volumes(node).values())

    def can_snapshot(self, volume: Volume) -> bool:
        return self.type in ("lvmthin", "zfspool") or volume.format == "qcow2"


def default_storages(profile: Profile, directory: Path) -> dict[str, Storage]:
    local = {"iso", "vztmpl", "backup"} | ({"import"} if profile.is_9 else set())
    shared = EVERY_CONTENT - (set() if profile.imports_images else {"import"})
    storages = [
        Storage("local", "dir", local, directory / "local"),
        Storage("local-lvm", "lvmthin", set(DISKS)),
        Storage("local-zfs", "zfspool", set(DISKS)),
        Storage("thick", "lvm", set(DISKS)),
        Storage("shared", "nfs", shared, directory / "shared", shared=True),
    ]
    for storage in storages:
        if storage.path:
            (storage.path / "snippets").mkdir(parents=True, exist_ok=True)
    return {storage.name: storage for storage in storages}
