"""The objects that each cluster starts with."""

import json

from . import corefile, kinds, rights, world
from .controllers.images import report_imported, storage_class
from .kinds import Json
from .kube import Api
from .objects import condition, name_of
from .world import Cluster, World

RANCHER_NAMESPACES = ("cattle-system", "cattle-global-data", "fleet-default", "fleet-local")
HARVESTER_NAMESPACES = ("cattle-system", "harvester-system", "harvester-public", "team-a")
# Each flag's default, and whether it takes effect without a restart.
FEATURES = {
    "harvester": (True, True),
    "harvester-baremetal-container-workload": (False, True),
    "istio-virtual-service-ui": (True, True),
    "fleet": (True, False),
    "rke2": (True, False),
    "uiextension": (True, False),
    "multi-cluster-management": (True, False),
}


def install(cluster: Cluster) -> None:
    """What a reset leaves in place."""
    add_namespaces(cluster)
    if cluster.name == "local":
        rights.add_standard_user(cluster.api)
    elif cluster.is_harvester:
        rights.add_project_owner(cluster.api)
        annotations = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class(cluster.api, "harvester-longhorn", {"annotations": annotations})


def custom_kinds(cluster: Cluster) -> tuple[kinds.Kind, ...]:
    if cluster.is_harvester:
        return kinds.OF_HARVESTER
    return kinds.OF_RANCHER if cluster.name == "local" else ()


def populate(site: World, cluster: Cluster) -> None:
    add_namespaces(cluster)
    if cluster.name == "local":
        add_settings(site)
        add_features(site)
        add_users(site)
        status = {"conditions": [condition("Ready", True), condition("Connected", True)]}
        spec = {"displayName": "local", "internal": True}
        site.local.create(kinds.CLUSTER, "local", {"spec": spec, "status": status})
    elif cluster.is_harvester:
        text = corefile.initial(site.modes.foreign_hosts)
        cluster.api.create(kinds.CONFIG_MAP, corefile.REF, {"data": {"Corefile": text}})
        cluster.resolver = corefile.load(text)
        add_harvester_settings(cluster.api)
        add_embedded_rancher(cluster.api)
        add_image_and_network(cluster.api)


def add_namespaces(cluster: Cluster) -> None:
    wanted = HARVESTER_NAMESPACES if cluster.is_harvester else ()
    wanted = RANCHER_NAMESPACES if cluster.name == "local" else wanted
    for name in set(wanted) - set(map(name_of, cluster.api.all(kinds.NAMESPACE))):
        cluster.api.create(kinds.NAMESPACE, name)


def add_settings(site: World) -> None:
    modes = site.modes
    has_url = modes.server_url and not modes.first_run
    settings = {
        "server-url": {"value": site.endpoint.url if has_url else ""},
        "cacerts": {"value": site.ca.strip() if modes.cacerts else ""},
        "agent-tls-mode": {"default": "strict"},
        "server-version": {"default": "dev", "value": f"v{modes.version}", "source": "env"},
        "first-login": {"default": "true", "value": "" if modes.first_run else "false"},
        "auth-token-max-ttl-minutes": {"default": "129600"},
        "kubeconfig-default-token-ttl-minutes": {"default": "43200"},
        "password-min-length": {"default": "12"},
        "ui-brand": {},
        "ui-pl": {"default": "rancher"},
    }
    for name, fields in settings.items():
        blank = {"value": "", "default": "", "source": "", "customized": False}
        site.local.create(kinds.SETTING, name, blank | fields)


def add_features(site: World) -> None:
    for name, (default, dynamic) in FEATURES.items():
        status: Json = {"default": default, "dynamic": dynamic, "description": name}
        if name in ("istio-virtual-service-ui", site.modes.locked_feature):
            status["lockedValue"] = False
        feature = {"apiVersion": kinds.MANAGEMENT, "kind": "Feature", "metadata": {"name": name}}
        feature |= {"spec": {"value": None}, "status": status}
        site.local.call("POST", kinds.FEATURE.path(), feature)


def add_users(site: World) -> None:
    admin_password = "" if site.modes.first_run else world.ADMIN_PASSWORD
    for user, username, password, token in [
        (world.ADMIN, "admin", admin_password, world.ADMIN_TOKEN),
        (world.TEAM, "team", world.TEAM_PASSWORD, world.TEAM_TOKEN),
    ]:
        site.local.create(kinds.USER, user, {"username": username, "password": password})
        name, _, secret = token.partition(":")
        site.local.create(kinds.TOKEN, name, {"token": secret, "userId": user, "ttl": 0})
    if site.modes.fleet_role:
        rights.add_fleet_role(site.local)


def add_harvester_settings(api: Api) -> None:
    option = json.dumps({"removeUpstreamClusterWhenNamespaceIsDeleted": True})
    for name, fields in {
        "cluster-registration-url": {},
        "rancher-cluster": {"default": "{}", "value": option},
        "server-version": {"value": "v1.7.1"},
        "log-level": {"default": "info"},
    }.items():
        api.create(kinds.HARVESTER_SETTING, name, fields | {"status": {}})
    config = {"stringData": {"kubeConfig": "{}"}}
    api.create(kinds.SECRET, "harvester-system/rancher-cluster-config", config)


def add_embedded_rancher(api: Api) -> None:
    labels = {"app": "rancher"}
    pod = {"containers": [{"name": "rancher", "image": "rancher/rancher"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    api.create(kinds.DEPLOYMENT, "cattle-system/rancher", {"spec": spec})
    for name, data in {
        "tls-rancher-internal": {"tls.crt": "embedded"},
        "cattle-credentials-0a1b2c3d4e": {"url": "https://old.example.test", "token": "old"},
    }.items():
        api.create(kinds.SECRET, f"cattle-system/{name}", {"stringData": data})


def add_image_and_network(api: Api) -> None:
    url = "https://images.example.test/ubuntu-24.04.img"
    spec = {"displayName": "ubuntu-24.04", "sourceType": "download", "url": url, "retry": 3}
    report_imported(api, api.create(kinds.IMAGE, world.IMAGE, {"spec": spec}))
    config = {"cniVersion": "0.3.1", "name": "vlan100", "type": "bridge", "bridge": "mgmt-br"}
    config |= {"promiscMode": True, "vlan": 100, "ipam": {}}
    labels = {"network.harvesterhci.io/clusternetwork": "mgmt"}
    network = {"metadata": {"labels": labels}, "spec": {"config": json.dumps(config)}}
    api.create(kinds.NETWORK, world.NETWORK, network)
