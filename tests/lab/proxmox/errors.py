"""The server's refusals. The same one may end a request or a task."""


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 500, errors: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.errors = errors

    def __str__(self) -> str:
        """As a task reports it."""
        if not self.errors:
            return self.message
        details = " ".join(f"{key}: {text}" for key, text in self.errors.items())
        return f"{self.status} {self.message} {details}"


class BadParameters(Refusal):
    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__("Parameter verification failed.", 400, errors)


class Forbidden(Refusal):
    def __init__(self, detail: str = "") -> None:
        super().__init__("Permission check failed" + (f" ({detail})" if detail else ""), 403)


class NotModelled(Refusal):
    """The real server could do this. Tests fail on it, so that it is not taken for a refusal."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the lab's stand-in does not model {what}", 501)
