"""Files that come to a storage by upload or by download."""

import hashlib
import re

from ..errors import BadParameters, Forbidden, Refusal
from ..front import formats
from ..front.routes import Call, route
from ..model import internet
from ..model.cluster import ENTRY_NODE
from ..model.storage import Storage, Volume
from ..model.tasks import Task
from .storages import STORAGE

FILE = "content! filename! checksum checksum-algorithm"
NEEDS = "/storage/{storage} Datastore.AllocateTemplate"
CHECKS = {"content": formats.one_of("iso", "vztmpl", "import")}
EXTENSIONS = {"iso": r"iso|img", "vztmpl": r"tar\.(gz|xz|zst|bz2)", "import": r"ova|qcow2|raw|vmdk"}


def destination(call: Call, unconfigured: str) -> tuple[Storage, str]:
    storage, content = call.cluster.storage(call["storage"]), call["content"]
    if content == "import" and not call.cluster.profile.imports_images:
        error = "value 'import' does not have a value in the enumeration 'iso, vztmpl'"
        raise BadParameters({"content": error})
    for given, other in (("checksum", "checksum-algorithm"), ("checksum-algorithm", "checksum")):
        if call.get(given) and not call.get(other):
            raise BadParameters({other: f"missing property - '{given}' requires this property"})
    if not storage.path:
        raise Refusal(f"can't upload to storage type '{storage.type}', not a file based storage!")
    if content not in storage.content:
        raise Refusal(f"storage '{storage.name}' {unconfigured}")
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", re.split(r"[/\\]", call["filename"])[-1])
    if not re.search(rf"\.({EXTENSIONS[content]})$", name):
        wrong = "invalid filename or wrong" if content == "import" else "wrong file"
        raise BadParameters({"filename": f"{wrong} extension"})
    return storage, f"{storage.name}:{content}/{name}"


def mismatch(call: Call, data: bytes) -> str | None:
    if not (wanted := call.get("checksum")):
        return None
    got = hashlib.new(call["checksum-algorithm"], data).hexdigest()
    return None if got == wanted.lower() else f"checksum mismatch: got '{got}' != expect '{wanted}'"


def store(call: Call, storage: Storage, volid: str, data: bytes) -> None:
    if error := mismatch(call, data):
        raise Refusal(error)
    storage.check_space(len(data))
    storage.add(call.node, file_volume(volid, data))


def file_volume(volid: str, data: bytes) -> Volume:
    content = volid.partition(":")[2].partition("/")[0]
    file_format = {"iso": "iso", "vztmpl": "tzst"}.get(content, volid.rpartition(".")[2])
    return Volume(volid, content, len(data), file_format, data=data)


@route("POST", STORAGE + "/upload", FILE, NEEDS, CHECKS)
def upload(call: Call) -> str:
    storage, volid = destination(call, f"does not support '{call['content']}' content")
    if (data := call.upload) is None:
        raise Refusal("missing temporary file name")

    def work(task: Task) -> None:
        task.log.append(f"target node: {call.node}")
        task.work_for(1)
        store(call, storage, volid, data)

    return call.cluster.tasks.start(call.new_task("imgcopy", "", ENTRY_NODE), work)


@route("POST", STORAGE + "/download-url", f"url! verify-certificates {FILE}", NEEDS, CHECKS)
def download(call: Call) -> str:
    as_administrator = call.may("/", "Sys.Audit") and call.may("/", "Sys.Modify")
    if not as_administrator and not call.may(f"/nodes/{call.node}", "Sys.AccessNetwork"):
        raise Forbidden
    storage, volid = destination(call, f"is not configured for content-type '{call['content']}'")
    path = f"{storage.path}/{volid.partition(':')[2]}"

    def work(task: Task) -> None:
        if existing := storage.volumes(call.node).get(volid):
            if not call.get("checksum"):
                raise Refusal(f"refusing to override existing file '{path}'")
            if error := mismatch(call, existing.data):
                raise Refusal(f"{error}, aborting")
            task.log.append("file already exists, no need to download")
            return
        task.log.append(f"downloading {call['url']} to {path}")
        data = internet.download(call["url"])
        task.work_for(10)
        if call.cluster.faults.fires("checksum-mismatch", **task.facts):
            data = data[:-1]
        store(call, storage, volid, data)
        task.log.append(f"download of '{call['url']}' to '{path}' finished")

    return call.start("download", work, volid.rpartition("/")[2])
