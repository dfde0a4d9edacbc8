"""The cloud-init data of a VM."""

import base64
from contextlib import suppress

import yaml

from . import kinds
from .controllers.vms import spec_of
from .kinds import Json
from .kube import Api
from .objects import beside, dig, secret_value

GUEST_AGENT = "qemu-guest-agent"


def user_data(api: Api, vm: Json) -> str:
    return read(api, vm, "userData", "secretRef")


def network_data(api: Api, vm: Json) -> str:
    return read(api, vm, "networkData", "networkDataSecretRef")


def read(api: Api, vm: Json, field: str, reference: str) -> str:
    for volume in spec_of(vm).get("volumes") or []:
        if name := dig(volume, "cloudInitNoCloud", reference, "name"):
            secret = api.get(kinds.SECRET, beside(vm, name))
            return secret_value(secret, field.lower()) or secret_value(secret, field)
        if inline := dig(volume, "cloudInitNoCloud", field):
            return inline
    return ""


def decoded(text: str) -> str:
    """The node driver takes user data plain or in base64."""
    with suppress(ValueError):
        return base64.b64decode(text, validate=True).decode()
    return text


def parse(text: str) -> Json:
    with suppress(yaml.YAMLError):
        if isinstance(document := yaml.safe_load(text), dict):
            return document
    return {}


def static_address(text: str) -> str | None:
    """With its prefix, from network data of version 2 or 1."""
    document = parse(text)
    document = document.get("network", document)
    for interface in (document.get("ethernets") or {}).values():
        for address in interface.get("addresses") or []:
            return address
    for interface in document.get("config") or []:
        for subnet in interface.get("subnets") or []:
            if subnet.get("type") == "static":
                return subnet["address"]
    return None
