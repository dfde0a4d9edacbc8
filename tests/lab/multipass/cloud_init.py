"""Passes user data through Multipass's lossy YAML round trip, and seeds cloud-init."""

import re
from pathlib import Path

import yaml

from machines import CloudInit, Machine

from . import faults, snap, store
from .errors import UsageError

STRING = "tag:yaml.org,2002:str"
NULL = "tag:yaml.org,2002:null"
CANNOT_LOAD = "Could not load cloud-init configuration"


def public_key() -> str:
    return (store.BUILT / "keys" / "multipass.pub").read_text().strip()


def load(path: str | None, stdin: bytes | None) -> str:
    """The user data as the guest will read it."""
    text = b"" if path is None else stdin if path == "-" else read_file(path)
    try:
        document = next(yaml.compose_all(text, yaml.SafeLoader), None)
    except yaml.YAMLError as error:
        raise UsageError(f"{CANNOT_LOAD}: {error}") from error
    if document is None:
        return "#cloud-config\n{}\n"
    drop_quotes(document)
    if isinstance(document, yaml.MappingNode):
        append_defaults(document)
    return "#cloud-config\n" + yaml.serialize(document, allow_unicode=True, width=1 << 20)


def read_file(path: str) -> bytes:
    if not snap.can_reach(path) or not Path(path).is_file():
        raise UsageError(
            f"{CANNOT_LOAD}: bad file: {path}\nPlease ensure that Multipass can read it."
        )
    return Path(path).read_bytes()


def drop_quotes(node: yaml.Node) -> None:
    """Gives each scalar the type that it has when written plain, as the emitter then does."""
    if isinstance(node, yaml.ScalarNode):
        plain_tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, node.value, (True, False))
        if stays_quoted(node.value):
            node.tag, node.style = STRING, '"'
        elif plain_tag != NULL:
            node.tag, node.style = plain_tag, None
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            drop_quotes(item)
    else:
        for key, value in node.value:
            drop_quotes(key)
            drop_quotes(value)


def stays_quoted(text: str) -> bool:
    return ":" in text or "\n" in text or bool(re.fullmatch(r"0\d+", text) and faults.speaks_1_17())


def append_defaults(document: yaml.MappingNode) -> None:
    defaults = {"users": "default", "ssh_authorized_keys": public_key(), "packages": "pollinate"}
    for key, value in document.value:
        if isinstance(value, yaml.SequenceNode) and key.value in defaults:
            value.value.append(yaml.ScalarNode(STRING, defaults[key.value]))


def seed(machine: Machine, user_data: str) -> None:
    vendor_data = {
        "manage_etc_hosts": True,
        "packages": ["pollinate"],
        "ssh_authorized_keys": [public_key()],
        "timezone": "Etc/UTC",
    }
    meta_data = {"instance-id": machine.name, "local-hostname": machine.name}
    vendor_text = "#cloud-config\n" + yaml.safe_dump(vendor_data)
    machine.seed(CloudInit(user_data, yaml.safe_dump(meta_data), vendor_text))
    if faults.fires("cloud-init-fails", machine.name):
        scripts = machine.files / "var/lib/cloud/scripts/per-boot"
        scripts.mkdir(parents=True)
        (scripts / "lab-fault").symlink_to("/bin/false")
