"""The cluster agent: whether it could reach Rancher, and what its pod shows if not."""

from urllib.parse import urlsplit

from .. import kinds, registration
from ..kinds import Json
from ..objects import condition, dig, owned_by, secret_value, uid_of
from ..world import Cluster, Tunnel, World
from .kubernetes import report_deployment


class Unreachable(Exception):
    """In the words of Go's HTTP client."""


def dial(world: World, cluster: Cluster, url: str) -> None:
    """As from a pod of that cluster. Nothing is sent: the outcome is worked out."""
    parts, rancher = urlsplit(url), world.endpoint
    host, port = parts.hostname or "", parts.port or 443
    is_public = not cluster.is_harvester or (world.modes.public_dns and cluster.resolver.forwards)
    is_address = host.replace(".", "").isdigit()
    address = host if is_address else cluster.resolver.hosts.get(host)
    address = address or (rancher.address if is_public and host == rancher.host else None)
    if not address:
        raise Unreachable(f"dial tcp: lookup {host} on 10.53.0.10:53: no such host")
    if (address, port) != (rancher.address, rancher.port):
        raise Unreachable(f"dial tcp {address}:{port}: i/o timeout")


def reconcile(world: World) -> None:
    for cluster in world.running():
        agent = cluster.api.get(kinds.DEPLOYMENT, registration.AGENT)
        identity = agent and f"{uid_of(agent)[:8]}-{agent['metadata']['generation']}"
        for cluster_id, tunnel in list(world.tunnels.items()):
            if tunnel.cluster is cluster and (
                tunnel.agent != identity or world.modes.agent_crashes
            ):
                del world.tunnels[cluster_id]
        if agent and world.clock.has_passed(world.delays.agent, identity):
            run(world, cluster, agent, identity)


def run(world: World, cluster: Cluster, agent: Json, identity: str) -> None:
    is_running = True
    if Tunnel(cluster, identity) not in world.tunnels.values():
        try:
            world.tunnels[connect(world, cluster, agent)] = Tunnel(cluster, identity)
            cluster.agent_log = 'level=info msg="Connecting to proxy"\n'
        except Unreachable as error:
            is_running = False
            cluster.agent_log = f'INFO: Using resolv.conf\nlevel=error msg="{error}"\n'
    report_deployment(cluster.api, agent, is_running)
    report_pod(cluster, agent, is_running)


def connect(world: World, cluster: Cluster, agent: Json) -> str:
    """Gives the id of the cluster that it is the agent of."""
    pod = agent["spec"]["template"]["spec"]
    environment = {each["name"]: each.get("value", "") for each in pod["containers"][0]["env"]}
    if world.modes.agent_crashes:
        raise Unreachable("exec /usr/bin/agent: exec format error")
    server = environment["CATTLE_SERVER"]
    try:
        dial(world, cluster, server)
    except Unreachable as error:
        raise Unreachable(f"{server}/ping is not accessible ({error})") from error
    if environment["STRICT_VERIFY"] == "true" and not environment["CATTLE_CA_CHECKSUM"]:
        raise Unreachable("Strict CA verification is enabled but encountered error finding root CA")
    secret_ref = "cattle-system/" + pod["volumes"][0]["secret"]["secretName"]
    secret = cluster.api.get(kinds.SECRET, secret_ref)
    cluster_id = secret_value(secret, "namespace")
    if not secret or not registration.is_valid(world, cluster_id, secret_value(secret, "token")):
        raise Unreachable("Failed to connect to proxy. Response status: 400 - cluster not found")
    if cluster_id in world.tunnels:
        raise Unreachable("Failed to connect to proxy: the cluster has another agent")
    return cluster_id


def report_pod(cluster: Cluster, agent: Json, is_running: bool) -> None:
    template = agent["spec"]["template"]
    metadata = owned_by(agent) | {"labels": dig(template, "metadata", "labels")}
    ref = f"{registration.AGENT}-{uid_of(agent)[:8]}"
    pod = cluster.api.ensure(kinds.POD, ref, {"metadata": metadata, "spec": template["spec"]})
    container = template["spec"]["containers"][0]
    crashing = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s restarting"}}
    status = {"name": container["name"], "image": container["image"], "imageID": ""}
    status |= {"ready": is_running, "restartCount": 3}
    status["state"] = {"running": {}} if is_running else crashing
    seen = dig(pod, "status", "containerStatuses")
    if not seen or seen[0]["ready"] != is_running:
        conditions = [condition("Ready", is_running)]
        fields = {"phase": "Running", "conditions": conditions, "containerStatuses": [status]}
        cluster.api.report(kinds.POD, pod, **fields)
