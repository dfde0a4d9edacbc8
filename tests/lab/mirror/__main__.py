"""The lab's stand-in for the internet: DNS, HTTP, HTTPS and read-only OCI registries.

Usage: python3 mirror CURRENT, the directory that links to each step's build.
"""

import sys
import tempfile
import threading
from pathlib import Path

from dns import DnsServer, local_addresses
from sites import ADDRESS, Sites
from tls import Certificates
from web import WebServer


def main(current: Path) -> None:
    sites = Sites(current)
    workspace = Path(tempfile.mkdtemp(prefix="tls.", dir=current.parent / "state"))
    certificates = Certificates(current / "keys", workspace, sites)
    # A socket for each address, so that an answer comes from the address that was asked.
    servers = [DnsServer(address, sites) for address in local_addresses()]
    servers.append(WebServer((ADDRESS, 80), sites))
    # Last, since `run` takes this port to mean that the mirror is up.
    servers.append(WebServer((ADDRESS, 443), sites, certificates.server_context()))
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(3600,)).start()


main(Path(sys.argv[1]))
