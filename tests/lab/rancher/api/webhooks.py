"""The refusals of Rancher's and Harvester's admission webhooks that matter to a client."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from .. import kinds, web
from ..controllers.vms import TEMPLATES, claims_of, spec_of
from ..kinds import Json, Kind
from ..kube import Api
from ..objects import annotation, dig, is_leaving, name_of, ref_of
from .settings import is_read_only


@dataclass
class Review:
    """`old` is empty for a creation, and `new` for a deletion."""

    api: Api
    user: str
    old: Json
    new: Json


def rancher_denies(message: str, status: int = 400) -> web.Refusal:
    text = f'admission webhook "rancher.cattle.io" denied the request: {message}'
    return web.kubernetes_refusal(status, "BadRequest" if status == 400 else "Forbidden", text)


def harvester_denies(message: str, status: int = 422) -> web.Refusal:
    text = f'admission webhook "validator.harvesterhci.io" denied the request: {message}'
    return web.kubernetes_refusal(status, "Invalid" if status == 422 else "Conflict", text)


def setting(review: Review) -> None:
    if review.old and review.new and is_read_only(review.old):
        raise rancher_denies("setting is read only")


def feature(review: Review) -> None:
    locked = dig(review.old, "status", "lockedValue")
    before, after = (dig(each, "spec", "value") for each in (review.old, review.new))
    if review.new and locked is not None and after not in (before, locked):
        raise rancher_denies(f"feature flag cannot be changed from current value: {locked}".lower())


def repo(review: Review) -> None:
    if review.new and bool(dig(review.new, "spec", "url")) == bool(
        dig(review.new, "spec", "gitRepo")
    ):
        raise rancher_denies("exactly one of the fields spec.URL and spec.GitRepo must be set")


def provisioned(review: Review) -> None:
    if not review.new:
        return
    name = name_of(review.new)
    if not re.fullmatch(r"(?!local$|c-.{5}$)[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", name):
        rule = 'must be 63 characters or fewer, and cannot be "local" nor of the form "c-xxxxx"'
        raise rancher_denies(f"cluster name {rule}")
    before, after = (dig(i, "spec", "cloudCredentialSecretName") for i in (review.old, review.new))
    ref = (after or "").replace(":", "/")
    if after and after != before and not review.api.allows(review.user, "get", kinds.SECRET, ref):
        raise rancher_denies("the user has no access to the cloud credential", 403)


def harvester_setting(review: Review) -> None:
    if not review.new or name_of(review.new) != "rancher-cluster":
        return
    try:
        value = json.loads(review.new.get("value") or "{}")
    except ValueError as error:
        raise harvester_denies(f"invalid rancher-cluster: {error}") from error
    config = review.api.get(kinds.SECRET, "harvester-system/rancher-cluster-config")
    is_needed = dig(value, "removeUpstreamClusterWhenNamespaceIsDeleted")
    if is_needed and not dig(config, "data", "kubeConfig"):
        raise harvester_denies("secret rancher-cluster-config with key kubeConfig is needed")


def image(review: Review) -> None:
    if not review.new:
        for each in review.api.all(kinds.CLAIM):
            if each["spec"].get("storageClassName") == dig(
                review.old, "status", "storageClassName"
            ):
                used = f"being used by volume {ref_of(each)}"
                raise harvester_denies(f"Cannot delete image {ref_of(review.old)}: {used}")
        return
    if review.old and dig(review.old, "spec", "url") != dig(review.new, "spec", "url"):
        raise harvester_denies("url cannot be modified")
    for other in review.api.all(kinds.IMAGE, review.new["metadata"]["namespace"] + "/"):
        is_namesake = dig(other, "spec", "displayName") == dig(review.new, "spec", "displayName")
        if is_namesake and name_of(other) != name_of(review.new):
            raise harvester_denies("A resource with the same name exists", 409)


def vm(review: Review) -> None:
    if not review.new:
        return
    domain = spec_of(review.new).get("domain")
    if not dig(domain, "resources", "limits", "memory") and not dig(domain, "memory", "guest"):
        raise harvester_denies("either memory.guest or resources.limits.memory must be set")
    try:
        for template in json.loads(annotation(review.new, TEMPLATES) or "[]"):
            name_of(template)
    except (ValueError, LookupError, TypeError) as error:
        raise harvester_denies(
            f"the volumeClaimTemplates annotation is invalid: {error}"
        ) from error


def claim(review: Review) -> None:
    for user in [] if review.new else review.api.all(kinds.VM):
        if not is_leaving(user) and ref_of(review.old) in claims_of(user).values():
            attached = f"which is currently attached to VM {ref_of(user)}"
            raise harvester_denies(f"can not delete the volume {name_of(review.old)} {attached}")


VALIDATORS: dict[Kind, Callable[[Review], None]] = {
    kinds.SETTING: setting,
    kinds.FEATURE: feature,
    kinds.REPO: repo,
    kinds.PROVISIONED: provisioned,
    kinds.HARVESTER_SETTING: harvester_setting,
    kinds.IMAGE: image,
    kinds.VM: vm,
    kinds.CLAIM: claim,
}
