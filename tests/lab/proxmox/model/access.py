"""Users, tokens, tickets and privileges."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from ..errors import Refusal
from .profile import Profile

PASSWORD = "lab-password"
SECRET = "5ec2e700-1ab0-4000-8000-0123456789ab"
ROOT = "root@pam"
TICKET_SECONDS = 2 * 3600

AUDIT = {"VM.Audit", "Datastore.Audit", "Sys.Audit", "Pool.Audit", "SDN.Audit", "Mapping.Audit"}
VM_CONFIG = {
    f"VM.Config.{part}"
    for part in ("CDROM", "CPU", "Cloudinit", "Disk", "HWType", "Memory", "Network", "Options")
}
AGENT_ON_9 = {
    f"VM.GuestAgent.{part}"
    for part in ("Audit", "FileRead", "FileWrite", "FileSystemMgmt", "Unrestricted")
}
ROOT_LEVEL = {"Sys.AccessNetwork", "Sys.Modify", "Sys.PowerMgmt", "Permissions.Modify"}
OTHERS = {
    *("VM.Allocate", "VM.Backup", "VM.Clone", "VM.Console", "VM.Migrate", "VM.PowerMgmt"),
    *("VM.Snapshot", "VM.Snapshot.Rollback", "Pool.Allocate", "SDN.Use", "SDN.Allocate"),
    *("Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.AllocateTemplate"),
    *("Sys.Console", "Sys.Syslog", "User.Modify", "Group.Allocate", "Mapping.Use"),
}


def all_privileges(profile: Profile) -> set[str]:
    return (
        AUDIT | VM_CONFIG | ROOT_LEVEL | OTHERS | (AGENT_ON_9 if profile.is_9 else {"VM.Monitor"})
    )


@dataclass(frozen=True)
class Ticket:
    user: str
    csrf: str
    expires: float
    needs_second_factor: bool


class Access:
    def __init__(self, profile: Callable[[], Profile]) -> None:
        self.profile = profile
        self.users = {ROOT, "hl@pve", "admin@pve", "audit@pve", "tfa@pve"}
        # Each token, and whether its privileges are separate from its user's.
        self.tokens = {f"{user}!lab": False for user in self.users - {"tfa@pve"}}
        self.tokens["hl@pve!bare"] = True
        self.tickets: dict[str, Ticket] = {}
        self.custom_roles: dict[str, set[str]] = {}
        # (path, user or token, role), and whether it propagates.
        self.acl = {
            ("/", "hl@pve", "Administrator"): True,
            ("/", "admin@pve", "PVEAdmin"): True,
            ("/", "audit@pve", "PVEAuditor"): True,
        }

    def roles(self) -> dict[str, set[str]]:
        everything = all_privileges(self.profile())
        return self.custom_roles | {
            "Administrator": everything,
            "NoAccess": set(),
            "PVEAdmin": everything - ROOT_LEVEL,
            "PVEAuditor": everything & (AUDIT | {"VM.GuestAgent.Audit"}),
            "PVEDatastoreAdmin": {name for name in everything if name.startswith("Datastore.")},
            "PVEDatastoreUser": {"Datastore.AllocateSpace", "Datastore.Audit"},
            "PVESDNUser": {"SDN.Audit", "SDN.Use"},
            "PVEVMAdmin": {name for name in everything if name.startswith("VM.")},
        }

    def sign_in(self, user: str, password: str, now: float) -> tuple[str, Ticket]:
        renewed = self.tickets.get(password)
        renews = renewed and renewed.user == user and renewed.expires > now
        if user not in self.users or not (password == PASSWORD or renews):
            raise Refusal("authentication failure", 401)
        # Real ones are Base64, and so have characters that a careless client mangles.
        name = f"PVE:{user}:{int(now):08X}::{os.urandom(24).hex()}+/=="
        csrf = f"{int(now):08X}:{os.urandom(16).hex()}"
        self.tickets[name] = Ticket(user, csrf, now + TICKET_SECONDS, user == "tfa@pve")
        return name, self.tickets[name]

    def granted(self, who: str, path: str) -> set[str]:
        """By the access list alone: the entries nearest to the path replace those above."""
        if who == ROOT:
            return all_privileges(self.profile())
        parts = path.rstrip("/").split("/")
        for depth in range(len(parts), 0, -1):
            level = "/".join(parts[:depth]) or "/"
            names = [
                role
                for (where, holder, role), propagates in self.acl.items()
                if (where, holder) == (level, who) and (propagates or level == path)
            ]
            if names:
                roles = self.roles()
                return set() if "NoAccess" in names else set().union(*(roles[n] for n in names))
        return set()

    def privileges(self, who: str, path: str, pool: str | None) -> set[str]:
        def of(holder: str) -> set[str]:
            through_pool = self.granted(holder, f"/pool/{pool}") if pool else set()
            return self.granted(holder, path) | through_pool

        users = of(who.partition("!")[0])
        return users & of(who) if self.tokens.get(who) else users

    def forget(self, path: str) -> None:
        self.acl = {entry: value for entry, value in self.acl.items() if entry[0] != path}
