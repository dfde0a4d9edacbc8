"""What CoreDNS makes of a Corefile: just enough to tell which names a pod can resolve."""

import re
from dataclasses import dataclass, field

REF = "kube-system/rke2-coredns-rke2-coredns"
FOREIGN_HOSTS = """\
    hosts {
        192.0.2.10 backup.example.test
        fallthrough
    }
"""
# The irregular spacing is that of RKE2's chart.
TEMPLATE = """\
.:53 {
    errors\x20
    health  {
        lameduck 10s
    }
    ready\x20
%s    kubernetes   cluster.local  cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus   0.0.0.0:9153
    forward   . /etc/resolv.conf
    cache   30
    loop\x20
    reload\x20
    loadbalance\x20
}"""


@dataclass
class Directive:
    words: list[str] = field(default_factory=list)
    block: list["Directive"] = field(default_factory=list)


@dataclass
class Resolver:
    hosts: dict[str, str] = field(default_factory=dict)
    forwards: bool = True


def initial(with_hosts: bool) -> str:
    return TEMPLATE % (FOREIGN_HOSTS if with_hosts else "")


def with_host(text: str, address: str, name: str) -> str:
    if "    hosts {\n" not in text:
        text = text.replace("{\n", "{\n    hosts {\n        fallthrough\n    }\n", 1)
    return text.replace("    hosts {\n", f"    hosts {{\n        {address} {name}\n", 1)


def parse(text: str) -> list[Directive]:
    stack: list[list[Directive]] = [[]]
    current = None
    for token in re.findall(r"\n|\S+", re.sub(r"#.*", "", text)):
        if token == "{" and current:
            stack.append(current.block)
        elif token == "}" and len(stack) > 1:
            stack.pop()
        elif token in ("{", "}"):
            raise ValueError(f"unexpected {token}")
        elif token != "\n":
            if not current:
                stack[-1].append(current := Directive())
            current.words.append(token)
            continue
        current = None
    if len(stack) > 1:
        raise ValueError("unexpected end")
    return stack[0]


def load(text: str) -> Resolver:
    """Raises ValueError for one that CoreDNS would not load."""
    roots = [server for server in parse(text) if {".", ".:53"} & set(server.words)]
    if len(roots) != 1:
        raise ValueError("the root zone needs exactly one server")
    blocks = [plugin.block for plugin in roots[0].block if plugin.words[0] == "hosts"]
    if len(blocks) > 1:
        raise ValueError("plugin/hosts: this plugin can only be used once per Server Block")
    lines = [line.words for block in blocks for line in block]
    hosts = {name.lower(): address for address, *names in reversed(lines) for name in names}
    return Resolver(hosts, forwards=not blocks or ["fallthrough"] in lines)
