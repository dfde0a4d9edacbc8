"""Finds what the build steps have left in their www/HOST/ directories."""

import re
from pathlib import Path

ADDRESS = "10.77.0.1"
GITHUB_ASSETS = "release-assets.githubusercontent.com"
ALIASES = {
    GITHUB_ASSETS: "github.com",
    "index.docker.io": "docker.io",
    "registry-1.docker.io": "docker.io",
}
HOST_NAME = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")


class Sites:
    """Looks afresh each time, so that a rebuilt step is served at once."""

    def __init__(self, current: Path) -> None:
        self.current = current

    def serves(self, host: str) -> bool:
        return bool(self.find(host, ""))

    def find(self, host: str, path: str) -> list[Path]:
        if not HOST_NAME.fullmatch(host) or ".." in path.split("/"):
            return []
        relative = Path("www", ALIASES.get(host, host), path.lstrip("/"))
        candidates = (step / relative for step in sorted(self.current.iterdir()))
        return [candidate for candidate in candidates if candidate.exists()]
