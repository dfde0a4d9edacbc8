"""Norman's clusters and their registration tokens."""

import yaml

from .. import kinds, registration, rights, tokens, web
from ..kinds import Json
from ..objects import (
    CREATOR,
    dig,
    find_condition,
    holds,
    is_leaving,
    kubeconfig,
    name_of,
    random_name,
)
from ..web import Request, Response
from ..world import World
from . import norman
from .routes import Routes

routes = Routes()


def state_of(cluster: Json) -> tuple[str, str]:
    """With its message."""
    ready = find_condition(cluster, "Ready")
    if is_leaving(cluster):
        return "removing", ""
    if holds(cluster, "Ready"):
        return "active", ""
    if ready:
        return "unavailable" if ready["status"] == "False" else "provisioning", ready["message"]
    if holds(cluster, "Pending"):
        return "waiting", find_condition(cluster, "Waiting").get("message", "")
    return "pending", ""


def show(request: Request, cluster: Json) -> Json:
    state, message = state_of(cluster)
    spec = cluster.get("spec", {})
    flat = norman.flatten(request, "cluster", cluster, name=spec.get("displayName", ""))
    return flat | {
        "description": spec.get("description", ""),
        "state": state,
        "transitioning": {"active": "no", "unavailable": "error"}.get(state, "yes"),
        "transitioningMessage": message,
        "conditions": dig(cluster, "status", "conditions") or [],
        "actions": {"generateKubeconfig": f"{flat['links']['self']}?action=generateKubeconfig"},
    }


@routes.on(r"GET /v3/clusters(?:/([\w-]+))?")
def read(world: World, request: Request, cluster_id: str) -> Response:
    if cluster_id:
        cluster = norman.call(world, request, "GET", kinds.CLUSTER, cluster_id)
        return web.reply(show(request, cluster))
    shown = [show(request, each) for each in norman.visible(world, request, kinds.CLUSTER)]
    return norman.collection(request, shown, "name", "id", "state")


@routes.on("POST /v3/clusters")
def create(world: World, request: Request) -> Response:
    body = request.json()
    if not (name := body.get("name")):
        raise web.refusal(422, "MissingRequired", fieldName="name")
    for other in world.local.all(kinds.CLUSTER):
        if not is_leaving(other) and show(request, other)["name"].lower() == name.lower():
            raise web.refusal(422, "NotUnique", fieldName="Cluster name")
    spec = {"displayName": name, "description": body.get("description", "")}
    fields = {"metadata": norman.metadata_from(request, **{CREATOR: request.user}), "spec": spec}
    user = rights.acting_as(request.user)
    cluster = world.local.create(kinds.CLUSTER, f"c-{random_name(5)}", fields, user)
    rights.grant_to_creator(world.local, kinds.CLUSTER, cluster)
    return web.reply(show(request, cluster), 201)


@routes.on(r"PUT /v3/clusters/([\w-]+)")
def update(world: World, request: Request, cluster_id: str) -> Response:
    body, names = request.json(), {"name": "displayName", "description": "description"}
    spec = {stored: body[given] for given, stored in names.items() if given in body}
    changes = {"metadata": norman.metadata_from(request), "spec": spec}
    cluster = norman.call(world, request, "PATCH", kinds.CLUSTER, cluster_id, changes)
    return web.reply(show(request, cluster))


@routes.on(r"DELETE /v3/clusters/([\w-]+)")
def delete(world: World, request: Request, cluster_id: str) -> Response:
    result = norman.call(world, request, "DELETE", kinds.CLUSTER, cluster_id)
    return web.reply(show(request, result)) if result["kind"] == "Cluster" else Response(204)


@routes.on(r"POST /v3/clusters/([\w-]+) generateKubeconfig")
def generate_kubeconfig(world: World, request: Request, cluster_id: str) -> Response:
    cluster = norman.call(world, request, "GET", kinds.CLUSTER, cluster_id)
    ttl = int(world.setting("kubeconfig-default-token-ttl-minutes")) * 60_000
    fields = {"description": "Kubeconfig token", "isDerived": True}
    token = tokens.mint(world, request.user, f"kubeconfig-{request.user}", ttl, **fields)
    server = f"{world.setting('server-url') or norman.origin(request)}/k8s/clusters/{cluster_id}"
    name = show(request, cluster)["name"]
    config = kubeconfig(name, server, world.setting("cacerts"), tokens.bearer(token))
    return web.reply({"type": "generateKubeConfigOutput", "config": yaml.safe_dump(config)})


def show_registration(world: World, request: Request, item: Json) -> Json:
    token = registration.token_of(world, item)
    fields = {
        key: (dig(item, "status", key) or "").replace(registration.PLACEHOLDER, token)
        for key in ("manifestUrl", "command")
    }
    fields |= {"token": token, "clusterId": item["metadata"]["namespace"], "state": "active"}
    return norman.flatten(request, "clusterRegistrationToken", item, **fields)


def require_owner(world: World, request: Request, cluster_id: str) -> None:
    if not world.local.allows(rights.acting_as(request.user), "own", kinds.CLUSTER, cluster_id):
        raise web.refusal(403, "Forbidden", "clusterregistrationtokens is forbidden")


@routes.on("(?i)GET /v3/clusterregistrationtokens")
def list_registrations(world: World, request: Request) -> Response:
    found = norman.visible(world, request, kinds.REGISTRATION)
    shown = [show_registration(world, request, each) for each in found]
    return norman.collection(request, shown, "clusterId", "name")


@routes.on(r"(?i)(GET|PUT) /v3/clusterregistrationtokens/([\w-]+):([\w-]+)")
def one_registration(
    world: World, request: Request, method: str, cluster_id: str, name: str
) -> Response:
    require_owner(world, request, cluster_id)
    path = kinds.REGISTRATION.path(f"{cluster_id}/{name}")
    if method == "PUT":
        world.local.call("PATCH", path, {"metadata": norman.metadata_from(request)})
    return web.reply(show_registration(world, request, world.local.call("GET", path)))


@routes.on("(?i)POST /v3/clusterregistrationtokens")
def create_registration(world: World, request: Request) -> Response:
    body = request.json()
    if not (cluster_id := body.get("clusterId")):
        raise web.refusal(422, "MissingRequired", fieldName="clusterId")
    require_owner(world, request, cluster_id)
    cluster = world.local.call("GET", kinds.CLUSTER.path(cluster_id))
    ref = f"{name_of(cluster)}/{body.get('name') or 'crt-' + random_name(5)}"
    item = world.local.create(kinds.REGISTRATION, ref, {"spec": {"clusterName": cluster_id}})
    return web.reply(show_registration(world, request, item), 201)
