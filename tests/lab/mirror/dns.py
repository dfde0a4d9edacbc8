"""Answers for the mirror's own names and for nip.io; no other name exists."""

import json
import re
import socket
import socketserver
import struct
import subprocess

from sites import ADDRESS, Sites

OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
NIP_IO = re.compile(r"(?:^|[.-])" + "[.-]".join([OCTET] * 4) + r"\.nip\.io$")

HEADER = struct.Struct("!HHHHHH")
RESPONSE_WITH_RECURSION = 0x8180
NXDOMAIN = 3
TYPE_A, CLASS_IN = 1, 1
POINTER_TO_QUESTION = 0xC000 | HEADER.size
TTL = 30


def local_addresses() -> list[str]:
    links = json.loads(subprocess.check_output(["ip", "-json", "-4", "address"]))
    addresses = (address for link in links for address in link["addr_info"])
    return [address["local"] for address in addresses if address["scope"] == "global"]


def resolve(name: str, sites: Sites) -> str | None:
    if match := NIP_IO.search(name):
        return ".".join(match.groups())
    if name == "rancher.lab.test":
        return "192.168.60.2"
    return ADDRESS if sites.serves(name) else None


def answer(query: bytes, sites: Sites) -> bytes:
    labels, offset = [], HEADER.size
    while length := query[offset]:
        labels.append(query[offset + 1 : offset + 1 + length].decode("latin-1"))
        offset += 1 + length
    record_type, _ = struct.unpack_from("!HH", query, offset + 1)
    question = query[HEADER.size : offset + 5]

    address = resolve(".".join(labels).lower(), sites)
    record = b""
    if address and record_type == TYPE_A:
        packed = socket.inet_aton(address)
        record = struct.pack("!HHHIH4s", POINTER_TO_QUESTION, TYPE_A, CLASS_IN, TTL, 4, packed)
    # The root exists: resolvers ask for it to see whether a server is healthy.
    flags = RESPONSE_WITH_RECURSION | (0 if address or not labels else NXDOMAIN)
    identifier = HEADER.unpack_from(query)[0]
    return HEADER.pack(identifier, flags, 1, 1 if record else 0, 0, 0) + question + record


class DnsServer(socketserver.UDPServer):
    def __init__(self, address: str, sites: Sites) -> None:
        super().__init__((address, 53), DnsHandler)
        self.sites = sites


class DnsHandler(socketserver.BaseRequestHandler):
    server: DnsServer

    def handle(self) -> None:
        query, connection = self.request
        connection.sendto(answer(query, self.server.sites), self.client_address)
