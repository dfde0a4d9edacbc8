"""`snapshot` and `restore`. A snapshot is a copy of the machine's disk."""

import shutil
import subprocess
from argparse import Namespace
from itertools import count
from pathlib import Path

from . import instance, values
from .errors import DaemonError, UsageError
from .instance import Instance

SAVED_SETTINGS = ("cpus", "memory", "disk")


def directory(owner: Instance, name: str) -> Path:
    return owner.machine.directory / f"snapshot-{name}"


def copy_disk(source: Path, destination: Path) -> None:
    # Not shutil, which cannot copy an overlay's whiteouts.
    subprocess.run(["cp", "--archive", "--reflink=auto", source, destination], check=True)


def check_exists(owner: Instance, name: str) -> None:
    if name not in owner.snapshots:
        raise DaemonError(f"No such snapshot: {owner.name}.{name}")


def snapshot(options: Namespace) -> None:
    (owner,) = instance.select([options.instance])
    if owner.state != "Stopped":
        raise DaemonError("Multipass can only take snapshots of stopped instances.")
    default_names = (f"snapshot{number}" for number in count(len(owner.snapshots) + 1))
    name = options.name or next(name for name in default_names if name not in owner.snapshots)
    if not values.is_name(name):
        raise DaemonError(f'Invalid snapshot name: "{name}".')
    if name in owner.snapshots:
        raise DaemonError(f"Snapshot already exists: {owner.name}.{name}")
    copy_disk(owner.machine.disk, directory(owner, name))
    record = {
        "comment": options.comment,
        "parent": owner.last_snapshot,
        "settings": {setting: getattr(owner, setting) for setting in SAVED_SETTINGS},
    }
    owner.update(snapshots=owner.snapshots | {name: record}, last_snapshot=name)
    print(f"Snapshot taken: {owner.name}.{name}")


def restore(options: Namespace) -> None:
    owner_name, _, name = options.snapshot.partition(".")
    (owner,) = instance.select([owner_name])
    if owner.state != "Stopped":
        raise DaemonError("Multipass can only restore snapshots of stopped instances.")
    check_exists(owner, name)
    if not options.destructive:
        raise UsageError(
            "Unable to query client for confirmation."
            " Use '--destructive' to automatically discard current machine state."
        )
    shutil.rmtree(owner.machine.disk)
    copy_disk(directory(owner, name), owner.machine.disk)
    owner.update(last_snapshot=name, **owner.snapshots[name]["settings"])
    print(f"Snapshot restored: {owner.name}.{name}")


def remove(owner: Instance, name: str) -> None:
    shutil.rmtree(directory(owner, name))
    parent = owner.snapshots.pop(name)["parent"]
    for other in owner.snapshots.values():
        if other["parent"] == name:
            other["parent"] = parent
    last = parent if owner.last_snapshot == name else owner.last_snapshot
    owner.update(snapshots=owner.snapshots, last_snapshot=last)
