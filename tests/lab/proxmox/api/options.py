"""A guest's options: who may set each, and what the server makes of its value."""

import base64
import re
import uuid
from urllib.parse import unquote

from ..errors import BadParameters, Forbidden, Refusal
from ..front.parameters import family
from ..front.routes import Call
from ..model import properties
from ..model.guest import DRIVE, NIC, Config, is_cd, is_cloud_init

CLOUD_INIT = "cicustom cipassword citype ciupgrade ciuser ipconfig# nameserver searchdomain sshkeys"
ROOT_ONLY = "root"
VM_OPTIONS = {
    "VM.Config.CPU": "cores cpu cpulimit cpuunits numa sockets vcpus",
    "VM.Config.Memory": "balloon memory shares",
    "VM.Config.HWType": "acpi hotplug kvm machine scsihw serial# smbios1 tablet vga watchdog",
    "VM.Config.Options": "agent bios description keyboard localtime name onboot ostype protection"
    " reboot startup tags template vmgenid",
    "VM.Config.Disk": "boot bootdisk efidisk# ide# sata# scsi# tpmstate# unused# virtio#",
    "VM.Config.Network": "net#",
    "VM.Config.Cloudinit|VM.Config.Network": CLOUD_INIT,
    ROOT_ONLY: "args hookscript lock",
}
CONTAINER_OPTIONS = {
    "VM.Config.CPU": "cores cpulimit cpuunits",
    "VM.Config.Memory": "memory swap",
    "VM.Config.Disk": "mp# rootfs unused#",
    "VM.Config.Network": "hostname nameserver net# searchdomain",
    "VM.Config.Options": "arch cmode console description onboot ostype protection startup tags"
    " timezone tty unprivileged",
    "VM.Allocate": "features",
    ROOT_ONLY: "dev# hookscript lock",
}
PRIVILEGES = {
    kind: {name: privilege for privilege, names in table.items() for name in names.split()}
    for kind, table in (("qemu", VM_OPTIONS), ("lxc", CONTAINER_OPTIONS))
}
NAMES = {kind: " ".join(table) for kind, table in PRIVILEGES.items()}


def given(call: Call) -> Config:
    return {k: v for k, v in call.parameters.items() if family(k) in PRIVILEGES[call.kind]}


def check_privileges(call: Call, options: Config) -> None:
    for key, value in options.items():
        privilege = PRIVILEGES[call.kind][family(key)]
        if not call.is_root:
            check_not_root_only(call, key, value, privilege)
        if privilege == ROOT_ONLY:
            continue
        if call.kind == "qemu" and DRIVE.fullmatch(key) and value:
            call.need_on_guest(*drive_privileges(value))
        elif key == "tags":
            # Checked on the guest alone, which is not yet in the pool that it is to join.
            call.need(f"/vms/{call.vmid}", privilege)
        else:
            call.need_on_guest(privilege)
        if key == "startup":
            call.need("/", "Sys.Modify")
        if NIC.fullmatch(key) and value:
            check_bridge_access(call, properties.parse_nic(value))


def drive_privileges(value: str) -> list[str]:
    if is_cloud_init(properties.parse_drive(value)[0]):
        return ["VM.Config.Cloudinit", "VM.Config.CDROM"]
    return ["VM.Config.CDROM" if is_cd(value) else "VM.Config.Disk"]


def check_not_root_only(call: Call, key: str, value: str, privilege: str) -> None:
    if privilege == ROOT_ONLY:
        raise Refusal(f"only root can set '{key}' config")
    if family(key) == "serial#" and value.startswith("/"):
        raise Refusal(f"only root can modify '{key}' config for real devices")
    if key == "features" and set(properties.parse(value)) - {"nesting"}:
        raise Forbidden("changing feature flags (except nesting) is only allowed for root@pam")
    if family(key) == "mp#" and value.startswith("/"):
        raise Forbidden("mount point type bind is only allowed for root@pam")


def check_bridge_access(call: Call, nic: dict[str, str]) -> None:
    if "bridge" in nic:
        vlan = f"/{nic['tag']}" if "tag" in nic else ""
        call.need(f"/sdn/zones/localnetwork/{nic['bridge']}{vlan}", "SDN.Use")


def check_ssh_keys(keys: str) -> None:
    for line in filter(str.strip, keys.splitlines()):
        key = re.search(r"(?:^| )((?:ssh|ecdsa|sk)-\S+) ([A-Za-z0-9+/]+=*)(?: |$)", line)
        blob = base64.b64decode(key[2]) if key and len(key[2]) % 4 == 0 else b""
        if not key or not blob[4:].startswith(key[1].encode()):
            raise Refusal("SSH public key validation error")


def normalised(kind: str, options: Config) -> Config:
    """Drives apart, which need their volumes first."""
    check_ssh_keys(unquote(options.get("sshkeys", "")))
    return {key: normal(kind, key, value) for key, value in options.items()}


def normal(kind: str, key: str, value: str) -> str:
    if NIC.fullmatch(key):
        if kind == "qemu":
            return properties.print_nic(properties.parse_nic(value))
        return properties.print_container_nic(properties.parse(value))
    if key == "tags":
        return properties.normal_tags(value)
    if key == "description":
        return value.rstrip() if kind == "qemu" else value.rstrip("\n") + "\n"
    return str(uuid.uuid4()) if (key, value) == ("vmgenid", "1") else value


def named_in(call: Call, parameter: str) -> list[str]:
    """The options that `delete` or `revert` lists."""
    keys = properties.split_list(call.get(parameter))
    for key in keys:
        if family(key) not in PRIVILEGES[call.kind]:
            raise BadParameters({parameter: f"unknown option '{key}'"})
        if key in call.parameters:
            clash = f"you can't use '-{key}' and -{parameter} {key}' at the same time"
            raise BadParameters({"delete": clash})
    return keys


def new_identity() -> Config:
    return {"smbios1": f"uuid={uuid.uuid4()}", "vmgenid": str(uuid.uuid4())}
