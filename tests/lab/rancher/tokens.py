"""Rancher's API tokens."""

import yaml

from . import kinds
from .kinds import Json
from .objects import dig, name_of, random_name, timestamp
from .world import World


def mint(world: World, user: str, prefix: str, milliseconds: int, **fields: object) -> Json:
    longest = int(world.setting("auth-token-max-ttl-minutes")) * 60_000
    ttl = min(milliseconds or longest, longest)
    fields |= {"token": random_name(54), "userId": user, "ttl": ttl}
    fields["expiresAt"] = timestamp(ttl / 1000)
    token = world.local.create(kinds.TOKEN, prefix + random_name(5), fields)
    is_cached(world, name_of(token))
    return token


def is_cached(world: World, name: str) -> bool:
    return world.clock.has_passed(world.delays.cache, "token cached", name)


def bearer(token: Json) -> str:
    return f"{name_of(token)}:{token['token']}"


def has_expired(token: Json) -> bool:
    return bool(token.get("expiresAt")) and token["expiresAt"] <= timestamp()


def find_valid(world: World, presented: str) -> Json:
    """Empty if it is unknown, wrong or expired."""
    token = world.local.get(kinds.TOKEN, presented.partition(":")[0].replace("/", ""))
    return token if token and bearer(token) == presented and not has_expired(token) else {}


def in_kubeconfig(text: str) -> str:
    """The token that `generateKubeconfig` put there, if that is where it came from."""
    for user in dig(yaml.safe_load(text), "users") or []:
        token = dig(user, "user", "token") or ""
        if token.startswith(("kubeconfig-u-", "kubeconfig-user-")):
            return token
    return ""
