"""Feature flags: the coupling of Harvester's two, and the restart that others cause."""

from .. import kinds
from ..kinds import Json
from ..objects import dig, name_of
from ..world import World

BAREMETAL = "harvester-baremetal-container-workload"


def effective(feature: Json) -> bool:
    values = [dig(feature, "status", "lockedValue"), dig(feature, "spec", "value")]
    return next((v for v in values if v is not None), bool(dig(feature, "status", "default")))


def reconcile(world: World) -> None:
    features = {name_of(feature): feature for feature in world.local.all(kinds.FEATURE)}
    couple(world, features["harvester"], features[BAREMETAL])
    fixed = {n: effective(f) for n, f in features.items() if dig(f, "status", "dynamic") is False}
    world.flags_at_start = world.flags_at_start or fixed
    if world.outage or fixed != world.flags_at_start:
        restart(world, fixed)


def couple(world: World, harvester: Json, baremetal: Json) -> None:
    if dig(baremetal, "spec", "value") is not True:
        return
    # Whichever was written last wins.
    last = max(harvester, baremetal, key=lambda each: int(each["metadata"]["resourceVersion"]))
    if last is baremetal:
        world.local.update(kinds.FEATURE, harvester, {"spec": {"value": True}})
    elif dig(harvester, "spec", "value") is False:
        world.local.update(kinds.FEATURE, baremetal, {"spec": {"value": False}})


def restart(world: World, flags: dict[str, bool]) -> None:
    grace, length = world.delays.restart_grace, world.delays.restart
    if world.clock.has_passed(grace + length, "restart"):
        world.outage, world.flags_at_start = "", flags
        world.clock.forget("restart")
    elif world.clock.has_passed(grace + length / 2, "restart"):
        world.outage = "bad gateway"
    elif world.clock.has_passed(grace, "restart"):
        world.outage = "refused"
