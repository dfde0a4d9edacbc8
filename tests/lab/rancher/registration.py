"""Registration tokens, and the manifest that one of them fetches."""

import hashlib
import re

from . import kinds
from .kinds import Json, Kind
from .objects import beside, dig, encode, name_of, secret_value
from .world import World

AGENT = "cattle-system/cattle-cluster-agent"
AGENT_LABELS = {"app": "cattle-cluster-agent"}
PLACEHOLDER = "{token}"


def secret_ref(registration: Json) -> str:
    return beside(registration, f"crt-token-{name_of(registration)}")


def token_of(world: World, registration: Json) -> str:
    stored = dig(registration, "status", "token")
    return stored or secret_value(world.local.get(kinds.SECRET, secret_ref(registration)), "token")


def is_valid(world: World, cluster_id: str, token: str) -> bool:
    registrations = world.local.all(kinds.REGISTRATION, f"{cluster_id}/")
    return bool(token) and any(token_of(world, each) == token for each in registrations)


def manifest(world: World, path: str) -> list[tuple[Kind, str, Json]] | None:
    """None for a path that Rancher answers with 400."""
    match = re.fullmatch(r"/v3/import/(\w+)_([a-z0-9-]+)\.yaml", path)
    if not match or (world.modes.is_at_least(2, 15) and not is_valid(world, match[2], match[1])):
        return None
    token, url = match[1], world.setting("server-url")
    secret = "cattle-credentials-" + hashlib.sha256((url + token).encode()).hexdigest()[:10]
    data = {"url": encode(url), "token": encode(token), "namespace": encode(match[2])}
    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    binding = {
        "roleRef": {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "cattle-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "cattle", "namespace": "cattle-system"}],
    }
    ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 80}]
    return [
        (kinds.NAMESPACE, "cattle-system", {}),
        (kinds.ACCOUNT, "cattle-system/cattle", {}),
        (kinds.CLUSTER_ROLE_BINDING, "cattle-admin-binding", binding),
        (kinds.SECRET, f"cattle-system/{secret}", {"type": "Opaque", "data": data}),
        (kinds.CLUSTER_ROLE, "cattle-admin", {"rules": [everything]}),
        (kinds.DEPLOYMENT, AGENT, {"spec": agent_spec(world, url, secret)}),
        (kinds.SERVICE, AGENT, {"spec": {"ports": ports, "selector": AGENT_LABELS}}),
    ]


def ca_checksum(world: World) -> str:
    ca = world.setting("cacerts")
    return hashlib.sha256(f"{ca}\n".encode()).hexdigest() if ca else ""


def agent_spec(world: World, url: str, secret: str) -> Json:
    environment = {
        "CATTLE_SERVER": url,
        "CATTLE_CA_CHECKSUM": ca_checksum(world),
        "CATTLE_CLUSTER": "true",
        "CATTLE_CREDENTIAL_NAME": secret,
        "STRICT_VERIFY": str(world.setting("agent-tls-mode") == "strict").lower(),
    }
    container = {
        "name": "cluster-register",
        "image": f"rancher/rancher-agent:v{world.modes.version}",
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "volumeMounts": [{"name": "cattle-credentials", "mountPath": "/cattle-credentials"}],
    }
    volumes = [{"name": "cattle-credentials", "secret": {"secretName": secret}}]
    pod = {"serviceAccountName": "cattle", "containers": [container], "volumes": volumes}
    template = {"metadata": {"labels": AGENT_LABELS}, "spec": pod}
    return {"selector": {"matchLabels": AGENT_LABELS}, "template": template}
