"""The handlers. Importing a module adds its routes."""

from . import (  # noqa: F401
    access,
    agent,
    backups,
    clone,
    configure,
    containers,
    create,
    guests,
    jobs,
    nodes,
    pools,
    power,
    snapshots,
    storages,
    tasks,
    transfers,
)
