"""`multipass`: logs the call, runs the command, and turns its failure into an exit code."""

import sys
from importlib import import_module

from . import instance, options, store
from .connection import connect
from .errors import Failure, UsageError

# Each module is imported only when it is needed, which keeps the queries quick.
COMMANDS = {
    "delete": ("removal", "delete"),
    "exec": ("guest", "execute"),
    "get": ("settings", "get"),
    "info": ("queries", "info"),
    "launch": ("launch", "launch"),
    "list": ("queries", "list_instances"),
    "networks": ("queries", "networks"),
    "purge": ("removal", "purge"),
    "recover": ("removal", "recover"),
    "restart": ("power", "restart"),
    "restore": ("snapshots", "restore"),
    "set": ("settings", "put"),
    "snapshot": ("snapshots", "snapshot"),
    "start": ("power", "start"),
    "stop": ("power", "stop"),
    "suspend": ("power", "suspend"),
    "transfer": ("guest", "transfer"),
    "version": ("queries", "version"),
}
ALIASES = {"ls": "list", "--version": "version"}
CONNECT_FOR_THEMSELVES = ("launch", "version")


def read_stdin(command: str, arguments: list[str]) -> bytes | None:
    """Only where the command would read it all; that of `exec` goes straight to the guest."""
    for_launch = command == "launch" and {"-", "--cloud-init=-"} & set(arguments)
    for_transfer = command == "transfer" and "-" in arguments[:-1]
    return sys.stdin.buffer.read() if for_launch or for_transfer else None


def run(command: str, arguments: list[str], stdin: bytes | None) -> None:
    if command not in COMMANDS:
        raise UsageError(f"Error: Unknown command '{command}'. Commands: {', '.join(COMMANDS)}")
    parsed = options.parse(command, arguments)
    parsed.stdin = stdin
    if command not in CONNECT_FOR_THEMSELVES:
        connect(command)
    starts_primary = command == "start" and not parsed.all and parsed.names in ([], ["primary"])
    if starts_primary and "primary" not in instance.recorded():
        run("launch", ["--name", "primary"], None)
    module, function = COMMANDS[command]
    getattr(import_module(f".{module}", __package__), function)(parsed)


def main(argv: list[str]) -> int:
    command, *arguments = argv or [""]
    command = ALIASES.get(command, command)
    stdin = read_stdin(command, arguments)
    store.log_call(argv, stdin)
    try:
        run(command, arguments, stdin)
    except Failure as failure:
        print(failure.render(command), file=sys.stderr)
        return failure.code
    except KeyboardInterrupt:
        return 130
    return 0
