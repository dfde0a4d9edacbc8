"""Chart repositories, and the operations that install and remove their charts."""

import json

from .. import kinds
from ..kinds import Json
from ..objects import annotation, condition, dig, holds, name_of, owned_by, uid_of
from ..world import World

EXTENSIONS = "https://github.com/harvester/harvester-ui-extension"
# Each version of the chart, and the first Rancher that it fits.
EXTENSION_VERSIONS = {"1.7.1": (2, 13), "1.7.0": (2, 13), "1.6.1": (2, 12), "1.5.2": (2, 11)}
VALUES, LOG = "lab.test/values", "lab.test/log"


def charts_in(repo: Json) -> dict[str, dict[str, tuple[int, int]]]:
    """Any other repository holds one small chart."""
    if dig(repo, "spec", "gitRepo") in (EXTENSIONS, f"{EXTENSIONS}.git"):
        is_published = dig(repo, "spec", "gitBranch") == "gh-pages"
        return {"harvester": EXTENSION_VERSIONS} if is_published else {}
    return {"hello": {"1.1.0": (2, 0), "1.0.0": (2, 0)}}


def reconcile(world: World) -> None:
    for repo in world.local.all(kinds.REPO):
        download(world, repo)
    for operation in world.local.all(kinds.OPERATION):
        if dig(operation, "status", "action"):
            operate(world, operation)
    for plugin in world.local.all(kinds.PLUGIN):
        generation = plugin["metadata"]["generation"]
        if world.clock.has_passed(world.delays.operation, uid_of(plugin), generation):
            status = {"observedGeneration": generation, "ready": True, "cacheState": "cached"}
            world.local.report(kinds.PLUGIN, plugin, **status)


def download(world: World, repo: Json) -> None:
    generation = repo["metadata"]["generation"]
    if not world.clock.has_passed(world.delays.repo, uid_of(repo), generation):
        return
    if world.modes.repo_fails:
        source = dig(repo, "spec", "gitRepo") or dig(repo, "spec", "url")
        message = f"fatal: unable to access '{source}': Could not resolve host"
        status = {"conditions": [condition("Downloaded", False, message, "Error")]}
    else:
        status = {"conditions": [condition("Downloaded", True)]}
        status["indexConfigMapName"] = f"{name_of(repo)}-0-{uid_of(repo)}"
        status["indexConfigMapNamespace"] = "cattle-system"
    world.local.report(kinds.REPO, repo, observedGeneration=generation, **status)


def operate(world: World, operation: Json) -> None:
    """It has no conditions at first, then runs, then ends; a failure is later forgotten."""
    clock, uid, delay = world.clock, uid_of(operation), world.delays.operation
    if not dig(operation, "status", "conditions"):
        if clock.has_passed(delay, uid, "pod"):
            error = begin(world, operation)
            report(world, operation, running=not error, error=error)
    elif holds(operation, "Reconciling"):
        if clock.has_passed(delay, uid, "helm"):
            report(world, operation, error=finish(world, operation))
    elif holds(operation, "Stalled") and clock.has_passed(world.delays.operation_pod, uid, "gone"):
        report(world, operation)


def report(world: World, operation: Json, running: bool = False, error: str = "") -> None:
    if error:
        world.local.update(kinds.OPERATION, operation, {"metadata": {"annotations": {LOG: error}}})
    stalled = condition("Stalled", bool(error), "exit code: 123" if error else "")
    conditions = [condition("Reconciling", running), stalled]
    world.local.report(kinds.OPERATION, operation, conditions=conditions)


def release_ref(operation: Json) -> str:
    return "{namespace}/{releaseName}".format_map(operation["status"])


def begin(world: World, operation: Json) -> str:
    """Gives Helm's error, if there is one."""
    status, ref = operation["status"], release_ref(operation)
    app = world.local.get(kinds.APP, ref)
    if app and status["action"] == "install":
        return "Error: INSTALLATION FAILED: cannot re-use a name that is still in use"
    if (dig(app, "spec", "info", "status") or "").startswith("pending"):
        return "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress"
    if status["action"] == "uninstall":
        return "" if app else "Error: uninstall: Release not loaded: release: not found"
    if not app and status["action"] == "upgrade" and "--install=true" not in status["command"]:
        return f'Error: UPGRADE FAILED: "{status["releaseName"]}" has no deployed releases'
    spec = {
        "name": status["releaseName"],
        "namespace": status["namespace"],
        "version": (dig(app, "spec", "version") or 0) + 1,
        "chart": {"metadata": {"name": status["chart"], "version": status["version"]}},
        "info": {"status": "pending-upgrade" if app else "pending-install"},
        "values": json.loads(annotation(operation, VALUES)),
    }
    if app:
        world.local.call("PUT", kinds.APP.path(ref), app | {"spec": spec})
    else:
        world.local.create(kinds.APP, ref, {"spec": spec})
    return ""


def finish(world: World, operation: Json) -> str:
    status, ref = operation["status"], release_ref(operation)
    app = world.local.get(kinds.APP, ref)
    if status["action"] == "uninstall" or not app:
        world.local.delete(kinds.APP, ref)
        return ""
    outcome = "failed" if world.modes.operation_fails else "deployed"
    world.local.update(kinds.APP, app, {"spec": {"info": {"status": outcome}}})
    if outcome == "failed":
        return "Error: INSTALLATION FAILED: context deadline exceeded"
    if status["chart"] == "harvester":
        plugin = {"spec": {"plugin": {"name": "harvester", "version": status["version"]}}}
        made = world.local.ensure(kinds.PLUGIN, ref, plugin | {"metadata": owned_by(app)})
        world.local.update(kinds.PLUGIN, made, plugin)
    return ""
