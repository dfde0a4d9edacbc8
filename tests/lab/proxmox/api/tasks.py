"""/nodes/{node}/tasks"""

import re
from typing import Any

from ..errors import BadParameters
from ..front import formats
from ..front.routes import NODE, Call, route
from ..model.tasks import Task, succeeded

UPID = r"UPID:[\w-]+:[0-9A-F]{8}:[0-9A-F]{8,9}:[0-9A-F]{8}:[^:\s]+:[^:\s]*:[^:\s]+:"


def is_own(call: Call, task: Task) -> bool:
    return call.user in (task.user, task.user.partition("!")[0])


def find(call: Call, privilege: str = "Sys.Audit") -> Task:
    if not re.fullmatch(UPID, call["upid"]):
        raise BadParameters({"upid": "unable to parse worker upid"})
    task = call.cluster.tasks.all.get(call["upid"])
    if task is None or task.node != call.node:
        raise BadParameters({"upid": "no such task"})
    if not is_own(call, task):
        call.need(f"/nodes/{call.node}", privilege)
    return task


def describe(task: Task) -> dict[str, Any]:
    user, _, token = task.user.partition("!")
    return (
        {"upid": task.upid, "node": task.node, "type": task.kind, "id": task.subject, "user": user}
        | {"pid": task.pid, "pstart": task.pstart, "starttime": task.started}
        | ({"tokenid": token} if token else {})
    )


def listed(call: Call) -> list[Task]:
    tasks = reversed(call.cluster.tasks.all.values())
    return [t for t in tasks if is_own(call, t) or call.may(f"/nodes/{t.node}", "Sys.Audit")]


def outcome(task: Task) -> dict[str, Any]:
    return {"status": task.exit_status, "endtime": task.ended} if task.exit_status else {}


@route("GET", "/cluster/tasks")
def recent(call: Call) -> list[dict[str, Any]]:
    return [describe(task) | outcome(task) for task in listed(call)]


@route(
    "GET",
    NODE + "/tasks",
    "source vmid typefilter errors since start limit",
    checks={"source": formats.one_of("archive", "active", "all"), "start": formats.number(0)},
)
def index(call: Call) -> list[dict[str, Any]]:
    def is_wanted(task: Task) -> bool:
        return (
            task.node == call.node
            and call.get("source", "archive") in ("all", "archive" if task.ended else "active")
            and call.get("vmid", task.subject) == task.subject
            and call.get("typefilter", task.kind) == task.kind
            and task.started >= int(call.get("since", 0))
            and not (call.flag("errors") and succeeded(task.exit_status or "OK"))
        )

    tasks = filter(is_wanted, listed(call))
    return page(call, [describe(t) | {"status": "RUNNING"} | outcome(t) for t in tasks])


def page(call: Call, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    call.extra["total"] = len(entries)
    return entries[int(call.get("start", 0)) :][: int(call.get("limit", 50)) or None]


@route("GET", NODE + "/tasks/{upid}/status")
def status(call: Call) -> dict[str, Any]:
    task = find(call)
    task.polls += 1
    if task.exit_status is None or task.polls <= call.cluster.polls:
        return describe(task) | {"status": "running"}
    return describe(task) | {"status": "stopped", "exitstatus": task.exit_status}


@route("GET", NODE + "/tasks/{upid}/log", "start limit", checks={"start": formats.number(0)})
def log(call: Call) -> list[dict[str, Any]]:
    lines = find(call).log or ["no content"]
    return page(call, [{"n": number, "t": text} for number, text in enumerate(lines, 1)])


@route("DELETE", NODE + "/tasks/{upid}")
def abort(call: Call) -> None:
    find(call, "Sys.Modify").aborted = True
    call.cluster.clock.wake()
