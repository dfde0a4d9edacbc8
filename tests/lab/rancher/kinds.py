"""The kinds of object that the stand-in handles, and the definitions of the custom ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]

REAL_DEFINITIONS = Path(__file__).resolve().parents[4] / "shared/data/rancher"


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    status_is_separate: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, ref: str = "") -> str:
        """`ref` is NAME, NAMESPACE/NAME, NAMESPACE/ for a namespace's objects, or empty for all."""
        namespace, _, name = ref.rpartition("/")
        parts = ["apis" if self.group else "api", self.api_version]
        parts += ["namespaces", namespace] if namespace else []
        return "/" + "/".join(filter(None, [*parts, self.plural, name]))

    def definition(self) -> Json:
        """The real one if it is at hand, else one that takes any field."""
        for file in REAL_DEFINITIONS.glob(f"*/{self.group}_{self.plural}.yaml"):
            return yaml.load(file.read_text(), yaml.CSafeLoader)
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {
            "name": self.api_version.rpartition("/")[2],
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": anything},
            "subresources": {"status": {}} if self.status_is_separate else {},
        }
        spec = {
            "group": self.group,
            "names": {"kind": self.name, "plural": self.plural},
            "scope": "Namespaced" if self.namespaced else "Cluster",
            "versions": [version],
        }
        return {"metadata": {"name": f"{self.plural}.{self.group}"}, "spec": spec}


RBAC = "rbac.authorization.k8s.io/v1"
MANAGEMENT = "management.cattle.io/v3"
CATALOG = "catalog.cattle.io/v1"
HARVESTER = "harvesterhci.io/v1beta1"

NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
SECRET = Kind("v1", "Secret", "secrets")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SERVICE = Kind("v1", "Service", "services")
ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
POD = Kind("v1", "Pod", "pods", status_is_separate=True)
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", status_is_separate=True)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", status_is_separate=True)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
ROLE = Kind(RBAC, "Role", "roles")
ROLE_BINDING = Kind(RBAC, "RoleBinding", "rolebindings")
CLUSTER_ROLE = Kind(RBAC, "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Kind(RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
DEFINITION = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)

SETTING = Kind(MANAGEMENT, "Setting", "settings", namespaced=False)
FEATURE = Kind(MANAGEMENT, "Feature", "features", namespaced=False)
USER = Kind(MANAGEMENT, "User", "users", namespaced=False)
TOKEN = Kind(MANAGEMENT, "Token", "tokens", namespaced=False)
CLUSTER = Kind(MANAGEMENT, "Cluster", "clusters", namespaced=False)
REGISTRATION = Kind(MANAGEMENT, "ClusterRegistrationToken", "clusterregistrationtokens")
REPO = Kind(CATALOG, "ClusterRepo", "clusterrepos", namespaced=False, status_is_separate=True)
APP = Kind(CATALOG, "App", "apps", status_is_separate=True)
OPERATION = Kind(CATALOG, "Operation", "operations", status_is_separate=True)
PLUGIN = Kind(CATALOG, "UIPlugin", "uiplugins", status_is_separate=True)
PROVISIONED = Kind("provisioning.cattle.io/v1", "Cluster", "clusters", status_is_separate=True)
MACHINE_CONFIG = Kind("rke-machine-config.cattle.io/v1", "HarvesterConfig", "harvesterconfigs")
OF_RANCHER = (
    *(SETTING, FEATURE, USER, TOKEN, CLUSTER, REGISTRATION),
    *(REPO, APP, OPERATION, PLUGIN, PROVISIONED, MACHINE_CONFIG),
)

HARVESTER_SETTING = Kind(HARVESTER, "Setting", "settings", namespaced=False)
IMAGE = Kind(HARVESTER, "VirtualMachineImage", "virtualmachineimages")
KEY_PAIR = Kind(HARVESTER, "KeyPair", "keypairs")
CHART_CONFIG = Kind("helm.cattle.io/v1", "HelmChartConfig", "helmchartconfigs")
NETWORK = Kind(
    "k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "network-attachment-definitions"
)
VM = Kind("kubevirt.io/v1", "VirtualMachine", "virtualmachines", status_is_separate=True)
INSTANCE = Kind("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances")
OF_HARVESTER = (HARVESTER_SETTING, IMAGE, KEY_PAIR, CHART_CONFIG, NETWORK, VM, INSTANCE)
