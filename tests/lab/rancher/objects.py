"""Reading and building Kubernetes objects."""

import base64
import random
import time
from typing import Any

from .kinds import Json

CREATOR = "field.cattle.io/creatorId"


def dig(value: object, *keys: str) -> Any:  # noqa: ANN401
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def name_of(item: Json) -> str:
    return item["metadata"]["name"]


def uid_of(item: Json) -> str:
    return item["metadata"]["uid"]


def ref_of(item: Json) -> str:
    return "/".join(filter(None, [item["metadata"].get("namespace"), name_of(item)]))


def beside(item: Json, name: str) -> str:
    """The reference for a name in this object's namespace, unless it has its own."""
    return name if "/" in name else f"{item['metadata']['namespace']}/{name}"


def annotation(item: Json | None, key: str) -> str:
    return dig(item, "metadata", "annotations", key) or ""


def label(item: Json | None, key: str) -> str:
    return dig(item, "metadata", "labels", key) or ""


def is_leaving(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


def owned_by(owner: Json) -> Json:
    fields = {key: owner[key] for key in ("apiVersion", "kind")}
    return {"ownerReferences": [fields | {"name": name_of(owner), "uid": uid_of(owner)}]}


def timestamp(later: float = 0) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + later))


def random_name(length: int) -> str:
    return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def secret_value(secret: Json | None, key: str) -> str:
    return base64.b64decode(dig(secret, "data", key) or "").decode()


def condition(name: str, status: bool | None, message: str = "", reason: str = "") -> Json:
    fields = {"type": name, "status": "Unknown" if status is None else str(status)}
    return fields | {key: text for key, text in [("message", message), ("reason", reason)] if text}


def find_condition(item: Json | None, name: str) -> Json:
    return next((c for c in dig(item, "status", "conditions") or [] if c["type"] == name), {})


def holds(item: Json | None, name: str) -> bool:
    return find_condition(item, name).get("status") == "True"


def merged(base: object, changes: object) -> Any:  # noqa: ANN401
    """The result of a JSON merge patch."""
    if not isinstance(changes, dict):
        return changes
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def kubeconfig(name: str, server: str, ca: str, token: str) -> Json:
    cluster = {"server": server} | ({"certificate-authority-data": encode(ca)} if ca else {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
