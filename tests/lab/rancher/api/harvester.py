"""What Harvester adds to Kubernetes's API: its kubeconfig route, and power for VMs."""

import yaml

from .. import kinds, rights, web
from ..kinds import Kind
from ..kube import ApiError, Target
from ..objects import annotation, dig, kubeconfig, owned_by, secret_value
from ..web import Request, Response
from ..world import Cluster, World

POWER = Kind("subresources.kubevirt.io/v1", "", "virtualmachines")


def serves(request: Request, target: Target | None) -> bool:
    if request.method == "PUT" and target and target.is_a(POWER):
        return target.part in ("start", "stop", "restart")
    return (request.method, request.path) == ("POST", "/v1/harvester/kubeconfig")


def answer(world: World, cluster: Cluster, request: Request, user: str) -> Response:
    target = Target.of(request.path)
    try:
        return power(cluster, target, user) if target else provider_config(world, cluster, request)
    except ApiError as error:
        return web.reply(error.body, error.status) if target else web.plain(str(error), 422)


def power(cluster: Cluster, target: Target, user: str) -> Response:
    path = kinds.VM.path(target.ref)
    vm = cluster.api.call("GET", path, user=user)
    is_running = dig(vm, "status", "printableStatus") != "Stopped"
    if is_running == (target.part == "start"):
        state = "already running" if is_running else "not running"
        raise web.kubernetes_refusal(409, "Conflict", f"VM is {state}")
    running = annotation(vm, "harvesterhci.io/vmRunStrategy") or "RerunOnFailure"
    strategy = "Halted" if target.part == "stop" else running
    cluster.api.call("PATCH", path, {"spec": {"runStrategy": strategy}}, user)
    if target.part != "stop":
        cluster.api.delete(kinds.INSTANCE, target.ref)
    return Response(202)


def provider_config(world: World, cluster: Cluster, request: Request) -> Response:
    api, body = cluster.api, request.json()
    role, namespace, name = map(body.get, ("clusterRoleName", "namespace", "serviceAccountName"))
    if not (role and namespace and name):
        return web.plain("fail to decode request: invalid request", 422)
    if not api.get(kinds.CLUSTER_ROLE, role):
        return web.plain(f"clusterRole {role} is not found", 422)
    ref = f"{namespace}/{name}"
    owner = owned_by(api.ensure(kinds.ACCOUNT, ref))
    secret = api.ensure(kinds.SECRET, f"{ref}-token", {"metadata": owner})
    if world.modes.kubeconfig_failures > 0:
        world.modes.kubeconfig_failures -= 1
        return web.plain("fail to create serviceAccount: timeout while waiting for secret", 422)
    if not secret_value(secret, "token"):
        lifetime = {"spec": {"expirationSeconds": 365 * 86400}}
        token = api.call("POST", kinds.ACCOUNT.path(ref) + "/token", lifetime)["status"]["token"]
        api.update(kinds.SECRET, secret, {"stringData": {"token": token, "ca.crt": world.ca}})
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    for binding, bound in [(f"{namespace}/", "cloudprovider"), ("", "csi-driver")]:
        role_ref = {"kind": "ClusterRole", "name": f"harvesterhci.io:{bound}"}
        rights.bind(api, f"{binding}{namespace}-{name}", role_ref, subject, owner)
    config = kubeconfig("default", cluster.endpoint.url, world.ca, secret_value(secret, "token"))
    config["contexts"][0]["context"]["namespace"] = namespace
    return web.reply(yaml.safe_dump(config))
