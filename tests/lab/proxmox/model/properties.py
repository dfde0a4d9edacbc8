"""Property strings (`value,key=value`), lists and sizes, as the server reads and prints them."""

import os
import re

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))
UNITS = {"T": TIB, "G": GIB, "M": MIB, "K": KIB}
NIC_MODELS = ("virtio", "e1000", "e1000e", "rtl8139", "vmxnet3")


def parse(text: str, default_key: str | None = None) -> dict[str, str]:
    fields: dict[str, str] = {}
    for part in filter(str.strip, text.split(",")):
        key, has_key, value = part.partition("=")
        if not has_key:
            if default_key is None:
                raise ValueError("value without key, but schema does not define a default key")
            key, value = default_key, part
        if not key or not value:
            raise ValueError("missing key in comma-separated list property")
        if key in fields:
            raise ValueError(f"duplicate key in comma-separated list property: {key}")
        fields[key] = value
    return fields


def join(first: str, fields: dict[str, str]) -> str:
    return ",".join([first, *(f"{key}={value}" for key, value in sorted(fields.items()))])


def split_list(text: str | None) -> list[str]:
    return re.findall(r"[^,;\s\0]+", text or "")


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("1", "on", "yes", "true")


def parse_size(text: str) -> int:
    unit = UNITS.get(text[-1])
    return int(float(text[:-1]) * unit) if unit else int(float(text))


def print_size(size: int) -> str:
    exact = (f"{size // unit}{name}" for name, unit in UNITS.items() if size % unit == 0)
    return next(exact, str(size))


def parse_drive(text: str) -> tuple[str, dict[str, str]]:
    fields = parse(text, "file")
    volume = fields.pop("file", None) or fields.pop("volume", None)
    if volume is None:
        raise ValueError("file: property is missing and it is not optional")
    return volume, fields


def random_mac() -> str:
    return f"BC:24:11:{os.urandom(3).hex(':').upper()}"


def parse_nic(text: str) -> dict[str, str]:
    """A VM's. `virtio=MAC` is short for `model=virtio,macaddr=MAC`."""
    fields = parse(text, "model")
    for model in NIC_MODELS:
        if model in fields:
            fields |= {"model": model, "macaddr": fields.pop(model)}
    return fields


def print_nic(fields: dict[str, str]) -> str:
    rest = dict(fields)
    return join(f"{rest.pop('model')}={rest.pop('macaddr', None) or random_mac()}", rest)


def print_container_nic(fields: dict[str, str]) -> str:
    rest = {"hwaddr": random_mac(), "type": "veth"} | fields
    return join(f"name={rest.pop('name')}", rest)


def normal_tags(text: str) -> str:
    return ";".join(sorted(set(split_list(text.lower()))))
