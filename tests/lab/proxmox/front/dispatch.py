"""Takes a request through the server's checks, in the server's order, to its handler."""

import json
import random
import re
import traceback
from typing import Any
from urllib.parse import unquote

from ..errors import BadParameters, NotModelled, Refusal
from ..model.access import SECRET
from ..model.cluster import ENTRY_NODE, NODES, Cluster
from . import formats, forms, parameters, routes, schema
from .wire import HEADER_LIMIT, Request, Response

PREFIX = "/api2/json"
SIGN_IN = "/access/ticket"
UNAUTHORIZED_DELAY = 3


class Exchange:
    def __init__(self, cluster: Cluster, request: Request) -> None:
        self.cluster, self.request, self.method = cluster, request, request.method
        path, _, self.query = request.target.partition("?")
        self.is_api = path.startswith(f"{PREFIX}/")
        self.path = unquote(path).removeprefix(PREFIX).rstrip("/")
        self.is_write = self.method != "GET" and not self.path.endswith((SIGN_IN, "/agent/ping"))
        self.record: dict[str, Any] = {"method": self.method, "path": self.path, "params": {}}
        self.record |= {"write": self.is_write, "user": None, "status": None, "reason": None}
        self.facts: dict[str, Any] = {"method": self.method, "path": self.path}

    def answer(self) -> Response | None:
        with self.cluster.clock.mutex:
            self.cluster.catch_up()
            self.cluster.requests.append(self.record)
            response = self.attempt()
            if self.is_write and response.status == 200:
                if self.fires("drop-after-write"):
                    return None
                if self.fires("timeout-after-write"):
                    response = Response(596, "Connection timed out")
            response.then_hang_up = self.fires("close-idle")
            self.record |= {"status": response.status, "reason": response.reason}
            return response

    def fires(self, fault: str) -> bool:
        return bool(self.cluster.faults.fires(fault, **self.facts))

    def attempt(self) -> Response:
        try:
            return self.check_framing() or self.call()
        except Refusal as refusal:
            if isinstance(refusal, NotModelled):
                self.cluster.complaints.append(refusal.message)
            return self.refuse(refusal)
        except Exception as bug:
            self.cluster.complaints.append(traceback.format_exc())
            return self.refuse(Refusal(f"a bug in the lab's stand-in: {bug!r}"))

    def refuse(self, refusal: Refusal) -> Response:
        reason = refusal.message.partition("\n")[0]
        if refusal.status == 401:
            self.cluster.clock.sleep(UNAUTHORIZED_DELAY)
            if self.path != SIGN_IN:
                return Response(401, reason)
        body: dict[str, Any] = {"data": None}
        if refusal.errors:
            body["errors"] = refusal.errors
        if self.cluster.profile.has_message_in_errors:
            body["message"] = f"{refusal.message}\n"
        return Response(refusal.status, reason, encode(body))

    def check_framing(self) -> Response | None:
        request, reason = self.request, None
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        if request.header_size > HEADER_LIMIT:
            return Response(400, "http header too large")
        if self.method not in ("GET", "POST", "PUT", "DELETE"):
            reason = f"method '{self.method}' not available"
        elif "transfer-encoding" in request.headers:
            reason = "chunked transfer encoding not supported"
        elif request.body and self.method in ("GET", "DELETE"):
            reason = f"Unexpected content for method '{self.method}'"
        elif len(request.body) > self.cluster.profile.body_limit and not is_upload:
            reason = "for data too large"
        elif not self.is_api:
            reason = f"no such file '{self.path}'"
        return Response(501, reason, reason.encode(), "text/plain") if reason else None

    def authenticate(self) -> str:
        access, headers = self.cluster.access, self.request.headers
        if cookie := re.search(r"(?:^|;\s*)PVEAuthCookie=([^;]+)", headers.get("cookie", "")):
            ticket = access.tickets.get(unquote(cookie[1]))
            if not ticket or ticket.expires < self.cluster.clock.now():
                raise Refusal("Authentication failed!", 401)
            if ticket.needs_second_factor:
                raise Refusal("No ticket", 401)
            if self.method != "GET" and headers.get("csrfpreventiontoken") != ticket.csrf:
                raise Refusal("Permission denied - invalid csrf token", 401)
            return ticket.user
        if token := re.fullmatch(r"PVEAPIToken[= ](.*)", headers.get("authorization", "")):
            name, _, secret = unquote(token[1]).rpartition("=")
            if name not in access.tokens or secret != SECRET:
                raise Refusal("Authentication failed!", 401)
            return name
        raise Refusal("No ticket", 401)

    def read_parameters(self) -> tuple[forms.Parameters, bytes | None]:
        body, content_type = self.request.body, self.request.headers.get("content-type", "")
        given, upload = {}, None
        if content_type.startswith("multipart/form-data"):
            given, upload = forms.multipart(content_type, body)
        elif body and content_type.startswith("application/json"):
            given = forms.from_json(body)
        elif content_type.startswith("application/x-www-form-urlencoded") or not content_type:
            given = forms.urlencoded(body.decode(errors="replace"))
        elif body:
            raise Refusal(f"unsupported content type '{content_type}'", 501)
        return given | forms.urlencoded(self.query), upload

    def find_route(self) -> tuple[routes.Route, dict[str, str]]:
        if found := routes.find(self.method, self.path):
            return found
        if schema.has_operation(self.cluster.profile.schema_file, self.method, self.path):
            raise NotModelled(f"{self.method} {self.path}")
        # Neither the schema's copy nor the stand-in is complete, so this may be either's gap.
        self.cluster.complaints.append(f"unknown call: {self.method} {self.path}")
        raise Refusal(f"Method '{self.method} {self.path}' not implemented", 501)

    def validate(self, route: routes.Route, given: forms.Parameters) -> None:
        file = self.cluster.profile.schema_file
        published = schema.errors_in(file, self.method, route.template, given)
        own = parameters.errors_in(route.accepted, route.checks, given)
        if published == {} and (unknown := [k for k in own if formats.UNKNOWN in own[k]]):
            raise NotModelled(f"{', '.join(unknown)} as given to {self.method} {self.path}")
        if errors := own | (published or {}):
            raise BadParameters(errors)

    def call(self) -> Response:
        user = "" if self.path == SIGN_IN else self.authenticate()
        given, upload = self.read_parameters()
        self.record |= {"user": user, "params": given}
        route, in_path = self.find_route()
        if clash := [key for key in in_path if given.get(key, in_path[key]) != in_path[key]]:
            raise BadParameters({clash[0]: "duplicate parameter (already defined in URI)"})
        call = routes.Call(self.cluster, user, route.kind, given | in_path, upload)
        self.facts |= {"node": in_path.get("node"), "vmid": call.get("newid", call.get("vmid"))}
        if route.needs:
            path, _, privilege = route.needs.rpartition(" ")
            names = {key: call.get(key, "") for key in ("vmid", "node", "storage", "poolid")}
            call.need((path or "/vms/{vmid}").format(**names), privilege)
        if "node" in in_path and (failure := self.forward(call)):
            return failure
        self.validate(route, call.parameters)
        if self.is_write and "/storage/" not in self.path and "/agent/" not in self.path:
            self.cluster.check_quorum()
        call.check_skiplock()
        return Response(200, "OK", encode({"data": route.handler(call)} | call.extra))

    def forward(self, call: routes.Call) -> Response | None:
        if call.node == "localhost":
            call.node = ENTRY_NODE
        if call.node not in NODES:
            cause = f"failed to get address info for: {call.node}: Name or service not known"
            raise Refusal(f"hostname lookup '{call.node}' failed - {cause}")
        if call.node != ENTRY_NODE and self.fires("node-down"):
            return Response(595, "No route to host")
        if "upid" in call.parameters:
            if task := self.cluster.tasks.all.get(call["upid"]):
                self.facts |= task.facts
            if self.path.endswith("/status") and self.fires("timeout-polling"):
                return Response(596, "Connection timed out")
        return None


def shuffled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shuffled(value[key]) for key in random.sample(list(value), len(value))}
    return [shuffled(item) for item in value] if isinstance(value, list) else value


def encode(document: dict[str, Any]) -> bytes:
    return json.dumps(shuffled(document), ensure_ascii=False).encode()
