"""Checks on single values. Each raises ValueError with the server's words."""

import ipaddress
import re
from collections.abc import Callable

from ..model import properties

Check = Callable[[str], object]

MISSING = "property is missing and it is not optional"
UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"
BOOLEAN_WORDS = {"on": "1", "yes": "1", "true": "1", "off": "0", "no": "0", "false": "0"}
LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"


def text(_: str) -> None:
    pass


def boolean(value: str) -> None:
    if value not in ("0", "1"):
        raise ValueError(f"type check ('boolean') failed - got '{value}'")


def switch(value: str) -> None:
    """A boolean within a property string, where words will do."""
    boolean(BOOLEAN_WORDS.get(value.lower(), value))


def number(least: float | None = None, most: float | None = None, whole: bool = True) -> Check:
    def check(value: str) -> None:
        if not re.fullmatch(r"[+-]?\d+" if whole else r"[+-]?\d+(\.\d+)?", value):
            kind = "integer" if whole else "number"
            raise ValueError(f"type check ('{kind}') failed - got '{value}'")
        if least is not None and float(value) < float(least):
            raise ValueError(f"value must have a minimum value of {least}")
        if most is not None and float(value) > float(most):
            raise ValueError(f"value must have a maximum value of {most}")

    return check


def one_of(*choices: str) -> Check:
    def check(value: str) -> None:
        if value not in choices:
            listed = ", ".join(choices)
            raise ValueError(f"value '{value}' does not have a value in the enumeration '{listed}'")

    return check


def length(least: int, most: int) -> Check:
    def check(value: str) -> None:
        if len(value) > most:
            raise ValueError(f"value may only be {most} characters long")
        if len(value) < least:
            raise ValueError(f"value must be at least {least} characters long")

    return check


def matching(pattern: str, complaint: str | None = None) -> Check:
    def check(value: str) -> None:
        if not re.fullmatch(pattern, value, re.ASCII):
            if complaint:
                raise ValueError(f"invalid format - {complaint.format(value)}\n")
            raise ValueError("value does not match the regex pattern")

    return check


def list_of(check: Check) -> Check:
    return lambda value: [check(item) for item in properties.split_list(value)]


def address(version: int, with_prefix: bool, *words: str) -> Check:
    def check(value: str) -> None:
        try:
            fits = ("/" in value) == with_prefix and ipaddress.ip_interface(
                value
            ).version == version
        except ValueError:
            fits = False
        if not fits and value not in words:
            kind = "network configuration" if with_prefix else "address"
            raise ValueError(
                f"invalid format - value does not look like a valid ipv{version} {kind}"
            )

    return check


def parsed(value: str, default_key: str | None) -> dict[str, str]:
    try:
        return properties.parse(value, default_key)
    except ValueError as error:
        raise ValueError(f"invalid format - {error}\n") from error


def refuse_fields(errors: dict[str, str]) -> None:
    if errors:
        details = "".join(f"{key}: {error.strip()}\n" for key, error in errors.items())
        raise ValueError(f"invalid format - format error\n{details}")


def fields(checks: dict[str, Check], default_key: str | None = None, required: str = "") -> Check:
    def check(value: str) -> None:
        given = parsed(value, default_key)
        errors = {key: MISSING for key in required.split() if key not in given}
        for key, item in given.items():
            try:
                if key not in checks:
                    raise ValueError(UNKNOWN)
                checks[key](item)
            except ValueError as error:
                errors[key] = str(error)
        refuse_fields(errors)

    return check


dns_name = matching(rf"(?:{LABEL}\.)*{LABEL}", "value does not look like a valid DNS name")
mac = matching(
    r"(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}",
    "value does not look like a valid unicast MAC address",
)
config_id = matching(r"(?i)[a-z][a-z0-9_-]+", "invalid configuration ID '{}'")
tags = list_of(matching(r"(?i)[a-z0-9_][a-z0-9_+.-]*", "invalid characters in tag"))
urlencoded = matching(r"[-%a-zA-Z0-9_.!~*'()]*", "invalid urlencoded string: {}")
vmid = number(100, 999999999)
