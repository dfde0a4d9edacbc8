"""vzdump"""

import string
import time
from urllib.parse import quote

from ..errors import BadParameters, Refusal
from ..front import formats
from ..front.routes import NODE, Call, route
from ..model import properties
from ..model.cluster import NODES
from ..model.guest import Guest
from ..model.storage import Storage, Volume
from ..model.tasks import Task
from .storages import check_access

OPTIONS = (
    "vmid all pool exclude storage mode compress notes-template protected prune-backups remove"
    " bwlimit lockwait mailto mailnotification notification-mode quiet"
)
PERIODS = {
    "last": "%s",
    "hourly": "%F %H",
    "daily": "%F",
    "weekly": "%G %V",
    "monthly": "%Y %m",
    "yearly": "%Y",
}
CHECKS = {
    "vmid": formats.list_of(formats.vmid),
    "prune-backups": formats.fields(
        {f"keep-{period}": formats.number(0) for period in PERIODS} | {"keep-all": formats.switch}
    ),
}
SUFFIXES = {"zstd": ".zst", "gzip": ".gz", "lzo": ".lzo", "1": ".lzo"}
SECONDS = 8
# What a description may hold unescaped in a configuration file.
SAFE = " " + string.punctuation.replace(":", "").replace("%", "")


def check_selection(options: dict[str, str]) -> None:
    chosen = [name for name in ("vmid", "all", "pool") if options.get(name, "0") != "0"]
    if len(chosen) > 1:
        raise BadParameters({chosen[1]: f"option conflicts with option '{chosen[0]}'"})
    if not chosen and "exclude" not in options:
        raise BadParameters({"vmid": "property is missing"})


def selected(call: Call) -> list[int]:
    """Those of this node, and any that was named and does not exist."""
    guests = call.cluster.guests
    if call.get("vmid"):
        vmids = [int(each) for each in properties.split_list(call["vmid"])]
    else:
        excluded = properties.split_list(call.get("exclude"))
        vmids = [v for v, guest in guests.items() if call.get("pool", guest.pool) == guest.pool]
        vmids = [vmid for vmid in vmids if str(vmid) not in excluded]
        vmids = [v for v in vmids if call.get("pool") or call.may(f"/vms/{v}", "VM.Backup")]
    for vmid in vmids:
        if vmid in guests and call.cluster.faults.fires("vzdump-ok", vmid=vmid):
            call.cluster.move_guest(guests[vmid], next(n for n in NODES if n != call.node))
    return [vmid for vmid in vmids if vmid not in guests or guests[vmid].node == call.node]


@route("POST", NODE + "/vzdump", OPTIONS, checks=CHECKS)
def vzdump(call: Call) -> str:
    cluster, storage = call.cluster, call.cluster.storage(call.get("storage", "local"))
    check_selection(call.parameters)
    call.need(f"/storage/{storage.name}", "Datastore.AllocateSpace")
    if call.get("prune-backups"):
        call.need(f"/storage/{storage.name}", "Datastore.Allocate")
    if not (vmids := selected(call)) and not call.flag("all"):
        return "OK"

    def work(task: Task) -> None:
        if "backup" not in storage.content:
            wrong = f"can't use storage '{storage.name}' for backups - wrong content type"
            raise Refusal(f"could not get storage information for '{storage.name}': {wrong}")
        for vmid in vmids:
            call.need(f"/vms/{vmid}", "VM.Backup")
        turn = cluster.lock(call.node, "can't acquire lock '/var/run/vzdump.lock' - got timeout")
        with turn.held(SECONDS * len(vmids), 60 * int(call.get("lockwait", 180))):
            if not all([attempt(call, task, storage, vmid) for vmid in vmids]):
                raise Refusal("job errors")

    return call.start("vzdump", work, str(vmids[0]) if len(vmids) == 1 else "")


def attempt(call: Call, task: Task, storage: Storage, vmid: int) -> bool:
    try:
        if not (guest := call.cluster.guests.get(vmid)):
            raise Refusal(f"unable to find VM '{vmid}'")
        task.log.append(f"INFO: Starting Backup of VM {vmid} ({guest.kind})")
        with call.cluster.marked(guest, "backup"):
            task.work_for(SECONDS)
            archive = write_archive(call, storage, guest)
        file = f"{storage.path}/dump/{archive.volid.rpartition('/')[2]}"
        task.log.append(f"INFO: creating vzdump archive '{file}'")
    except Refusal as refusal:
        task.log.append(f"ERROR: Backup of VM {vmid} failed - {refusal}")
        return False
    if call.flag("remove", True):
        prune(call, storage, vmid)
    task.log.append(f"INFO: Finished Backup of VM {vmid}")
    return True


def archives(call: Call, storage: Storage, vmid: int) -> list[Volume]:
    own = (each for each in storage.volumes(call.node).values() if each.vmid == vmid)
    return sorted((each for each in own if each.backup), key=lambda each: -each.ctime)


def write_archive(call: Call, storage: Storage, guest: Guest) -> Volume:
    storage.check_space(properties.GIB)
    # A real backup takes over a second, so no two have one name.
    earlier = archives(call, storage, guest.vmid)
    when = max([int(time.time()), *(each.ctime + 1 for each in earlier)])
    stamp = time.strftime("%Y_%m_%d-%H_%M_%S", time.gmtime(when))
    extension = ("vma" if guest.is_vm else "tar") + SUFFIXES.get(call.get("compress"), "")
    volid = f"{storage.name}:backup/vzdump-{guest.kind}-{guest.vmid}-{stamp}.{extension}"
    archive = Volume(volid, "backup", properties.GIB, extension, guest.vmid, ctime=when)
    archive.backup, archive.protected = guest.save(), call.flag("protected")
    archive.notes = call.get("notes-template", "")
    facts = {"cluster": "lab", "guestname": guest.name, "node": guest.node, "vmid": guest.vmid}
    for name, value in facts.items():
        archive.notes = archive.notes.replace("{{" + name + "}}", str(value))
    return storage.add(call.node, archive)


def prune(call: Call, storage: Storage, vmid: int) -> None:
    """Each rule keeps the newest of so many periods that no earlier rule has covered."""
    rules = properties.parse(call.get("prune-backups", storage.options.get("prune-backups", "")))
    if properties.is_true(rules.get("keep-all")) or not set(rules.values()) - {"0"}:
        return
    candidates = [each for each in archives(call, storage, vmid) if not each.protected]
    kept: list[Volume] = []
    for period, pattern in PERIODS.items():
        periods = {each: time.strftime(pattern, time.gmtime(each.ctime)) for each in candidates}
        covered, room = {periods[each] for each in kept}, int(rules.get(f"keep-{period}", 0))
        for each in candidates:
            if room and periods[each] not in covered:
                covered.add(periods[each])
                kept.append(each)
                room -= 1
    for each in set(candidates) - set(kept):
        call.cluster.free_volume(call.node, each.volid)


@route("GET", NODE + "/vzdump/extractconfig", "volume!")
def extract_config(call: Call) -> str:
    volume = call.cluster.volume(call.node, call["volume"])
    check_access(call, volume)
    if not volume.backup:
        raise Refusal(f"unable to use volume {volume.volid} - content type needs to be 'backup'")
    config = dict(volume.backup.config)
    comments = [f"#{quote(line, safe=SAFE)}" for line in config.pop("description", "").splitlines()]
    return "".join(f"{line}\n" for line in comments + [f"{k}: {v}" for k, v in config.items()])
