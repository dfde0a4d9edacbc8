"""Harvester's VMs, their instances and their volume claims."""

import json

from .. import kinds
from ..kinds import Json
from ..kube import Api
from ..objects import (
    annotation,
    beside,
    condition,
    dig,
    is_leaving,
    name_of,
    owned_by,
    ref_of,
    uid_of,
)
from ..world import Cluster, World

FINALIZER = "harvesterhci.io/VMController.UnsetOwnerOfPVCs"
PROTECTION = "kubernetes.io/pvc-protection"
TEMPLATES = "harvesterhci.io/volumeClaimTemplates"
REMOVED = "harvesterhci.io/removedPersistentVolumeClaims"


def spec_of(vm: Json) -> Json:
    return dig(vm, "spec", "template", "spec") or {}


def claims_of(vm: Json) -> dict[str, str]:
    """The claim of each volume that has one."""
    volumes = spec_of(vm).get("volumes") or []
    names = {each["name"]: dig(each, "persistentVolumeClaim", "claimName") for each in volumes}
    return {volume: beside(vm, claim) for volume, claim in names.items() if claim}


def reconcile(world: World) -> None:
    uids = set()
    for cluster in world.harvesters():
        vms = cluster.api.all(kinds.VM)
        for vm in vms:
            if is_leaving(vm):
                remove(world, cluster, vm)
            else:
                cluster.api.hold(kinds.VM, vm, FINALIZER)
                add_claims(cluster.api, vm)
                run(world, cluster, vm)
        in_use = {claim for vm in vms for claim in claims_of(vm).values()}
        claims = cluster.api.all(kinds.CLAIM)
        for claim in claims:
            tend_claim(cluster.api, claim, ref_of(claim) in in_use)
        uids.update(map(uid_of, vms + claims))
    world.hypervisor.keep_only(uids)


def add_claims(api: Api, vm: Json) -> None:
    for template in json.loads(annotation(vm, TEMPLATES) or "[]"):
        claim = api.ensure(kinds.CLAIM, beside(vm, name_of(template)), template)
        # Harvester grows a claim to follow its template.
        size, wanted = (each["spec"]["resources"]["requests"] for each in (claim, template))
        if dig(claim, "status", "phase") == "Bound" and bytes_in(wanted) > bytes_in(size):
            api.update(kinds.CLAIM, claim, {"spec": {"resources": {"requests": wanted}}})


def bytes_in(requests: Json) -> float:
    text = str(requests["storage"])
    number = text.rstrip("kKMGTi")
    unit = text[len(number) :].upper()
    power = " KMGT".index(unit[0]) if unit else 0
    return float(number) * (1024 if unit.endswith("I") else 1000) ** power


def tend_claim(api: Api, claim: Json, is_in_use: bool) -> None:
    if is_leaving(claim):
        if not is_in_use:
            api.release(kinds.CLAIM, claim, PROTECTION)
    elif api.get(kinds.STORAGE_CLASS, dig(claim, "spec", "storageClassName") or ""):
        capacity = claim["spec"]["resources"]["requests"]
        api.report(kinds.CLAIM, claim, phase="Bound", capacity=capacity)


def obstacle(world: World, api: Api, vm: Json) -> tuple[str, str] | None:
    """Why it cannot start: its printable status, and the message."""
    for ref in claims_of(vm).values():
        claim = api.get(kinds.CLAIM, ref)
        if not claim:
            return "ErrorPvcNotFound", f"PVC {ref} does not exist, waiting for it to appear"
        if dig(claim, "status", "phase") != "Bound":
            return "Starting", "pod has unbound immediate PersistentVolumeClaims"
    for network in spec_of(vm).get("networks") or []:
        name = dig(network, "multus", "networkName")
        if name and not api.get(kinds.NETWORK, beside(vm, name)):
            return "Starting", f"failed to locate network attachment definition {name}"
    for volume in spec_of(vm).get("volumes") or []:
        for key in ("secretRef", "networkDataSecretRef"):
            name = dig(volume, "cloudInitNoCloud", key, "name")
            if name and not api.get(kinds.SECRET, beside(vm, name)):
                return "Starting", f'MountVolume.SetUp failed: secret "{name}" not found'
    if world.modes.vm_unschedulable:
        return "ErrorUnschedulable", "0/3 nodes are available: 3 Insufficient memory."
    return None


def run(world: World, cluster: Cluster, vm: Json) -> None:
    api, hypervisor = cluster.api, world.hypervisor
    instance = api.get(kinds.INSTANCE, ref_of(vm))
    is_wanted = vm["spec"].get("running") or vm["spec"].get("runStrategy") not in (None, "Halted")
    if not is_wanted or (not instance and hypervisor.is_on(vm)):
        report(api, vm, "Stopped" if stop(world, api, vm) else "Stopping")
    elif not instance:
        if world.clock.has_passed(world.delays.vm, uid_of(vm), vm["metadata"]["generation"]):
            fields = {"metadata": owned_by(vm), "spec": spec_of(vm), "status": {"phase": "Pending"}}
            api.create(kinds.INSTANCE, ref_of(vm), fields)
        report(api, vm, "Starting")
    elif instance["status"]["phase"] == "Pending":
        if reason := obstacle(world, api, vm):
            report(api, vm, *reason)
        else:
            hypervisor.start(cluster, vm)
            api.report(kinds.INSTANCE, instance, phase="Running", nodeName="node-1")
    elif hypervisor.is_on(vm):
        report_addresses(world, api, vm, instance)
        report(api, vm, "Running")
    else:
        # It powered itself off, which is no failure, so only `Always` starts it again.
        api.report(kinds.INSTANCE, instance, phase="Succeeded", interfaces=None, conditions=None)
        report(api, vm, "Stopped")
        if vm["spec"].get("runStrategy") == "Always":
            api.delete(kinds.INSTANCE, ref_of(vm))


def report(api: Api, vm: Json, printable: str, message: str = "") -> None:
    is_ready = printable == "Running"
    status = {"printableStatus": printable, "ready": is_ready or None}
    status["created"] = printable != "Stopped" or None
    status["observedGeneration"] = vm["metadata"]["generation"]
    conditions = [condition("Ready", is_ready)]
    if printable == "ErrorUnschedulable":
        conditions.append(condition("PodScheduled", False, message, "Unschedulable"))
    elif message:
        conditions.append(condition("Failure", True, message, "FailedCreate"))
    api.report(kinds.VM, vm, conditions=conditions, **status)


def report_addresses(world: World, api: Api, vm: Json, instance: Json) -> None:
    """None at first, then a link-local one, and the one that matters last."""
    delay, uid = world.delays.vm, uid_of(instance)
    address = world.hypervisor.address(vm)
    addresses = []
    if address and world.clock.has_passed(delay, uid):
        addresses = [address] if world.clock.has_passed(2 * delay, uid) else []
        addresses.append(f"fe80::5054:ff:fe00:{uid[:4]}")
    networks = spec_of(vm).get("networks") or [{"name": "default"}]
    interface = {"name": networks[0]["name"], "infoSource": "domain"}
    conditions = [condition("Ready", True)]
    if addresses:
        interface |= {"ipAddress": addresses[0], "ipAddresses": addresses}
        interface |= {"interfaceName": "eth0", "infoSource": "domain, guest-agent"}
        conditions.append(condition("AgentConnected", True))
    api.report(kinds.INSTANCE, instance, interfaces=[interface], conditions=conditions)


def stop(world: World, api: Api, vm: Json) -> bool:
    world.hypervisor.stop(vm)
    if world.hypervisor.is_on(vm):
        return False
    if api.get(kinds.INSTANCE, ref_of(vm)):
        api.delete(kinds.INSTANCE, ref_of(vm))
    return True


def remove(world: World, cluster: Cluster, vm: Json) -> None:
    has_waited = world.clock.has_passed(world.delays.vm, uid_of(vm), "removal")
    if stop(world, cluster.api, vm) and has_waited:
        for name in filter(None, annotation(vm, REMOVED).split(",")):
            cluster.api.delete(kinds.CLAIM, beside(vm, name))
        cluster.api.release(kinds.VM, vm, FINALIZER)
