"""The little of Kubernetes's own controllers that is needed, and the clearing for a reset."""

from collections.abc import Iterator

from .. import kinds, registration
from ..kinds import Json, Kind
from ..kube import Api
from ..objects import condition, dig, is_leaving, name_of, ref_of, uid_of
from ..world import Cluster, World

# Fixed, so that a status that is right is not written again.
NEVER_CHANGED = dict.fromkeys(["lastUpdateTime", "lastTransitionTime"], "2026-01-01T00:00:00Z")


def reconcile(world: World) -> None:
    for cluster in world.running():
        for deployment in cluster.api.all(kinds.DEPLOYMENT):
            if ref_of(deployment) != registration.AGENT:
                report_deployment(cluster.api, deployment, available=True)
        if cluster.api.may_have_garbage:
            cluster.api.may_have_garbage = False
            collect_garbage(cluster.api)


def report_deployment(api: Api, deployment: Json, available: bool) -> None:
    wanted = deployment["spec"]["replicas"] or None
    ready = wanted if available else None
    status = {"replicas": wanted, "updatedReplicas": wanted}
    status |= {"readyReplicas": ready, "availableReplicas": ready}
    status["observedGeneration"] = deployment["metadata"]["generation"]
    status["conditions"] = [condition("Available", available) | NEVER_CHANGED]
    api.report(kinds.DEPLOYMENT, deployment, **status)


def everything_written(api: Api) -> Iterator[tuple[Kind, Json]]:
    """Namespaces come last, after what is in them, and definitions after their objects."""
    last = (kinds.DEFINITION.plural, kinds.NAMESPACE.plural)
    for api_version, plural in sorted(api.written, key=lambda each: each[1] in last):
        kind = Kind(api_version, "", plural)
        for item in api.call_unless(404, "GET", kind.path()).get("items", []):
            yield kind, item


def collect_garbage(api: Api) -> None:
    objects = list(everything_written(api))
    namespaces = [each for each in api.all(kinds.NAMESPACE) if is_leaving(each)]
    leaving = set(map(name_of, namespaces))
    # Listed again, since an owner may be younger than the first list of its kind.
    uids = {uid_of(item) for _, item in everything_written(api)}
    occupied = set()
    for kind, item in objects:
        namespace = dig(item, "metadata", "namespace")
        owners = dig(item, "metadata", "ownerReferences") or []
        # Kubernetes cannot resolve a namespaced owner of something that is in no namespace.
        owners = owners if namespace or all(o["kind"] != "ServiceAccount" for o in owners) else []
        is_orphan = owners and not any(owner["uid"] in uids for owner in owners)
        occupied.add(namespace)
        if (is_orphan or namespace in leaving) and not is_leaving(item):
            api.delete(kind, ref_of(item))
        elif is_leaving(item) and "foregroundDeletion" in item["metadata"].get("finalizers", []):
            api.release(kind, item, "foregroundDeletion")
    for namespace in namespaces:
        if name_of(namespace) not in occupied:
            finish_namespace(api, name_of(namespace))


def finish_namespace(api: Api, name: str) -> None:
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "spec": {}}
    api.call_unless(404, "PUT", kinds.NAMESPACE.path(name) + "/finalize", body)


def clear(cluster: Cluster) -> None:
    """Removes whatever was made after the cluster started."""
    api = cluster.api
    for kind, item in everything_written(api):
        if item["metadata"]["creationTimestamp"] <= cluster.born and not is_leaving(item):
            continue
        if item["metadata"].get("finalizers"):
            api.call("PATCH", kind.path(ref_of(item)), {"metadata": {"finalizers": None}})
        api.delete(kind, ref_of(item))
        if kind.plural == kinds.NAMESPACE.plural:
            finish_namespace(api, name_of(item))
            api.delete(kind, ref_of(item))
