"""What a node can download. No request leaves the stand-in."""

import re
from urllib.parse import urlsplit

from ..errors import Refusal
from .properties import MIB

HOSTS = {"cloud-images.ubuntu.com", "cloud.debian.org", "download.proxmox.com", "images.lab.test"}
IMAGE = b"hl lab cloud image\n"
IMAGE_WITH_AGENT = b"hl lab cloud image with agent\n"
CONTAINER_TEMPLATE = b"hl lab container template\n"
IMAGE_SIZE = 3584 * MIB
WGET_NETWORK_FAILURE, WGET_SERVER_ERROR = 4, 8


def download(url: str) -> bytes:
    parts = urlsplit(url)
    if parts.hostname not in HOSTS:
        raise Refusal(f"download failed: exit code {WGET_NETWORK_FAILURE}")
    if "missing" not in parts.path:
        if re.search(r"\.(img|qcow2|raw|iso)$", parts.path):
            return IMAGE_WITH_AGENT if "agent" in parts.path else IMAGE
        if ".tar." in parts.path:
            return CONTAINER_TEMPLATE
    raise Refusal(f"download failed: exit code {WGET_SERVER_ERROR}")
