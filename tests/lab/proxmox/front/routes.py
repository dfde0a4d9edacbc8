"""The table of calls, and what a handler is given."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ..errors import BadParameters, Forbidden, Refusal
from ..model.access import ROOT
from ..model.cluster import ENTRY_NODE, Cluster
from ..model.guest import Guest
from ..model.tasks import Task, Work, succeeded
from .formats import Check
from .forms import Parameters

NODE = "/nodes/{node}"
VM, CONTAINER = NODE + "/qemu/{vmid}", NODE + "/lxc/{vmid}"
# Stands for both of those.
GUEST = NODE + "/{kind}/{vmid}"


class Call:
    def __init__(
        self, cluster: Cluster, user: str, kind: str, parameters: Parameters, upload: bytes | None
    ) -> None:
        self.cluster, self.user, self.kind = cluster, user, kind
        self.parameters, self.upload = parameters, upload
        self.node: str = parameters.get("node", ENTRY_NODE)
        # What goes beside `data` in the reply.
        self.extra: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.parameters.get(name, default)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.parameters.get(name, str(int(default))) == "1"

    @property
    def vmid(self) -> int:
        return int(self["vmid"])

    @property
    def is_root(self) -> bool:
        """Never true of a token, not even root's."""
        return self.user == ROOT

    def guest(self) -> Guest:
        return self.cluster.guest(self.node, self.kind, self.vmid)

    def unlocked_guest(self) -> Guest:
        guest = self.guest()
        if not self.flag("skiplock"):
            guest.check_unlocked()
        return guest

    def may(self, path: str, wanted: str) -> bool:
        """`A|B` asks for either."""
        return not self.cluster.privileges(self.user, path).isdisjoint(wanted.split("|"))

    def need(self, path: str, *wanted: str) -> None:
        for each in wanted:
            if not self.may(path, each):
                raise Forbidden(f"{path}, {each}")

    def need_on_guest(self, *wanted: str) -> None:
        """A guest that is being made may have the right from the pool that it is to join."""
        pool = self.get("pool")
        lacking = (each for each in wanted if not (pool and self.may(f"/pool/{pool}", each)))
        self.need(f"/vms/{self.vmid}", *lacking)

    def check_skiplock(self) -> None:
        if self.flag("skiplock") and not self.is_root:
            raise BadParameters({"skiplock": "Only root may use this option."})

    def config_lock(self, task: Task | None, seconds: float = 1) -> AbstractContextManager[None]:
        return self.cluster.config_lock(self.node, self.kind, self.vmid, seconds, task)

    def new_task(self, kind: str, subject: str | None = None, node: str | None = None) -> Task:
        subject = self["vmid"] if subject is None else subject
        return Task(self.cluster.tasks, node or self.node, kind, subject, self.user)

    def start(self, kind: str, work: Work, subject: str | None = None) -> str:
        return self.cluster.tasks.start(self.new_task(kind, subject), work)

    def linger(self, upid: str, seconds: str | None, failure: str = "") -> str | None:
        """For a call that may wait a while for its task, and then has no task to tell of."""
        task = self.cluster.tasks.all[upid]
        if not seconds or not self.cluster.clock.wait(lambda: task.exit_status, int(seconds)):
            return upid
        if not succeeded(task.exit_status):
            raise Refusal(failure + task.exit_status)
        return None


Handler = Callable[[Call], Any]


@dataclass
class Route:
    method: str
    template: str
    handler: Handler
    accepted: list[str]
    checks: dict[str, Check]
    needs: str | None

    def __post_init__(self) -> None:
        pattern = self.template.replace("{volume}", "(?P<volume>.+)")
        self.pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
        self.kind = "lxc" if "/lxc" in self.template else "qemu"
        own = (name.removeprefix(f"{self.kind}:") for name in self.accepted)
        self.accepted = [*own, *re.findall(r"\{(\w+)\}", self.template)]


ROUTES: list[Route] = []


def route(
    method: str,
    template: str,
    accepted: str = "",
    needs: str | None = None,
    checks: dict[str, Check] | None = None,
) -> Callable[[Handler], Handler]:
    """`accepted` names the parameters: `a!` is required, and `lxc:b` is for containers alone.

    `needs` is a privilege on the guest, or `PATH PRIVILEGE`. `checks` replace the usual ones.
    """

    def register(handler: Handler) -> Handler:
        for each in {template.replace("{kind}", kind) for kind in ("qemu", "lxc")}:
            ROUTES.append(Route(method, each, handler, accepted.split(), checks or {}, needs))
        return handler

    return register


def find(method: str, path: str) -> tuple[Route, dict[str, str]] | None:
    for each in ROUTES:
        if each.method == method and (match := re.fullmatch(each.pattern, path)):
            return each, match.groupdict()
    return None
