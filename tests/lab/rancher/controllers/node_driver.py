"""Harvester's node driver: makes and removes a guest cluster's VMs, through its credential."""

import json
import re

from .. import cloud_init, kinds, rights, tokens
from ..kinds import Json
from ..kube import Api, ApiError
from ..objects import dig, holds, is_leaving, label, name_of, ref_of, secret_value
from ..world import World
from .vms import REMOVED, TEMPLATES

GUEST = "guestcluster.harvesterhci.io/name"
KUBECONFIG = "harvestercredentialConfig-kubeconfigContent"


class Stalled(Exception):
    """What Rancher says that it is waiting for."""


def scale(world: World, cluster: Json, pools: list[tuple[Json, Json]]) -> None:
    """Returns only when exactly these pools' VMs run. A changed config replaces its VMs."""
    api, user = reach_harvester(world, cluster)
    wanted = {
        f"{config.get('vmNamespace')}/{name_of(cluster)}-{pool['name']}"
        f"-{config['metadata']['generation']}-{index}": config
        for pool, config in pools
        for index in range(pool.get("quantity", 1))
    }
    present = {ref_of(vm): vm for vm in api.all(kinds.VM) if label(vm, GUEST) == name_of(cluster)}
    for ref in sorted(wanted.keys() - present.keys()):
        try:
            api.create(kinds.VM, ref, vm_for(api, cluster, ref, wanted[ref]), user)
        except (ApiError, ValueError, LookupError, TypeError) as error:
            raise Stalled(f"failed creating server [{ref}] in infrastructure: {error}") from error
        world.guests_with_vms.add(ref_of(cluster))
    for ref, config in wanted.items():
        check_node(world, api, ref, config)
    for ref in sorted(present.keys() - wanted.keys()):
        if not is_leaving(present[ref]):
            api.delete(kinds.VM, ref)
    if present.keys() - wanted.keys():
        raise Stalled("waiting for machines to be deleted")


def reach_harvester(world: World, cluster: Json) -> tuple[Api, str]:
    name = dig(cluster, "spec", "cloudCredentialSecretName") or ""
    kubeconfig = secret_value(world.local.get(kinds.SECRET, name.replace(":", "/")), KUBECONFIG)
    if not kubeconfig:
        raise Stalled(f'secrets "{name.rpartition(":")[2]}" not found')
    token = tokens.find_valid(world, tokens.in_kubeconfig(kubeconfig))
    if not token:
        raise Stalled("the server has asked for the client to provide credentials")
    server = re.search(r"/k8s/clusters/([\w-]+)", kubeconfig)
    tunnel = server and world.tunnels.get(server[1])
    if not tunnel or not tunnel.cluster.is_harvester:
        raise Stalled("the server is currently unable to handle the request")
    return tunnel.cluster.api, rights.acting_as(token["userId"])


def vm_for(api: Api, cluster: Json, ref: str, config: Json) -> Json:
    disk = json.loads(config["diskInfo"])["disks"][0]
    network = json.loads(config["networkInfo"])["interfaces"][0]["networkName"]
    image = api.get(kinds.IMAGE, disk["imageName"])
    if not holds(image, "Imported"):
        raise ValueError(f'virtualmachineimages.harvesterhci.io "{disk["imageName"]}" not found')
    if not api.get(kinds.NETWORK, network):
        raise ValueError(f'network-attachment-definitions.k8s.cni.cncf.io "{network}" not found')
    claim = f"{ref.partition('/')[2]}-disk-0"
    storage = {
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": f"{int(disk['size'])}Gi"}},
        "storageClassName": image["status"]["storageClassName"],
        "volumeMode": "Block",
    }
    user_data = cloud_init.decoded(config.get("userData") or "#cloud-config")
    limits = {"cpu": str(int(config["cpuCount"])), "memory": f"{int(config['memorySize'])}Gi"}
    spec = {
        "domain": {"devices": {}, "resources": {"limits": limits}},
        "networks": [{"name": "nic-0", "multus": {"networkName": network}}],
        "volumes": [
            {"name": "disk-0", "persistentVolumeClaim": {"claimName": claim}},
            {"name": "cloudinitdisk", "cloudInitNoCloud": {"userData": user_data}},
        ],
    }
    templates = json.dumps([{"metadata": {"name": claim}, "spec": storage}])
    annotations = {TEMPLATES: templates, REMOVED: claim}
    return {
        "metadata": {"labels": {GUEST: name_of(cluster)}, "annotations": annotations},
        "spec": {"runStrategy": "RerunOnFailure", "template": {"spec": spec}},
    }


def check_node(world: World, api: Api, ref: str, config: Json) -> None:
    interfaces = dig(api.get(kinds.INSTANCE, ref), "status", "interfaces") or [{}]
    if "." not in interfaces[0].get("ipAddress", ""):
        raise Stalled(f"creating server [{ref}]: waiting for the VM's IP address")
    user_data = cloud_init.decoded(config.get("userData") or "")
    if not world.modes.guest_dns and world.endpoint.host not in user_data:
        raise Stalled("waiting for agent to check in and apply initial plan")
