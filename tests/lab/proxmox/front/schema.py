"""Checks requests against Proxmox's published schema, which is not part of this repository."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from . import formats
from .forms import Parameters

FOLDER = Path(__file__).resolve().parents[5] / "shared/data/proxmox"
Rule = dict[str, Any]


@cache
def load(file: str) -> dict[str, dict[str, Rule]]:
    """Empty where there is no copy."""
    return json.loads((FOLDER / file).read_text()) if (FOLDER / file).exists() else {}


def has_operation(file: str, method: str, path: str) -> bool:
    patterns = (
        re.sub(r"\{.*?\}", "[^/]+", key) for key, ops in load(file).items() if method in ops
    )
    return any(re.fullmatch(pattern, path) for pattern in patterns)


def errors_in(file: str, method: str, template: str, given: Parameters) -> dict[str, str] | None:
    """None if the schema does not cover this call."""
    if not (operation := load(file).get(template, {}).get(method)):
        return None
    return check_object(operation.get("parameters", {}).get("properties", {}), given)


def check_object(rules: dict[str, Rule], given: Parameters) -> dict[str, str]:
    required = (k for k, rule in rules.items() if not rule.get("optional") and "alias" not in rule)
    errors = {key: formats.MISSING for key in required if key not in given and "[n]" not in key}
    for key, value in given.items():
        rule = rules.get(key) or rules.get(re.sub(r"\d+$", "[n]", key))
        try:
            if rule is None:
                raise ValueError(formats.UNKNOWN)
            if isinstance(other := rule.get("requires"), str) and other not in given:
                errors[other] = f"missing property - '{key}' requires this property"
            check_value(rule, value)
        except ValueError as error:
            errors[key] = str(error)
    return errors


def check_value(rule: Rule, value: Any) -> None:
    kind = rule.get("type", "string")
    if kind == "array":
        for item in value if isinstance(value, list) else [value]:
            check_value(rule.get("items", {}), item)
        return
    if isinstance(value, list):
        raise ValueError(f"type check ('{kind}') failed - got ARRAY")
    if kind == "boolean":
        formats.boolean(value)
    elif kind in ("integer", "number"):
        formats.number(rule.get("minimum"), rule.get("maximum"), whole=kind == "integer")(value)
    if "enum" in rule:
        formats.one_of(*rule["enum"])(value)
    formats.length(int(rule.get("minLength", 0)), int(rule.get("maxLength", len(value))))(value)
    if "pattern" in rule:
        formats.matching(rule["pattern"].replace("(?^:", "(?:").replace("(?^i:", "(?i:"))(value)
    if isinstance(rule.get("format"), dict):
        check_property_string(rule["format"], value)


def check_property_string(rules: dict[str, Rule], text: str) -> None:
    default_key = next((key for key, rule in rules.items() if rule.get("default_key")), None)
    fields = {}
    for key, value in formats.parsed(text, default_key).items():
        rule = rules.get(key, {})
        if "keyAlias" in rule:
            fields[rule["keyAlias"]] = key
        if rule.get("type") == "boolean":
            value = formats.BOOLEAN_WORDS.get(value.lower(), value)
        fields[rule.get("alias", key)] = value
    # A key with a default may be left out, though the schema does not call it optional.
    lenient = {
        k: rule | {"optional": 1} if "default" in rule else rule for k, rule in rules.items()
    }
    formats.refuse_fields(check_object(lenient, fields))
