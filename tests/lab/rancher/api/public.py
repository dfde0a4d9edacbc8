"""What Rancher answers without a token."""

import yaml

from .. import kinds, registration, tokens, web
from ..kinds import Json
from ..objects import merged, name_of, secret_value
from ..web import Request, Response
from ..world import BOOTSTRAP_PASSWORD, World
from .routes import Routes
from .settings import show_setting

LOGIN_MILLISECONDS = 16 * 3600_000

routes = Routes()


@routes.on("GET /(ping|healthz)")
def ping(_world: World, _request: Request, path: str) -> Response:
    return web.plain("pong" if path == "ping" else "ok")


@routes.on("GET /rancherversion")
def version(world: World, _: Request) -> Response:
    return web.reply({"Version": f"v{world.modes.version}", "RancherPrime": "false"})


@routes.on("GET /cacerts")
def cacerts(world: World, _: Request) -> Response:
    ca = world.setting("cacerts")
    return web.plain(ca and f"{ca}\n")


@routes.on("GET /v3/settings/(cacerts|first-login)")
def open_setting(world: World, request: Request, name: str) -> Response:
    return web.reply(show_setting(request, world.local.get(kinds.SETTING, name)))


@routes.on("GET /v3/import/.*")
def manifest(world: World, request: Request) -> Response:
    objects = registration.manifest(world, request.path)
    if objects is None:
        return web.plain("invalid token", 400)
    documents = []
    for kind, ref, fields in objects:
        namespace, _, name = ref.rpartition("/")
        metadata = {"name": name, "namespace": namespace or None}
        header = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        documents.append(merged(fields, header))
    return web.plain(yaml.safe_dump_all(documents, explicit_start=True))


def password_of(world: World, user: Json) -> str:
    secret = world.local.get(kinds.SECRET, "cattle-system/bootstrap-secret")
    return user["password"] or secret_value(secret, "bootstrapPassword") or BOOTSTRAP_PASSWORD


@routes.on("POST /(v1)-public/login")
@routes.on("POST /(v3)-public/localProviders/local login")
def login(world: World, request: Request, route: str) -> Response:
    if world.modes.login not in ("both", route):
        return web.plain("404 page not found\n", 404)
    body = request.json()
    if route == "v1" and body.get("type") != "localProvider":
        raise web.refusal(422, "InvalidBodyContent", "unknown authentication provider")
    for user in world.local.all(kinds.USER):
        if (body.get("username"), body.get("password")) == (
            user["username"],
            password_of(world, user),
        ):
            request.user = name_of(user)
            description = body.get("description", "")
            token = tokens.mint(
                world, request.user, "token-", LOGIN_MILLISECONDS, description=description
            )
            fields = {"id": name_of(token), "type": "token", "expiresAt": token["expiresAt"]}
            return web.reply(fields | {"token": tokens.bearer(token)}, 201)
    raise web.refusal(401, "Unauthorized", "authentication failed")
