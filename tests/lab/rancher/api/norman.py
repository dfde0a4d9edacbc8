"""The conventions of Norman, the API under /v3: flat objects, pages and filters."""

from urllib.parse import urlencode

from .. import rights, web
from ..kinds import Json, Kind
from ..objects import CREATOR, annotation, is_leaving, ref_of, uid_of
from ..web import Request, Response
from ..world import World

PAGE = 2


def origin(request: Request) -> str:
    return f"https://{request.headers.get('host', '')}"


def flatten(request: Request, type_name: str, item: Json, **fields: object) -> Json:
    metadata, identifier = item["metadata"], ref_of(item).replace("/", ":")
    flat = {
        "id": identifier,
        "type": type_name,
        "baseType": type_name,
        "name": metadata["name"],
        "uuid": uid_of(item),
        "created": metadata["creationTimestamp"],
        "creatorId": annotation(item, CREATOR) or None,
        "labels": metadata.get("labels", {}),
        "annotations": metadata.get("annotations", {}),
        "links": {"self": f"{origin(request)}/v3/{type_name}s/{identifier}"},
    }
    removed = {"removed": metadata["deletionTimestamp"]} if is_leaving(item) else {}
    return flat | removed | fields


def metadata_from(request: Request, **annotations: str) -> Json:
    body = request.json()
    annotations = (body.get("annotations") or {}) | annotations
    return {"labels": body.get("labels") or {}, "annotations": annotations}


def collection(request: Request, items: list[Json], *filters: str) -> Response:
    """Any filter but these is ignored."""
    query = request.query
    items = [i for i in items if all(i.get(key) == query[key] for key in query.keys() & filters)]
    rest = [item for item in items if item["id"] >= query.get("marker", "")]
    rest.sort(key=lambda item: item["id"])
    pagination: Json = {"limit": PAGE, "total": len(items)}
    if len(rest) > PAGE:
        following = urlencode(query | {"marker": rest[PAGE]["id"]})
        pagination |= {"partial": True, "next": f"{origin(request)}{request.path}?{following}"}
    return web.reply({"type": "collection", "data": rest[:PAGE], "pagination": pagination})


def visible(world: World, request: Request, kind: Kind, within: str = "") -> list[Json]:
    return world.local.visible(rights.acting_as(request.user), kind, within)


def call(
    world: World, request: Request, method: str, kind: Kind, ref: str, body: Json | None = None
) -> Json:
    """With the rights of the request's user. `ref` may be a Norman id."""
    path = kind.path(ref.replace(":", "/"))
    return world.local.call(method, path, body, rights.acting_as(request.user))
