"""Finds the function that answers a request."""

import re
from collections.abc import Callable

from ..web import Request, Response
from ..world import World

View = Callable[..., Response]


class Routes:
    """A view takes the world, the request, and the groups of its pattern."""

    def __init__(self) -> None:
        self.views: list[tuple[re.Pattern[str], View]] = []

    def on(self, pattern: str) -> Callable[[View], View]:
        """The pattern is for "METHOD PATH", with the request's action or link after a space."""

        def add(view: View) -> View:
            self.views.append((re.compile(pattern), view))
            return view

        return add

    def answer(self, world: World, request: Request) -> Response | None:
        verb = request.query.get("action") or request.query.get("link") or ""
        line = f"{request.method} {request.path.rstrip('/')} {verb}".strip()
        for pattern, view in self.views:
            if match := pattern.fullmatch(line):
                return view(world, request, *match.groups(""))
        return None
