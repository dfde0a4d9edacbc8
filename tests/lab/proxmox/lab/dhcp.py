"""Leases addresses to the VMs' interfaces, and to no others."""

import socket
import struct

from ..model import networks
from ..model.cluster import Cluster

SERVER_PORT, CLIENT_PORT = 67, 68
OPTIONS_START = 240
MESSAGE_TYPE, SERVER_ID, LEASE_TIME, NETMASK, ROUTER, DNS, PAD, END = 53, 54, 51, 1, 3, 6, 0, 255
# Discover is answered by an offer, and a request by an acknowledgement.
ANSWERS = {1: 2, 3: 5}


def serve(cluster: Cluster, link: str) -> None:
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, link.encode())
    server.bind(("", SERVER_PORT))
    while True:
        request = server.recv(2048)
        if not (answer := ANSWERS.get(message_type(request))):
            continue
        with cluster.clock.mutex:
            address = lease_for(cluster, request[28:34].hex(":"))
        if address:
            server.sendto(reply(request, answer, address), ("<broadcast>", CLIENT_PORT))


def lease_for(cluster: Cluster, mac: str) -> str | None:
    nics = (nic for guest in cluster.guests.values() for nic in guest.nics().values())
    nic = next((nic for nic in nics if nic["macaddr"].lower() == mac), None)
    return networks.lease(cluster.leases, nic) if nic else None


def message_type(request: bytes) -> int | None:
    offset = OPTIONS_START
    while offset + 2 < len(request):
        if request[offset] == MESSAGE_TYPE:
            return request[offset + 2]
        offset += 1 if request[offset] == PAD else 2 + request[offset + 1]
    return None


def reply(request: bytes, answer: int, address: str) -> bytes:
    gateway = socket.inet_aton(address.rpartition(".")[0] + ".1")
    options = {
        MESSAGE_TYPE: bytes([answer]),
        LEASE_TIME: struct.pack("!I", 86400),
        NETMASK: socket.inet_aton("255.255.255.0"),
        **dict.fromkeys([SERVER_ID, ROUTER, DNS], gateway),
    }
    header = b"\x02" + request[1:16] + socket.inet_aton(address) + request[20:OPTIONS_START]
    encoded = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    return header + encoded + bytes([END])
