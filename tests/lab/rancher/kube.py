"""A client for one of the real API servers. Every write passes through it."""

import http.client
import json
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .kinds import Json, Kind
from .objects import merged, ref_of

ADMIN_TOKEN = "cluster-admin-token"
RESOURCE_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:finalize|status)$))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<part>.+))?"
)


@dataclass(frozen=True)
class Target:
    """What a path of the Kubernetes API names."""

    api_version: str
    plural: str
    ref: str
    part: str

    @classmethod
    def of(cls, path: str) -> "Target | None":
        if not (match := RESOURCE_PATH.fullmatch(path.partition("?")[0])):
            return None
        group, version, namespace, plural, name, part = match.groups("")
        ref = f"{namespace}/{name}" if namespace else name
        return cls(f"{group}/{version}".lstrip("/"), plural, ref, part)

    def is_a(self, kind: Kind) -> bool:
        return (self.api_version, self.plural) == (kind.api_version, kind.plural)


class ApiError(Exception):
    def __init__(self, status: int, body: Json) -> None:
        super().__init__(body.get("message", ""))
        self.status = status
        self.body = body


class Api:
    def __init__(self, port: int, tls: ssl.SSLContext, on_write: Callable[[], None]) -> None:
        self.port = port
        self.tls = tls
        self.on_write = on_write
        self.idle: list[http.client.HTTPSConnection] = []
        self.written: set[tuple[str, str]] = set()
        self.may_have_garbage = False

    @contextmanager
    def exchange(
        self, method: str, path: str, body: bytes, headers: dict[str, str]
    ) -> Iterator[http.client.HTTPResponse]:
        connection, response = self.send(method, path, body, headers)
        if method != "GET" and response.status < 300 and "dryRun" not in path:
            self.note_write(method, path)
        try:
            yield response
        finally:
            if response.isclosed():
                self.idle.append(connection)
            else:
                connection.close()

    def send(
        self, method: str, path: str, body: bytes, headers: dict[str, str]
    ) -> tuple[http.client.HTTPSConnection, http.client.HTTPResponse]:
        # There may be no idle connection, or the server may have closed it.
        with suppress(IndexError, ConnectionError, ssl.SSLError):
            connection = self.idle.pop()
            connection.request(method, path, body or None, headers)
            return connection, connection.getresponse()
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        connection.request(method, path, body or None, headers)
        return connection, connection.getresponse()

    def note_write(self, method: str, path: str) -> None:
        target = Target.of(path)
        if target and not target.plural.endswith("reviews"):
            self.written.add((target.api_version, target.plural))
            self.may_have_garbage |= method == "DELETE"
            self.on_write()

    def call(self, method: str, path: str, body: Json | None = None, user: str = "") -> Json:
        """As `user`, or else as the cluster's administrator."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = credentials(user) | {"Content-Type": media}
        payload = b"" if body is None else json.dumps(body).encode()
        with self.exchange(method, path, payload, headers) as response:
            text = response.read().decode()
        answer = json.loads(text) if text.startswith("{") else {"message": text}
        if response.status >= 300:
            raise ApiError(response.status, answer)
        return answer

    def call_unless(self, status: int, method: str, path: str, body: Json | None = None) -> Json:
        """Gives an empty object in place of that error."""
        try:
            return self.call(method, path, body)
        except ApiError as error:
            if error.status != status:
                raise
            return {}

    def get(self, kind: Kind, ref: str) -> Json:
        """Empty if there is no such object."""
        if not re.fullmatch(r"([\w.-]+/)?[\w.:-]+", ref):
            return {}
        return self.call_unless(404, "GET", kind.path(ref))

    def all(self, kind: Kind, within: str = "") -> list[Json]:
        header = {"apiVersion": kind.api_version, "kind": kind.name}
        return [header | item for item in self.call("GET", kind.path(within))["items"]]

    def create(self, kind: Kind, ref: str, fields: Json | None = None, user: str = "") -> Json:
        namespace, _, name = ref.rpartition("/")
        header = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
        return self.call("POST", kind.path(f"{namespace}/"), merged(header, fields or {}), user)

    def ensure(self, kind: Kind, ref: str, fields: Json | None = None) -> Json:
        return self.get(kind, ref) or self.create(kind, ref, fields)

    def update(self, kind: Kind, item: Json, changes: Json, part: str = "") -> None:
        """Writes only a difference, and only to that version of `item`, which it refreshes."""
        if merged(item, changes) != item:
            version = {"resourceVersion": item["metadata"]["resourceVersion"]}
            changes = changes | {"metadata": changes.get("metadata", {}) | version}
            result = self.call("PATCH", kind.path(ref_of(item)) + part, changes)
            item.clear()
            item.update(result)

    def report(self, kind: Kind, item: Json, **status: object) -> None:
        self.update(kind, item, {"status": status}, "/status" if kind.status_is_separate else "")

    def hold(self, kind: Kind, item: Json, finalizer: str) -> None:
        others = item["metadata"].get("finalizers", [])
        if finalizer not in others:
            self.update(kind, item, {"metadata": {"finalizers": [*others, finalizer]}})

    def release(self, kind: Kind, item: Json, finalizer: str) -> None:
        others = [each for each in item["metadata"].get("finalizers", []) if each != finalizer]
        self.update(kind, item, {"metadata": {"finalizers": others or None}})
        self.may_have_garbage = True

    def delete(self, kind: Kind, ref: str) -> None:
        self.call_unless(404, "DELETE", kind.path(ref))

    def allows(self, user: str, verb: str, kind: Kind, ref: str = "") -> bool:
        if not user:
            return True
        namespace, _, name = ref.rpartition("/")
        what = {"group": kind.group, "resource": kind.plural, "namespace": namespace, "name": name}
        review = {"spec": {"resourceAttributes": what | {"verb": verb}}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return self.call("POST", path, review, user)["status"]["allowed"]

    def visible(self, user: str, kind: Kind, within: str = "") -> list[Json]:
        return [i for i in self.all(kind, within) if self.allows(user, "get", kind, ref_of(i))]


def credentials(user: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {ADMIN_TOKEN}"} | ({"Impersonate-User": user} if user else {})
