"""Harvester's images."""

from .. import kinds
from ..kinds import Json
from ..kube import Api
from ..objects import condition, holds, owned_by, uid_of
from ..world import World

SIZE = 600 << 20


def storage_class(api: Api, name: str, metadata: Json) -> None:
    fields = {"provisioner": "driver.longhorn.io", "allowVolumeExpansion": True}
    api.ensure(kinds.STORAGE_CLASS, name, fields | {"metadata": metadata})


def reconcile(world: World) -> None:
    for cluster in world.harvesters():
        for image in cluster.api.all(kinds.IMAGE):
            if not holds(image, "Imported") and not holds(image, "RetryLimitExceeded"):
                download(world, cluster.api, image)


def download(world: World, api: Api, image: Json) -> None:
    if not world.clock.has_passed(world.delays.image, uid_of(image)):
        return
    if not world.clock.has_passed(2 * world.delays.image, uid_of(image)):
        report(api, image, [condition("Imported", None, reason="Importing")], progress=40)
    elif world.modes.image_fails:
        message = f"got 404 status code from {image['spec'].get('url')}"
        failed = condition("Imported", False, message, "ImportFailed")
        report(api, image, [failed, condition("RetryLimitExceeded", True, message)], failed=4)
    else:
        report_imported(api, image)


def report_imported(api: Api, image: Json) -> None:
    report(api, image, [condition("Imported", True)], progress=100, size=SIZE, virtualSize=6 * SIZE)


def report(api: Api, image: Json, conditions: list[Json], **status: int) -> None:
    name = f"lh-{uid_of(image)}"
    storage_class(api, name, owned_by(image))
    conditions = [condition("Initialized", True), *conditions]
    api.report(kinds.IMAGE, image, storageClassName=name, conditions=conditions, **status)
