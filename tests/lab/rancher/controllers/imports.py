"""Imported clusters: their registration tokens, their state and their removal."""

from .. import kinds, registration, rights
from ..kinds import Json
from ..objects import (
    annotation,
    condition,
    dig,
    find_condition,
    is_leaving,
    name_of,
    owned_by,
    random_name,
    uid_of,
)
from ..world import TEAM, World

FINALIZER = "controller.cattle.io/cluster-agent-controller-cleanup"
BORN_AS = "objectset.rio.cattle.io/owner-name"
ADMINISTRATED = "provisioning.cattle.io/administrated"


def reconcile(world: World) -> None:
    for cluster in world.local.all(kinds.CLUSTER):
        if is_leaving(cluster):
            remove(world, cluster)
        elif name_of(cluster) != "local":
            world.local.hold(kinds.CLUSTER, cluster, FINALIZER)
            furnish(world, cluster)
            if not annotation(cluster, ADMINISTRATED):
                report_state(world, cluster)
    for each in world.local.all(kinds.REGISTRATION):
        fill(world, each)


def furnish(world: World, cluster: Json) -> None:
    api, cluster_id, metadata = world.local, name_of(cluster), owned_by(cluster)
    api.ensure(kinds.NAMESPACE, cluster_id, {"metadata": metadata})
    rights.grant_to_creator(api, kinds.CLUSTER, cluster)
    if not annotation(cluster, BORN_AS):
        fields = {"metadata": metadata | {"labels": dig(cluster, "metadata", "labels")}, "spec": {}}
        mirror = api.ensure(kinds.PROVISIONED, f"fleet-default/{cluster_id}", fields)
        api.report(kinds.PROVISIONED, mirror, clusterName=cluster_id)
    if world.modes.default_token and world.clock.has_passed(world.delays.token, uid_of(cluster)):
        spec = {"clusterName": cluster_id}
        api.ensure(kinds.REGISTRATION, f"{cluster_id}/default-token", {"spec": spec})


def fill(world: World, item: Json) -> None:
    """It runs when the token or its cluster has changed, but not when `server-url` has."""
    cluster = world.local.get(kinds.CLUSTER, item["metadata"]["namespace"])
    if not cluster or not world.clock.has_passed(world.delays.token, uid_of(item)):
        return
    versions = tuple(each["metadata"]["resourceVersion"] for each in (item, cluster))
    if versions not in world.tokens_filled:
        store_token(world, item, registration.token_of(world, item) or random_name(54))
        world.tokens_filled.add(versions)


def store_token(world: World, item: Json, token: str) -> None:
    status: Json = {"token": token}
    if world.modes.is_at_least(2, 15):
        secret = world.local.ensure(kinds.SECRET, registration.secret_ref(item))
        if registration.token_of(world, item) != token:
            world.local.update(kinds.SECRET, secret, {"stringData": {"token": token}})
        status, token = {"token": "", "tokenSecretName": name_of(secret)}, registration.PLACEHOLDER
    server = world.setting("server-url")
    url = server and f"{server}/v3/import/{token}_{item['metadata']['namespace']}.yaml"
    status |= {"manifestUrl": url, "command": url and f"kubectl apply -f {url}"}
    world.local.report(kinds.REGISTRATION, item, **status)


def is_connected(world: World, cluster: Json) -> bool:
    """With the mode `flap`, it is lost once soon after it first became active."""
    if name_of(cluster) not in world.tunnels:
        return False
    if not world.modes.flap or not find_condition(cluster, "Ready"):
        return True
    event = (uid_of(cluster), "flap")
    is_back = world.clock.has_passed(2 * world.delays.flap, *event)
    return is_back or not world.clock.has_passed(world.delays.flap, *event)


def report_state(world: World, cluster: Json) -> None:
    connected = is_connected(world, cluster)
    was_ready = bool(find_condition(cluster, "Ready"))
    event = (uid_of(cluster), "connected")
    if connected and (was_ready or world.clock.has_passed(world.delays.agent, *event)):
        conditions = [condition(each, True) for each in ("Pending", "Waiting", "Ready")]
        admit_team(world, cluster)
    elif was_ready:
        lost = condition("Ready", False, "Cluster agent is not connected", "Disconnected")
        conditions = [condition("Pending", True), condition("Waiting", True), lost]
    else:
        waiting = condition("Waiting", None, "Waiting for API to be available")
        conditions = [condition("Pending", connected or None), waiting]
    conditions.append(condition("Connected", connected))
    world.local.report(kinds.CLUSTER, cluster, conditions=conditions, driver="imported")


def admit_team(world: World, cluster: Json) -> None:
    """The team has a project on every Harvester."""
    if world.tunnels[name_of(cluster)].cluster.is_harvester:
        allowed = rights.rules("get", kinds.CLUSTER, name=name_of(cluster))
        rights.grant(world.local, TEAM, f"{name_of(cluster)}-member", allowed, owned_by(cluster))


def remove(world: World, cluster: Json) -> None:
    if not world.clock.has_passed(world.delays.removal, uid_of(cluster), "removal"):
        return
    tunnel = world.tunnels.pop(name_of(cluster), None)
    # On Harvester the clean-up finds the embedded Rancher, and does nothing.
    if tunnel and not tunnel.cluster.is_harvester:
        tunnel.cluster.api.delete(kinds.NAMESPACE, "cattle-system")
        tunnel.cluster.api.delete(kinds.CLUSTER_ROLE_BINDING, "cattle-admin-binding")
        tunnel.cluster.api.delete(kinds.CLUSTER_ROLE, "cattle-admin")
    world.local.release(kinds.CLUSTER, cluster, FINALIZER)
