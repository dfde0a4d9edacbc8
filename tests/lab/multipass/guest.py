"""`exec` and `transfer`."""

import io
import os
import posixpath
import subprocess
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from . import instance, power, snap, ssh
from .errors import DaemonError, UsageError
from .instance import Instance


def execute(options: Namespace) -> None:
    words = [*options.words, *options.after_dashes]
    if not words:
        raise UsageError("Wrong number of arguments")
    (target,) = instance.select([options.name])
    if target.state not in instance.REACHABLE:
        with redirect_stdout(io.StringIO()):
            power.start_one(target)
        (target,) = instance.select([options.name])  # It may have a new address.
    if options.working_directory:
        words = ["env", f"--chdir={options.working_directory}", *words]
    terminal = ["-t"] if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() else []
    os.execvp("ssh", ssh.command(target, words, *terminal))


def transfer(options: Namespace) -> None:
    *sources, destination = options.paths
    if not sources:
        raise UsageError("Not enough arguments given")
    uploading = ":" in destination
    if any((":" in source) == uploading for source in sources):
        raise UsageError("An instance name is needed for either source or destination, not both")
    for path in sources if uploading else [destination]:
        if path != "-" and not snap.can_reach(path):
            raise DaemonError(f"[sftp] cannot access {path}: Permission denied")
    for source in sources:
        name, _, remote = (destination if uploading else source).partition(":")
        (target,) = instance.select([name])
        power.check_running([target])
        if uploading:
            upload(source, target, remote or ".", options)
        else:
            download(target, remote, destination, options)


def upload(source: str, target: Instance, path: str, options: Namespace) -> None:
    if options.parents:
        run(ssh.command(target, ["mkdir", "-p", "--", posixpath.dirname(path) or "."], "-n"))
    if source == "-":
        run(ssh.command(target, ["dd", "status=none", f"of={path}"]), options.stdin)
    else:
        copy(source, f"{target.address}:{path}", options)


def download(target: Instance, path: str, destination: str, options: Namespace) -> None:
    if destination == "-":
        run(ssh.command(target, ["cat", "--", path], "-n"))
        return
    if options.parents:
        os.makedirs(os.path.dirname(destination) or ".", exist_ok=True)
    copy(f"{target.address}:{path}", destination, options)


def copy(source: str, destination: str, options: Namespace) -> None:
    run(["scp", *ssh.OPTIONS, "-qr" if options.recursive else "-q", "--", source, destination])


def run(command: list[str], stdin: bytes | None = None) -> None:
    result = subprocess.run(command, input=stdin, stderr=subprocess.PIPE)
    if result.returncode != 0:
        raise DaemonError(f"[sftp] {result.stderr.decode(errors='replace').strip()}")
