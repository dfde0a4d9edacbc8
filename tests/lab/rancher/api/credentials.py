"""Norman's cloud credentials, which are Secrets."""

import yaml

from .. import kinds, rights, tokens, web
from ..controllers.credentials import held_tokens
from ..kinds import Json
from ..objects import CREATOR, annotation, dig, name_of, random_name, secret_value
from ..web import Request, Response
from ..world import World
from . import norman
from .routes import Routes

NAME = "field.cattle.io/name"
PRIVATE = ("kubeconfigContent", "secretKey", "password")
ONE = r"/v3/cloudcredentials/(cattle-global-data:[\w-]+)"

routes = Routes()


def show(request: Request, secret: Json) -> Json:
    flat = norman.flatten(request, "cloudCredential", secret, name=annotation(secret, NAME))
    flat["description"] = annotation(secret, "field.cattle.io/description")
    for key in secret.get("data", {}):
        config, _, field = key.partition("-")
        if field not in PRIVATE:
            flat.setdefault(config, {})[field] = secret_value(secret, key)
    return flat


def stored_form(world: World, request: Request, holder: str = "") -> Json:
    body = request.json()
    configs = {key: value for key, value in body.items() if key.endswith("Config") and value}
    if not configs:
        raise web.refusal(422, "MissingRequired", "a Config field must be set")
    if content := dig(configs, "harvestercredentialConfig", "kubeconfigContent"):
        check_token(world, content, holder)
    data = {f"{key}-{field}": v for key, config in configs.items() for field, v in config.items()}
    named = {f"field.cattle.io/{key}": body[key] for key in ("name", "description") if key in body}
    return {"metadata": norman.metadata_from(request, **named), "stringData": data}


def check_token(world: World, kubeconfig: str, holder: str) -> None:
    def refuse(reason: str) -> web.Refusal:
        message = f"failed to process harvester cloud credential: {reason}"
        return web.refusal(500, "ServerError", message)

    try:
        name = tokens.in_kubeconfig(kubeconfig).partition(":")[0]
    except yaml.YAMLError as error:
        raise refuse(str(error)) from error
    if not name:
        return
    token = world.local.get(kinds.TOKEN, name)
    if not token or not tokens.is_cached(world, name):
        raise refuse(f'tokens.management.cattle.io "{name}" not found')
    if tokens.has_expired(token):
        raise refuse("token is expired")
    if held_tokens(world).get(name, holder) != holder:
        raise refuse("token is already in use by another cloud credential")


@routes.on("(?i)GET /v3/cloudcredentials")
def list_all(world: World, request: Request) -> Response:
    secrets = norman.visible(world, request, kinds.SECRET, "cattle-global-data/")
    found = [each for each in secrets if any("Config-" in key for key in each.get("data", {}))]
    return norman.collection(request, [show(request, each) for each in found], "name", "id")


@routes.on(f"(?i)GET {ONE}")
def read(world: World, request: Request, identifier: str) -> Response:
    return web.reply(show(request, norman.call(world, request, "GET", kinds.SECRET, identifier)))


@routes.on("(?i)POST /v3/cloudcredentials")
def create(world: World, request: Request) -> Response:
    fields = stored_form(world, request)
    fields["metadata"]["annotations"][CREATOR] = request.user
    ref, user = f"cattle-global-data/cc-{random_name(5)}", rights.acting_as(request.user)
    secret = world.local.create(kinds.SECRET, ref, fields, user)
    rights.grant_to_creator(world.local, kinds.SECRET, secret)
    return web.reply(show(request, secret), 201)


@routes.on(f"(?i)PUT {ONE}")
def update(world: World, request: Request, identifier: str) -> Response:
    changes = stored_form(world, request, identifier.replace(":", "/"))
    secret = norman.call(world, request, "PATCH", kinds.SECRET, identifier, changes)
    return web.reply(show(request, secret))


@routes.on(f"(?i)DELETE {ONE}")
def delete(world: World, request: Request, identifier: str) -> Response:
    for cluster in world.local.all(kinds.PROVISIONED):
        if dig(cluster, "spec", "cloudCredentialSecretName") == identifier:
            user = f"provisioning cluster {name_of(cluster)}"
            message = f"Cloud credential is currently referenced by {user}"
            raise web.refusal(422, "InvalidAction", message)
    norman.call(world, request, "DELETE", kinds.SECRET, identifier)
    return Response(204)
