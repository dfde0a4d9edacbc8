"""The parameters that the stand-in models, checked whether or not the published schema is here."""

import re

from ..model import properties
from . import formats as f
from .forms import Parameters

ADDRESSES = {
    "ip": f.address(4, True, "dhcp", "manual"),
    "gw": f.address(4, False),
    "ip6": f.address(6, True, "dhcp", "auto", "manual"),
    "gw6": f.address(6, False),
}
LINK = {
    "bridge": f.matching(r"[-_.\w]+"),
    "tag": f.number(1, 4094),
    "mtu": f.number(1, 65520),
    **dict.fromkeys(["firewall", "link_down"], f.switch),
    **dict.fromkeys(["rate", "trunks"], f.text),
}
DRIVE = {
    "media": f.one_of("cdrom", "disk"),
    "discard": f.one_of("ignore", "on"),
    "format": f.one_of("raw", "qcow2", "vmdk"),
    "size": f.matching(r"\d+(\.\d+)?[KMGT]?"),
    **dict.fromkeys(["backup", "iothread", "replicate", "ro", "shared", "ssd"], f.switch),
    **dict.fromkeys(["file", "volume", "import-from", "cache", "aio", "serial"], f.text),
    **dict.fromkeys(["efitype", "pre-enrolled-keys", "version"], f.text),
    **dict.fromkeys(["mp", "acl", "quota", "mountoptions"], f.text),
}
VM_NIC = f.fields(
    LINK
    | dict.fromkeys([*properties.NIC_MODELS, "macaddr"], f.mac)
    | {"model": f.one_of(*properties.NIC_MODELS), "queues": f.number(0, 64)},
    "model",
)
CONTAINER_NIC = f.fields(
    LINK | ADDRESSES | {"name": f.text, "hwaddr": f.mac, "type": f.one_of("veth")}, None, "name"
)


def vm_nic(value: str) -> None:
    VM_NIC(value)
    if "model" not in properties.parse_nic(value):
        f.refuse_fields({"model": f.MISSING})


def drive(value: str) -> None:
    f.fields(DRIVE, "file")(value)
    properties.parse_drive(value)


def ip_config(value: str) -> None:
    f.fields(ADDRESSES)(value)
    given = properties.parse(value)
    if "gw" in given and "ip" not in given:
        raise ValueError("invalid format - gateway specified without specifying an IP address\n")
    if "gw" in given and given["ip"] == "dhcp":
        raise ValueError("invalid format - gateway specified together with DHCP\n")


BOOLEANS = (
    "acpi all allow-move append ciupgrade console current destroy-unreferenced-disks enabled"
    " encode errors force forceStop full keepActive kvm localtime numa onboot online"
    " overrule-shutdown propagate protected protection purge quiet reboot remove repeat-missed"
    " restore skiplock tablet template unique unprivileged verify-certificates vmstate"
    " with-local-disks"
)
INTEGERS = "balloon bwlimit cpuunits limit lockwait pid shares since swap timeout tty until vcpus"
CHECKS: dict[str, f.Check] = {
    **dict.fromkeys(BOOLEANS.split(), f.boolean),
    **dict.fromkeys(INTEGERS.split(), f.number(0)),
    **dict.fromkeys(["cores", "sockets"], f.number(1)),
    **dict.fromkeys(["background_delay", "delay"], f.number(1, 30)),
    **dict.fromkeys(["ide#", "sata#", "scsi#", "virtio#", "efidisk#", "tpmstate#"], drive),
    **dict.fromkeys(["rootfs", "mp#"], drive),
    **dict.fromkeys(["name", "hostname"], f.dns_name),
    **dict.fromkeys(["vmid", "newid"], f.vmid),
    **dict.fromkeys(["pool", "poolid"], f.matching(r"[\w./-]+", "pool name '{}' is not valid")),
    "agent": f.fields(
        dict.fromkeys(["enabled", "fstrim_cloned_disks", "freeze-fs-on-backup"], f.switch)
        | {"type": f.one_of("virtio", "isa")},
        "enabled",
    ),
    "bios": f.one_of("seabios", "ovmf"),
    "boot": f.fields({"order": f.text, "legacy": f.matching("[acdn]{1,4}")}, "legacy"),
    "checksum-algorithm": f.one_of("md5", "sha1", "sha224", "sha256", "sha384", "sha512"),
    "cicustom": f.fields(dict.fromkeys(["user", "vendor", "network", "meta"], f.text)),
    "compress": f.one_of("0", "1", "gzip", "lzo", "zstd"),
    "description": f.length(0, 8192),
    "digest": f.length(0, 40),
    "id": f.config_id,
    "ipconfig#": ip_config,
    "memory": f.fields({"current": f.number(16)}, "current"),
    "mode": f.one_of("snapshot", "suspend", "stop"),
    "net#": vm_nic,
    "serial#": f.matching(r"/dev/.+|socket"),
    "size": f.matching(r"\+?\d+(\.\d+)?[KMGT]?"),
    "snapname": lambda value: (f.length(0, 40)(value), f.config_id(value)),
    "sshkeys": f.urlencoded,
    "tags": f.tags,
    "url": f.matching(r"https?://.*"),
}
SLOTS = {"ide": 4, "sata": 6, "scsi": 31, "virtio": 16, "efidisk": 1, "tpmstate": 1, "serial": 4}
SLOTS |= {"net": 32, "ipconfig": 32, "mp": 256, "unused": 256, "dev": 256}
ARRAYS = {"command", "exclude-path"}


def family(key: str) -> str:
    """`net#` for `net0`."""
    indexed = re.fullmatch(r"([a-z]+)(0|[1-9]\d*)", key)
    return f"{indexed[1]}#" if indexed and int(indexed[2]) < SLOTS.get(indexed[1], 0) else key


def errors_in(accepted: list[str], own: dict[str, f.Check], given: Parameters) -> dict[str, str]:
    """A name in `accepted` that ends in `!` is required."""
    errors = {name[:-1]: f.MISSING for name in accepted if name[-1] == "!"}
    errors = {name: error for name, error in errors.items() if name not in given}
    for key, value in given.items():
        name = family(key)
        try:
            if name not in accepted and f"{name}!" not in accepted:
                raise ValueError(f.UNKNOWN)
            if name in ARRAYS:
                continue
            if isinstance(value, list):
                raise ValueError("type check ('string') failed - got ARRAY")
            (own.get(name) or CHECKS.get(name, f.text))(value)
        except ValueError as error:
            errors[key] = str(error)
    return errors
