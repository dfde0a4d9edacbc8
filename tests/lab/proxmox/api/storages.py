"""Storages and what is on them."""

import hashlib
from typing import Any

from ..errors import BadParameters, Refusal
from ..front.routes import NODE, Call, route
from ..model.properties import TIB, split_list
from ..model.storage import DISKS, EVERY_CONTENT, Storage, Volume
from ..model.tasks import Task

STORAGE = NODE + "/storage/{storage}"
READ = "Datastore.Audit|Datastore.AllocateSpace"
CAPACITY = 4 * TIB


def visible(call: Call) -> list[Storage]:
    return [s for s in call.cluster.storages.values() if call.may(f"/storage/{s.name}", READ)]


def digest(call: Call) -> str:
    settings = [(sorted(each.content), each.options) for each in call.cluster.storages.values()]
    return hashlib.sha1(repr(settings).encode()).hexdigest()


def definition(call: Call, storage: Storage) -> dict[str, Any]:
    return (
        {"storage": storage.name, "type": storage.type, "content": ",".join(storage.content)}
        | ({"path": str(storage.path)} if storage.path else {})
        | ({"shared": 1} if storage.shared else {})
        | {"digest": digest(call), **storage.options}
    )


@route("GET", "/storage", "type")
def definitions(call: Call) -> list[dict[str, Any]]:
    return [definition(call, s) for s in visible(call) if call.get("type", s.type) == s.type]


@route("GET", "/storage/{storage}", needs="/storage/{storage} Datastore.Allocate")
def show(call: Call) -> dict[str, Any]:
    return definition(call, call.cluster.storage(call["storage"]))


@route("PUT", "/storage/{storage}", "content prune-backups digest", "/storage Datastore.Allocate")
def update(call: Call) -> dict[str, str]:
    storage = call.cluster.storage(call["storage"])
    call.cluster.check_quorum()
    if call.get("digest", digest(call)) != digest(call):
        reason = "detected modified configuration - file changed by other user? Try again."
        raise Refusal(f"update storage failed: {reason}")
    wanted = set(split_list(call.get("content"))) or storage.content
    known = EVERY_CONTENT - (set() if call.cluster.profile.imports_images else {"import"})
    if invalid := wanted - known:
        error = f"invalid format - invalid content type '{min(invalid)}'\n"
        raise BadParameters({"content": error})
    if not storage.path and (files := wanted - DISKS):
        reason = f"storage does not support content type '{min(files)}'"
        raise Refusal(f"update storage failed: {reason}")
    storage.content = wanted
    if retention := call.get("prune-backups"):
        storage.options["prune-backups"] = retention
    return {"storage": storage.name, "type": storage.type}


def usage(storage: Storage) -> dict[str, Any]:
    return (
        {"type": storage.type, "content": ",".join(storage.content), "shared": int(storage.shared)}
        | {"active": 1, "enabled": 1, "total": CAPACITY}
        | {"avail": storage.free, "used": CAPACITY - storage.free}
    )


@route("GET", NODE + "/storage", "content enabled storage")
def on_node(call: Call) -> list[dict[str, Any]]:
    wanted = set(split_list(call.get("content"))) or EVERY_CONTENT
    return [
        {"storage": each.name} | usage(each)
        for each in visible(call)
        if each.content & wanted and call.get("storage", each.name) == each.name
    ]


@route("GET", STORAGE + "/status", needs="/storage/{storage} " + READ)
def status(call: Call) -> dict[str, Any]:
    return usage(call.cluster.storage(call["storage"]))


def check_access(call: Call, volume: Volume, for_vmid: int | None = None) -> None:
    path = f"/storage/{volume.volid.partition(':')[0]}"
    if call.may(path, "Datastore.Allocate") or (volume.vmid and volume.vmid == for_vmid):
        return
    if volume.content == "backup":
        call.need(path, "Datastore.AllocateSpace")
        call.need(f"/vms/{volume.vmid}", "VM.Backup")
    elif volume.content in DISKS:
        call.need(path, "Datastore.Audit")
        call.need(f"/vms/{volume.vmid}", "VM.Config.Disk")
    else:
        call.need(path, "Datastore.Allocate" if volume.content == "snippets" else READ)


def may_access(call: Call, volume: Volume) -> bool:
    try:
        check_access(call, volume)
    except Refusal:
        return False
    return True


def describe(volume: Volume) -> dict[str, Any]:
    # Some storage plugins give these numbers as strings.
    number = str if volume.content in DISKS else int
    entry = {"volid": volume.volid, "content": volume.content, "format": volume.format}
    entry |= {"size": number(volume.size), "ctime": number(volume.ctime)}
    optional = {"vmid": volume.vmid, "notes": volume.notes, "protected": int(volume.protected)}
    optional["subtype"] = volume.backup and volume.backup.kind
    return entry | {key: value for key, value in optional.items() if value}


@route("GET", STORAGE + "/content", "content vmid", needs="/storage/{storage} " + READ)
def content(call: Call) -> list[dict[str, Any]]:
    storage = call.cluster.storage(call["storage"])
    return [
        describe(each)
        for each in [*storage.volumes(call.node).values(), *storage.snippets()]
        if each.content in storage.content
        and call.get("content", each.content) == each.content
        and call.get("vmid", str(each.vmid)) == str(each.vmid)
        and may_access(call, each)
    ]


def volid_in_path(call: Call) -> str:
    name, volume = call["storage"], call["volume"]
    if ":" in volume and not volume.startswith(f"{name}:"):
        mismatch = f"storage ID mismatch ({volume.partition(':')[0]} != {name})"
        raise BadParameters({"volume": mismatch})
    return volume if ":" in volume else f"{name}:{volume}"


@route("GET", STORAGE + "/content/{volume}")
def volume_attributes(call: Call) -> dict[str, Any]:
    volid = volid_in_path(call)
    if not (volume := call.cluster.storage(volid).volumes(call.node).get(volid)):
        raise Refusal(f"volume_size_info on '{volid}' failed")
    check_access(call, volume)
    attributes = {k: v for k, v in describe(volume).items() if k in ("notes", "protected")}
    return attributes | {"size": volume.size, "used": volume.size, "format": volume.format}


@route("PUT", STORAGE + "/content/{volume}", "notes protected")
def annotate(call: Call) -> None:
    volume = call.cluster.volume(call.node, volid_in_path(call))
    check_access(call, volume)
    volume.notes = call.get("notes", volume.notes)
    volume.protected = call.flag("protected", volume.protected)


@route("DELETE", STORAGE + "/content/{volume}", "delay")
def delete(call: Call) -> str | None:
    volid = volid_in_path(call)
    storage = call.cluster.storage(volid)
    volume = storage.volumes(call.node).get(volid)
    if volume and volume.content == "backup":
        call.need(f"/storage/{storage.name}", "Datastore.AllocateSpace")
        call.need(f"/vms/{volume.vmid}", "VM.Backup")
    else:
        call.need(f"/storage/{storage.name}", "Datastore.Allocate")

    def work(task: Task) -> None:
        with call.cluster.storage_lock(call.node, storage, task):
            if volume and volume.protected:
                raise Refusal(f"cannot remove protected volume '{volid}' on '{storage.name}'")
            if storage.has_linked_clones(call.node, volid):
                raise Refusal(f"base volume '{volid}' is still in use by linked clones")
            # The server only warns of a file that is not there.
            call.cluster.free_volume(call.node, volid)
            if storage.path and ":snippets/" in volid:
                (storage.path / "snippets" / volid.rpartition("/")[2]).unlink(missing_ok=True)
        task.log.append(f"Removed volume '{volid}'")

    owner = f"{volume.vmid}@" if volume and volume.vmid else ""
    return call.linger(call.start("imgdel", work, owner + storage.name), call.get("delay"))
