"""A cluster's Kubernetes API: the real server, behind the imitated webhooks and extensions."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from http.client import HTTPResponse

from .. import kinds, rights
from ..kube import Api, Target, credentials
from ..objects import CREATOR, merged, ref_of
from ..web import Request, Response, plain
from ..world import Cluster, World
from . import harvester
from .webhooks import VALIDATORS, Review

PASSED_ON = ("accept", "content-type", "user-agent")


def as_user(world: World, cluster: Cluster, request: Request) -> Response:
    """For a request whose user Rancher has recognised."""
    return answer(world, cluster, request, credentials(rights.acting_as(request.user)))


def directly(world: World, cluster: Cluster, request: Request) -> Response:
    headers = {"Authorization": request.headers.get("authorization", "")}
    return answer(world, cluster, request, headers)


def answer(world: World, cluster: Cluster, request: Request, headers: dict[str, str]) -> Response:
    user, target = headers.get("Impersonate-User", ""), Target.of(request.path)
    if cluster.is_harvester and harvester.serves(request, target):
        known = forward(cluster.api, Request("GET", "/version"), headers)
        return harvester.answer(world, cluster, request, user) if known.status == 200 else known
    headers = headers | {k: v for k, v in request.headers.items() if k in PASSED_ON}
    if target and request.method != "GET" and not target.part:
        request = name_creator(request, target)
        admit(cluster.api, request, target, headers)
    response = forward(cluster.api, request, headers)
    # The API server has no kubelet to ask, but it has checked the right and the name.
    if target and target.is_a(kinds.POD) and target.part == "log" and response.status < 300:
        return plain(cluster.agent_log)
    return response


def name_creator(request: Request, target: Target) -> Request:
    is_owned = target.is_a(kinds.PROVISIONED) or target.is_a(kinds.MACHINE_CONFIG)
    if request.method != "POST" or not is_owned or not request.user:
        return request
    body = merged(request.json(), {"metadata": {"annotations": {CREATOR: request.user}}})
    return replace(request, body=json.dumps(body).encode())


def admit(api: Api, request: Request, target: Target, headers: dict[str, str]) -> None:
    """A dry run shows what any kind of patch would make of the object."""
    kind = next((kind for kind in VALIDATORS if target.is_a(kind)), None)
    if not kind:
        return
    if request.method == "DELETE":
        old, new = api.get(kind, target.ref), {}
    else:
        trial = request.target + ("&" if "?" in request.target else "?") + "dryRun=All"
        result = forward(api, replace(request, target=trial), headers | {"accept": "*/*"})
        if result.status >= 300:
            return
        new = json.loads(result.body)
        old = api.get(kind, ref_of(new))
    if old or new:
        VALIDATORS[kind](Review(api, headers.get("Impersonate-User", ""), old, new))


def forward(api: Api, request: Request, headers: dict[str, str]) -> Response:
    with ExitStack() as stack:
        exchange = api.exchange(request.method, request.target, request.body, headers)
        response = stack.enter_context(exchange)
        media = response.getheader("Content-Type", "application/json")
        if request.query.get("watch") in ("true", "1"):
            return Response(response.status, stream(response, stack.pop_all()), media)
        return Response(response.status, response.read(), media)


def stream(response: HTTPResponse, connection: ExitStack) -> Iterator[bytes]:
    with connection:
        while chunk := response.read1():
            yield chunk
