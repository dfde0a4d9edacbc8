"""The cloud-init data that a VM finds when it starts: the server's own, or an attached ISO's."""

import hashlib
import ipaddress
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ..errors import Refusal
from ..model import networks, properties
from ..model.guest import Guest, drives, is_cloud_init
from . import iso9660

if TYPE_CHECKING:
    from ..model.cluster import Cluster

Files = dict[str, str]
FILE_OF_PART = {
    "user": "user-data",
    "meta": "meta-data",
    "vendor": "vendor-data",
    "network": "network-config",
}


def attached(cluster: "Cluster", guest: Guest) -> Files:
    """Those of the first drive that has any. Refuses, as a start does, if a file is missing."""
    found = []
    for _, volid, fields in drives(guest.config):
        if is_cloud_init(volid):
            found.append(generate(cluster, guest))
        elif fields.get("media") == "cdrom" and ":" in volid:
            found.append(read_iso(cluster.volume(guest.node, volid).data))
    return next(filter(None, found), {})


def read_iso(image: bytes) -> Files:
    with suppress(ValueError):
        label, files = iso9660.read(image)
        if label in ("cidata", "CIDATA") and {"user-data", "meta-data"} <= set(files):
            return {name: files[name].decode() for name in FILE_OF_PART.values() if name in files}
    return {}


def generate(cluster: "Cluster", guest: Guest) -> Files:
    custom = properties.parse(guest.config.get("cicustom", ""))
    files = {"user-data": user_data(guest), "network-config": network_config(guest)}
    files |= {FILE_OF_PART[part]: snippet(cluster, volid) for part, volid in custom.items()}
    return {"vendor-data": "", "meta-data": meta_data(files)} | files


def snippet(cluster: "Cluster", volid: str) -> str:
    storage, name = cluster.storage(volid), volid.partition(":")[2]
    if not storage.path or not name.startswith("snippets/"):
        raise Refusal(f"{volid} is not in the snippets directory")
    if not (storage.path / name).is_file():
        raise Refusal(f"volume '{volid}' does not exist")
    return (storage.path / name).read_text()


def meta_data(files: Files) -> str:
    identity = hashlib.sha1((files["user-data"] + files["network-config"]).encode())
    return f"instance-id: {identity.hexdigest()}\n"


def user_data(guest: Guest) -> str:
    config = guest.config
    name, user = config.get("name", f"VM{guest.vmid}"), config.get("ciuser")
    domain = None if "." in name else config.get("searchdomain")
    lines = ["#cloud-config", f"hostname: {name.partition('.')[0]}", "manage_etc_hosts: true"]
    lines.append(f"fqdn: {name}.{domain}" if domain else f"fqdn: {name}")
    if user:
        lines.append(f"user: {user}")
    if user == "root":
        lines.append("disable_root: False")
    if "cipassword" in config:
        lines.append(f"password: {config['cipassword']}")
    if "sshkeys" in config:
        keys = filter(str.strip, unquote(config["sshkeys"]).splitlines())
        lines += ["ssh_authorized_keys:", *(f"  - {key}" for key in keys)]
    lines += ["chpasswd:", "  expire: False"]
    if user != "root":
        lines += ["users:", "  - default"]
    if config.get("ciupgrade") != "0":
        lines.append("package_upgrade: true")
    return "\n".join(lines) + "\n"


def network_config(guest: Guest) -> str:
    entries = []
    for key, nic in guest.nics().items():
        number = key.removeprefix("net")
        if settings := guest.config.get(f"ipconfig{number}"):
            entries += ["- type: physical", f"  name: eth{number}"]
            entries += [f"  mac_address: '{nic['macaddr'].lower()}'", "  subnets:"]
            entries += [f"  {line}" for line in subnets(properties.parse(settings))]
    servers = properties.split_list(guest.config.get("nameserver", networks.GATEWAY))
    domains = properties.split_list(guest.config.get("searchdomain", "lab.test"))
    entries += ["- type: nameserver", "  address:", *(f"  - '{each}'" for each in servers)]
    entries += ["  search:", *(f"  - '{each}'" for each in domains)]
    return "version: 1\nconfig:\n" + "".join(f"    {line}\n" for line in entries)


def subnets(settings: dict[str, str]) -> list[str]:
    lines = []
    if settings.get("ip") == "dhcp":
        lines.append("- type: dhcp4")
    elif "ip" in settings:
        address = ipaddress.ip_interface(settings["ip"])
        lines += ["- type: static", f"  address: '{address.ip}'", f"  netmask: '{address.netmask}'"]
        lines += [f"  gateway: '{settings['gw']}'"] if "gw" in settings else []
    if automatic := {"dhcp": "dhcp6", "auto": "ipv6_slaac"}.get(settings.get("ip6", "")):
        lines.append(f"- type: {automatic}")
    elif "ip6" in settings:
        lines += ["- type: static6", f"  address: '{settings['ip6']}'"]
        lines += [f"  gateway: '{settings['gw6']}'"] if "gw6" in settings else []
    return lines
