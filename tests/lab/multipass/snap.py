"""The confinement of the Linux snap."""

from pathlib import Path


def can_reach(path: str) -> bool:
    """Only within the home directory, and not in its hidden entries."""
    resolved, home = Path(path).resolve(), Path.home().resolve()
    if not resolved.is_relative_to(home):
        return False
    return resolved == home or not resolved.relative_to(home).parts[0].startswith(".")
