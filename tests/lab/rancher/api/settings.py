"""Norman's settings and features."""

from .. import kinds, rights, web
from ..kinds import Json
from ..objects import dig, name_of
from ..web import Request, Response
from ..world import World
from . import norman
from .routes import Routes

routes = Routes()


def is_read_only(setting: Json) -> bool:
    return name_of(setting) == "cacerts" or setting.get("source") == "env"


def show_setting(request: Request, setting: Json) -> Json:
    value, default = setting.get("value") or "", setting.get("default") or ""
    fields = {"value": value or default, "default": default, "customized": bool(value)}
    return norman.flatten(request, "setting", setting, source=setting.get("source"), **fields)


def show_feature(request: Request, feature: Json) -> Json:
    """Its `value` ignores the lock."""
    value = dig(feature, "spec", "value")
    value = dig(feature, "status", "default") if value is None else value
    return norman.flatten(request, "feature", feature, value=value, status=feature.get("status"))


VIEWS = {"settings": (kinds.SETTING, show_setting), "features": (kinds.FEATURE, show_feature)}


@routes.on(r"GET /v3/(settings|features)(?:/([\w.-]+))?")
def read(world: World, request: Request, plural: str, name: str) -> Response:
    kind, show = VIEWS[plural]
    if name:
        return web.reply(show(request, norman.call(world, request, "GET", kind, name)))
    return norman.collection(request, [show(request, i) for i in world.local.all(kind)], "name")


@routes.on(r"PUT /v3/(settings|features)/([\w.-]+)")
def write(world: World, request: Request, plural: str, name: str) -> Response:
    kind, show = VIEWS[plural]
    item, value = norman.call(world, request, "GET", kind, name), request.json().get("value")
    if kind is kinds.SETTING and is_read_only(item):
        raise web.refusal(405, "MethodNotAllow", f"{name} is readOnly")
    if kind is kinds.FEATURE and not isinstance(value, bool):
        raise web.refusal(422, "InvalidBodyContent", "feature value must be a bool")
    changes = {"value": value} if kind is kinds.SETTING else {"spec": {"value": value}}
    return web.reply(show(request, norman.call(world, request, "PATCH", kind, name, changes)))


@routes.on("POST /v3/settings")
def create_setting(world: World, request: Request) -> Response:
    """Any name will do, though nothing reads it."""
    body, user = request.json(), rights.acting_as(request.user)
    setting = world.local.create(kinds.SETTING, body["name"], {"value": body.get("value")}, user)
    return web.reply(show_setting(request, setting), 201)
