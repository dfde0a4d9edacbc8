"""A VM's guest agent."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import Forbidden, Refusal
from ..front.routes import VM, Call, route
from ..guest_os.modelled import AgentSilent, System

AGENT = VM + "/agent"
PING_SECONDS = 3


@contextmanager
def agent(call: Call, right: str) -> Iterator[System]:
    cluster, path = call.cluster, f"/vms/{call.vmid}"
    rights = dict.fromkeys([f"VM.GuestAgent.{right}", "VM.GuestAgent.Unrestricted"])
    privilege = "|".join(rights) if cluster.profile.is_9 else "VM.Monitor"
    if cluster.faults.fires("agent-forbidden", vmid=call.vmid):
        raise Forbidden(f"{path}, {privilege}")
    call.need(path, privilege)
    guest = call.guest()
    if not guest.has_agent_port:
        raise Refusal("No QEMU guest agent configured")
    if not guest.is_running:
        raise Refusal(f"VM {guest.vmid} is not running")
    try:
        if cluster.faults.fires("agent-never-starts", vmid=call.vmid):
            raise AgentSilent
        yield guest.system
    except AgentSilent as silence:
        cluster.clock.sleep(PING_SECONDS)
        raise Refusal("QEMU guest agent is not running") from silence


def ask(call: Call, right: str, command: str, arguments: dict[str, Any]) -> Any:
    with agent(call, right) as system:
        answer = system.ask_agent(command, arguments)
        if call.cluster.faults.fires("agent-timeout", vmid=call.vmid):
            raise Refusal(f"VM {call.vmid} qmp command 'guest-{command}' failed - got timeout")
        return answer


def add_query(method: str, command: str) -> None:
    route(method, f"{AGENT}/{command}")(lambda call: {"result": ask(call, "Audit", command, {})})


add_query("POST", "ping")
for query in ("info", "get-host-name", "get-osinfo", "network-get-interfaces"):
    add_query("GET", query)


@route("POST", AGENT + "/exec", "command! input-data")
def execute(call: Call) -> dict[str, int]:
    program, *words = call["command"] if isinstance(call["command"], list) else [call["command"]]
    arguments = {"path": program, "arg": words, "capture-output": True}
    if text := call.get("input-data"):
        arguments["input-data"] = base64.b64encode(text.encode()).decode()
    return ask(call, "Unrestricted", "exec", arguments)


@route("GET", AGENT + "/exec-status", "pid!")
def execution_status(call: Call) -> dict[str, Any]:
    status = ask(call, "Unrestricted", "exec-status", {"pid": int(call["pid"])})
    return {
        key: base64.b64decode(value).decode("latin-1") if key.endswith("-data") else int(value)
        for key, value in status.items()
    }


@route("GET", AGENT + "/file-read", "file!")
def read_file(call: Call) -> dict[str, Any]:
    with agent(call, "FileRead") as system:
        content = system.read_file(call["file"])
    return {"content": content.decode("latin-1"), "bytes-read": len(content)}


@route("POST", AGENT + "/file-write", "file! content! encode")
def write_file(call: Call) -> None:
    content = call["content"].encode()
    with agent(call, "FileWrite") as system:
        system.write_file(
            call["file"], content if call.flag("encode", True) else base64.b64decode(content)
        )
