"""The ways in which Multipass fails, each with its exit code."""


class Failure(Exception):
    code = 1

    def render(self, command: str) -> str:
        return str(self)


class UsageError(Failure):
    """The client rejected the command line or its input."""


class DaemonError(Failure):
    code = 2

    def render(self, command: str) -> str:
        return f"{command} failed: {self}"


class ClientTimeout(Failure):
    code = 5


def several(*problems: str) -> DaemonError:
    return DaemonError("\n".join(["The following errors occurred:", *problems]))


def invalid_arguments(problem: str) -> DaemonError:
    return DaemonError(f"Invalid arguments supplied\n{problem}")
