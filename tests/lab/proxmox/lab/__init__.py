"""The stand-in inside the lab, where its VMs are real machines."""

import os
from pathlib import Path

HOME = Path(os.environ["HL_LAB_DIR"], "state", "proxmox")
# An abstract socket, which belongs to the lab's network namespace.
CONTROL_SOCKET = "\0lab-proxmox"
