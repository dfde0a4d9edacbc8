"""What cloud-init would make of a drive's files, for a guest that is only modelled."""

import ipaddress
import re
from fnmatch import fnmatch
from typing import Any

from . import plain_yaml
from .drive import Files

DHCP = "dhcp"
AGENT = "qemu-guest-agent"


def mapping(text: str) -> dict[str, Any]:
    document = plain_yaml.load(text)
    return document if isinstance(document, dict) else {}


class FirstBoot:
    def __init__(self, files: Files) -> None:
        self.meta = mapping(files["meta-data"])
        self.network = mapping(files.get("network-config", ""))
        self.network = self.network.get("network", self.network)
        self.settings: dict[str, Any] = {}
        for text in (files.get("vendor-data", ""), files["user-data"]):
            if text.startswith("#cloud-config"):
                self.settings |= mapping(text)

    def instance_id(self) -> str:
        return str(self.meta.get("instance-id", "nocloud"))

    def hostname(self) -> str | None:
        name = self.settings.get("hostname") or self.settings.get("fqdn")
        name = name or self.meta.get("local-hostname")
        return str(name).partition(".")[0] if name else None

    def commands(self) -> str:
        entries = self.settings.get("runcmd") or []
        return "\n".join(" ".join(map(str, e)) if isinstance(e, list) else str(e) for e in entries)

    def installs_agent(self) -> bool:
        by_command = re.search(rf"\binstall\b.*{AGENT}", self.commands())
        return AGENT in (self.settings.get("packages") or []) or bool(by_command)

    def starts_agent(self) -> bool:
        """Installing it does not, since its device was there before its udev rule."""
        return bool(re.search(rf"systemctl.*(start|--now).*{AGENT}", self.commands()))

    def addresses(self, macs: list[str]) -> dict[str, list[str]]:
        """For each MAC that is configured, its addresses with their prefixes, or DHCP."""
        if not self.network:
            return {mac: [DHCP] for mac in macs[:1]}
        if str(self.network.get("version")) == "1":
            physical = [each for each in self.network["config"] if each["type"] == "physical"]
            return {
                each.get("mac_address", "").lower(): subnet_addresses(each.get("subnets") or [])
                for each in physical
            }
        found = {}
        for name, each in (self.network.get("ethernets") or {}).items():
            match = each.get("match") or {"name": name}
            dynamic = [DHCP] if str(each.get("dhcp4")).lower() in ("true", "yes") else []
            for index, mac in enumerate(macs):
                named = fnmatch(f"ens{18 + index}", match.get("name", "*"))
                if named and match.get("macaddress", mac).lower() == mac:
                    found[mac] = dynamic + (each.get("addresses") or [])
        return found


def subnet_addresses(subnets: list[dict[str, str]]) -> list[str]:
    found = []
    for subnet in subnets:
        if subnet["type"] in ("dhcp", "dhcp4"):
            found.append(DHCP)
        elif "address" in subnet:
            mask = f"/{subnet['netmask']}" if "netmask" in subnet else ""
            found.append(str(ipaddress.ip_interface(subnet["address"] + mask)))
    return found
