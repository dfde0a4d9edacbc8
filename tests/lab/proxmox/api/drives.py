"""Turns a drive as it was asked for (`local-lvm:32`) into one with a volume."""

import re

from ..errors import BadParameters, Refusal
from ..front.routes import Call
from ..guest_os.modelled import Disk
from ..model import internet, properties
from ..model.guest import Config, Guest, drives, is_cloud_init
from ..model.properties import GIB, MIB
from ..model.storage import DISKS, Storage, Volume
from ..model.tasks import Task
from .storages import check_access

NEW_DISK = re.compile(r"([^/:\s]+):(\d+(?:\.\d+)?)")
SMALL_DISK = 4 * MIB
SECONDS_TO_COPY = 5


def content_of(kind: str) -> str:
    return "images" if kind == "qemu" else "rootdir"


def storage_for_disks(call: Call, name_or_volid: str) -> Storage:
    storage = call.cluster.storage(name_or_volid)
    call.need(f"/storage/{storage.name}", "Datastore.AllocateSpace")
    if content_of(call.kind) not in storage.content:
        what = "vm images" if call.kind == "qemu" else "container directories"
        raise BadParameters({"storage": f"storage '{storage.name}' does not support {what}"})
    return storage


def check(call: Call, options: Config) -> None:
    """What is checked before the reply. Whether a volume exists is found out in the task."""
    for key, volid, fields in drives(options):
        source = fields.get("import-from")
        if source and not (NEW_DISK.fullmatch(volid) and volid.endswith(":0")):
            syntax = (
                "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>"
            )
            raise BadParameters({key: syntax})
        if NEW_DISK.fullmatch(volid):
            storage_for_disks(call, volid)
        elif ":iso/" in volid and fields.get("media") != "cdrom":
            raise BadParameters({key: "explicit 'media=cdrom' is required for iso images"})
        elif volid not in ("none", "cdrom") and not volid.endswith(":cloudinit"):
            check_source(call, volid)
        if source:
            check_source(call, source)
            if (content := source.partition(":")[2].partition("/")[0]) in ("iso", "vztmpl"):
                wrong = f"{source} has wrong type '{content}' - needs to be 'images' or 'import'"
                raise BadParameters({key: wrong})
            if content == "import" and not call.cluster.profile.imports_images:
                raise Refusal(f"unable to parse directory volume name '{source.partition(':')[2]}'")


def check_source(call: Call, volid: str) -> None:
    if ":" not in volid:
        if not call.is_root:
            raise Refusal("Only root can pass arbitrary filesystem paths.")
        return
    volume = call.cluster.storage(volid).volumes(call.node).get(volid)
    check_access(call, volume or Volume(volid, "iso", 0, "iso"), call.vmid)


def realise(call: Call, task: Task | None, guest: Guest, key: str, value: str) -> str:
    volid, fields = properties.parse_drive(value)
    if ":" not in volid:
        return properties.join(volid, fields)
    cluster, storage = call.cluster, call.cluster.storage(volid)
    if volid.endswith(":cloudinit"):
        if any(is_cloud_init(each) for slot, each, _ in drives(guest.wanted()) if slot != key):
            raise Refusal(f"{key} - cloud-init drive is already attached")
        with cluster.storage_lock(guest.node, storage, task):
            volume = storage.new_disk(guest.node, guest.vmid, SMALL_DISK, cloud_init=True)
        return properties.join(volume.volid, fields | {"media": "cdrom"})
    if new := NEW_DISK.fullmatch(volid):
        size = SMALL_DISK if key.startswith(("efi", "tpm")) else int(float(new[2]) * GIB)
        if source := fields.pop("import-from", None):
            size = import_image(call, guest, key, source)
        with cluster.storage_lock(guest.node, storage, task):
            content, wanted_format = content_of(guest.kind), fields.pop("format", None)
            volume = storage.new_disk(guest.node, guest.vmid, size, content, wanted_format)
        if source and task:
            with storage.copying(guest.node):
                task.work_for(SECONDS_TO_COPY)
    else:
        volume = storage.find(guest.node, volid)
    return properties.join(volume.volid, fields | {"size": properties.print_size(volume.size)})


def import_image(call: Call, guest: Guest, key: str, source: str) -> int:
    """Returns the size of the disk in it."""
    if ":" not in source:
        raise Refusal(f"could not get size of {source}")
    image = call.cluster.volume(guest.node, source)
    if image.content in DISKS:
        return image.size
    if image.data not in (internet.IMAGE, internet.IMAGE_WITH_AGENT):
        raise Refusal(f"qemu-img: Could not open '{source}': Image is not in qcow2 format")
    guest.system.replace_disk(Disk(key, has_agent=image.data == internet.IMAGE_WITH_AGENT))
    return internet.IMAGE_SIZE
