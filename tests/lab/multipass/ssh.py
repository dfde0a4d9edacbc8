"""Multipass's own way into an instance."""

import shlex
import socket
import subprocess

from . import store
from .instance import Instance

OPTIONS = [
    *("-F", "none", "-i", str(store.BUILT / "keys" / "multipass")),
    *("-o", "User=ubuntu", "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes"),
    *("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"),
    *("-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=5", "-o", "LogLevel=ERROR"),
    # The default, post-quantum exchange costs ten times the CPU.
    *("-o", "KexAlgorithms=curve25519-sha256"),
]


def command(instance: Instance, words: list[str], *options: str) -> list[str]:
    return ["ssh", *OPTIONS, *options, instance.address, shlex.join(words)]


def answers(instance: Instance) -> bool:
    try:
        socket.create_connection((instance.address, 22), timeout=0.3).close()
    except OSError:
        return False
    return subprocess.run(command(instance, ["true"]), capture_output=True).returncode == 0
