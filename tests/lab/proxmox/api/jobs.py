"""/cluster/backup: schedules, which are kept but never run."""

import re
import uuid
from typing import Any

from ..errors import BadParameters, Refusal
from ..front.routes import Call, route
from ..model import properties
from . import backups

OPTIONS = f"{backups.OPTIONS} schedule enabled comment node repeat-missed"
NUMBERS = {"all", "bwlimit", "enabled", "lockwait", "protected", "quiet", "remove", "repeat-missed"}
DAY = "(mon|tue|wed|thu|fri|sat|sun)"
RANGES = r"[\d*][\d*,./]*"
CALENDAR_EVENT = (
    r"(minute|hour|dai|week|month|quarter|year|semiannual|annual)ly"
    rf"|({DAY}((,|\.\.){DAY})* *)?(({RANGES}-)?{RANGES}-{RANGES} *)?({RANGES}(:{RANGES}){{0,2}})?"
)


def check_schedule(value: str) -> None:
    clock = re.search(r"(\d+):(\d+)", value)
    too_late = clock and (int(clock[1]) > 23 or int(clock[2]) > 59)
    if too_late or not value or not re.fullmatch(CALENDAR_EVENT, value.lower()):
        raise ValueError(f"invalid format - invalid calendar event '{value}'\n")


CHECKS = backups.CHECKS | {"schedule": check_schedule}


def describe(job: dict[str, str]) -> dict[str, Any]:
    shown = {key: int(value) if key in NUMBERS else value for key, value in job.items()}
    # Written as a property string, but read as an object.
    if "prune-backups" in job:
        shown["prune-backups"] = properties.parse(job["prune-backups"])
    return shown | {"type": "vzdump"}


def find(call: Call) -> dict[str, str]:
    if call["id"] not in call.cluster.jobs:
        raise BadParameters({"id": f"No such job '{call['id']}'"})
    return call.cluster.jobs[call["id"]]


def save(call: Call, job: dict[str, str]) -> None:
    backups.check_selection(job)
    if "schedule" not in job:
        raise BadParameters({"schedule": "neither 'starttime' nor 'schedule' were set"})
    call.need(f"/storage/{job.get('storage', 'local')}", "Datastore.Allocate")
    if pool := call.get("pool"):
        call.cluster.check_pool(pool)
        call.need(f"/pool/{pool}", "VM.Backup")
    if "vmid" in job:
        job["vmid"] = ",".join(properties.split_list(job["vmid"]))
    call.cluster.jobs[job["id"]] = job


@route("GET", "/cluster/backup", needs="/ Sys.Audit")
def index(call: Call) -> list[dict[str, Any]]:
    return [describe(job) for job in call.cluster.jobs.values()]


@route("GET", "/cluster/backup/{id}", needs="/ Sys.Audit")
def show(call: Call) -> dict[str, Any]:
    return describe(find(call))


@route("POST", "/cluster/backup", f"id {OPTIONS}", "/ Sys.Modify", CHECKS)
def create(call: Call) -> None:
    job = {"id": f"backup-{uuid.uuid4()}"[:20], "enabled": "1"} | call.parameters
    if job["id"] in call.cluster.jobs:
        raise Refusal(f"Job '{job['id']}' already exists")
    save(call, job)


@route("PUT", "/cluster/backup/{id}", f"delete {OPTIONS}", "/ Sys.Modify", CHECKS)
def update(call: Call) -> None:
    changes = dict(call.parameters)
    dropped = set(properties.split_list(changes.pop("delete", None)))
    if unknown := dropped - {*backups.OPTIONS.split(), "node", "comment", "repeat-missed"}:
        raise BadParameters({"delete": f"unknown option '{min(unknown)}'"})
    job = {key: value for key, value in find(call).items() if key not in dropped} | changes
    # One way of choosing guests replaces the others.
    if "vmid" in changes:
        replaced = {"all", "exclude", "pool"}
    elif call.flag("all"):
        replaced = {"vmid", "pool"}
    else:
        replaced = {"vmid", "all", "exclude"} if "pool" in job else set()
    save(call, {key: value for key, value in job.items() if key not in replaced})


@route("DELETE", "/cluster/backup/{id}", needs="/ Sys.Modify")
def delete(call: Call) -> None:
    del call.cluster.jobs[find(call)["id"]]
