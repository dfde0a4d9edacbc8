"""Norman's users and their tokens."""

from .. import kinds, tokens, web
from ..kinds import Json
from ..objects import name_of
from ..web import Request, Response
from ..world import World
from . import norman
from .public import password_of
from .routes import Routes

routes = Routes()


@routes.on("GET /v3/users")
def users(world: World, request: Request) -> Response:
    me = [world.local.get(kinds.USER, request.user)]
    found = me if request.query.get("me") == "true" else norman.visible(world, request, kinds.USER)
    shown = [
        norman.flatten(request, "user", user, username=user["username"], me=user in me)
        for user in found or me
    ]
    return norman.collection(request, shown, "username")


@routes.on("POST /v3/users changepassword")
def change_password(world: World, request: Request) -> Response:
    body, user = request.json(), world.local.get(kinds.USER, request.user)
    shortest = int(world.setting("password-min-length"))
    if len(body.get("newPassword", "")) < shortest:
        message = f"Password must be at least {shortest} characters"
        raise web.refusal(422, "InvalidBodyContent", message)
    if body.get("currentPassword") != password_of(world, user):
        raise web.refusal(422, "InvalidBodyContent", "invalid current password")
    world.local.update(kinds.USER, user, {"password": body["newPassword"]})
    return Response(200)


def show_token(request: Request, token: Json) -> Json:
    fields = {key: token.get(key, "") for key in ("description", "userId", "ttl", "expiresAt")}
    fields |= {"expired": tokens.has_expired(token), "clusterId": token.get("clusterName")}
    is_current = request.headers.get("authorization") == f"Bearer {tokens.bearer(token)}"
    return norman.flatten(request, "token", token, current=is_current, **fields)


def own_token(world: World, request: Request, name: str) -> Json:
    token = world.local.get(kinds.TOKEN, name)
    if token.get("userId") != request.user:
        raise web.refusal(404, "NotFound", f"{name} not found")
    return token


@routes.on(r"GET /v3/tokens(?:/([\w-]+))?")
def read_tokens(world: World, request: Request, name: str) -> Response:
    if name:
        return web.reply(show_token(request, own_token(world, request, name)))
    own = [token for token in world.local.all(kinds.TOKEN) if token["userId"] == request.user]
    return norman.collection(request, [show_token(request, token) for token in own])


@routes.on("POST /v3/tokens")
def create_token(world: World, request: Request) -> Response:
    body = request.json()
    fields = {"description": body.get("description", ""), "clusterName": body.get("clusterId")}
    fields["isDerived"] = True
    token = tokens.mint(world, request.user, "token-", body.get("ttl") or 0, **fields)
    return web.reply(show_token(request, token) | {"token": tokens.bearer(token)}, 201)


@routes.on(r"DELETE /v3/tokens/([\w-]+)")
def delete_token(world: World, request: Request, name: str) -> Response:
    token = own_token(world, request, name)
    if show_token(request, token)["current"] and token["ttl"] and not token.get("isDerived"):
        message = "Cannot delete token for current session. Use logout instead"
        raise web.refusal(400, "BadRequest", message)
    world.local.delete(kinds.TOKEN, name_of(token))
    return Response(204)


@routes.on("POST /v3/tokens logout")
@routes.on("POST /v1/logout")
def logout(world: World, request: Request) -> Response:
    presented = request.headers["authorization"].removeprefix("Bearer ")
    world.local.delete(kinds.TOKEN, presented.partition(":")[0])
    return Response(200)
