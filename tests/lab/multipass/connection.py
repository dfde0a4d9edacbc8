"""The first thing that a client does, and how that can fail."""

import time

from . import faults
from .errors import DaemonError

REFUSALS = {
    "daemon-down": "cannot connect to the multipass socket",
    "socket-denied": "multipass socket access denied",
    "unauthenticated": "The client is not authenticated with the Multipass service.\n"
    "Please use 'multipass authenticate' before proceeding.",
}


def connect(command: str) -> None:
    for switch, message in REFUSALS.items():
        if faults.fires(switch):
            raise DaemonError(message)
    if faults.peek("hang") in ("", command) and faults.fires("hang"):
        # Until the caller kills it, or the lab is taken down.
        while faults.FILE.exists():
            time.sleep(0.5)
