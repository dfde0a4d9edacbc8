"""What a user who is no administrator may do. The API servers enforce it."""

from . import kinds
from .kinds import Json, Kind
from .kube import Api
from .objects import CREATOR, annotation, name_of, owned_by, ref_of, uid_of
from .world import ADMIN, TEAM, TEAM_NAMESPACE

READ = "get list watch"


def acting_as(user: str) -> str:
    """Whom to impersonate: nobody, for the administrator."""
    return "" if user == ADMIN else user


def rules(verbs: str, *about: Kind, name: str = "") -> list[Json]:
    common = {"verbs": verbs.split()} | ({"resourceNames": [name]} if name else {})
    return [common | {"apiGroups": [kind.group], "resources": [kind.plural]} for kind in about]


def bind(api: Api, ref: str, role: Json, subject: Json, metadata: Json) -> None:
    binding = kinds.ROLE_BINDING if "/" in ref else kinds.CLUSTER_ROLE_BINDING
    api.ensure(binding, ref, {"metadata": metadata, "roleRef": role, "subjects": [subject]})


def grant(api: Api, user: str, ref: str, allowed: list[Json], metadata: Json | None = None) -> None:
    """In the namespace of `ref`, or else everywhere."""
    kind = kinds.ROLE if "/" in ref else kinds.CLUSTER_ROLE
    role = api.ensure(kind, ref, {"metadata": metadata or {}, "rules": allowed})
    subject = {"kind": "User", "name": user}
    bind(api, ref, {"kind": kind.name, "name": name_of(role)}, subject, metadata or {})


def grant_to_creator(api: Api, kind: Kind, item: Json) -> None:
    if user := acting_as(annotation(item, CREATOR)):
        ref = f"{ref_of(item)}-owner-{uid_of(item)[:5]}"
        grant(api, user, ref, rules("*", kind, name=name_of(item)), owned_by(item))


def add_standard_user(api: Api) -> None:
    creatable = rules("create", kinds.CLUSTER, kinds.PROVISIONED, kinds.MACHINE_CONFIG)
    readable = rules(READ, kinds.SETTING, kinds.FEATURE, kinds.REPO)
    grant(api, TEAM, "cattle-globalrole-user", creatable + readable)
    for namespace in ("fleet-default", "cattle-global-data"):
        grant(api, TEAM, f"{namespace}/user-secrets", rules("create", kinds.SECRET))


def add_fleet_role(api: Api) -> None:
    allowed = rules("*", kinds.PROVISIONED, kinds.MACHINE_CONFIG, kinds.SECRET)
    grant(api, TEAM, "fleet-default/team", allowed)


def add_project_owner(api: Api) -> None:
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    grant(api, TEAM, f"{TEAM_NAMESPACE}/project-owner", everything)
    public = rules(READ, kinds.IMAGE, kinds.NETWORK, kinds.KEY_PAIR)
    grant(api, TEAM, "harvester-public/harvester-public", public)
    grant(api, TEAM, "promoted", rules(READ, kinds.STORAGE_CLASS, kinds.HARVESTER_SETTING))
    provider = rules("*", kinds.VM, kinds.INSTANCE, kinds.CLAIM)
    api.ensure(kinds.CLUSTER_ROLE, "harvesterhci.io:cloudprovider", {"rules": provider})
    driver = rules(READ, kinds.STORAGE_CLASS)
    api.ensure(kinds.CLUSTER_ROLE, "harvesterhci.io:csi-driver", {"rules": driver})
