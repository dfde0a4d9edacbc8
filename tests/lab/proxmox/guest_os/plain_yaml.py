"""Enough YAML for a modelled guest to read cloud-init data. Scalars stay text, except in JSON."""

import json
import re
from contextlib import suppress
from typing import Any

QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
ENTRY = re.compile(rf"""({QUOTED}|[^\s"'\[{{].*?):(?:\s+(.*))?$""")
FLOW_TOKEN = re.compile(rf"""{QUOTED}|[\[\]{{}},:]|[^\s\[\]{{}},](?:[^\[\]{{}},:]|:(?!\s))*""")


def load(text: str) -> Any:
    lines = [line.rstrip() for line in text.splitlines()]
    lines = [line for line in lines if line.strip() and line != "---" and line.lstrip()[0] != "#"]
    with suppress(ValueError):
        return json.loads("\n".join(lines))
    return block(lines)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_item(line: str) -> bool:
    return bool(re.match(r"\s*-(\s|$)", line))


def block(lines: list[str]) -> Any:
    if not lines:
        return None
    if is_item(lines[0]):
        unmarked = ([first.replace("-", " ", 1), *rest] for first, *rest in groups(lines))
        return [block([line for line in item if line.strip()]) for item in unmarked]
    if not ENTRY.match(lines[0].strip()):
        return inline(lines[0].strip(), lines[1:])
    mapping = {}
    for first, *rest in groups(lines):
        if not (entry := ENTRY.match(first.strip())):
            raise ValueError(f"not a key: {first}")
        has_value = entry[2] and not entry[2].startswith("#")
        mapping[scalar(entry[1])] = inline(entry[2], rest) if has_value else block(rest)
    return mapping


def groups(lines: list[str]) -> list[list[str]]:
    """Each item or entry with its lines. A list may be level with its key."""
    found: list[list[str]] = []
    for line in lines:
        if indent(line) <= indent(lines[0]) and is_item(line) == is_item(lines[0]):
            found.append([])
        found[-1].append(line)
    return found


def inline(first: str, rest: list[str]) -> Any:
    if first[0] in "|>":
        return "".join(line[indent(rest[0]) :] + "\n" for line in rest)
    text = " ".join([first, *map(str.strip, rest)])
    return flow(FLOW_TOKEN.findall(text)[::-1]) if first[0] in "[{" else scalar(text)


def flow(tokens: list[str]) -> Any:
    """Takes one value off the end of the reversed tokens."""
    token = tokens.pop()
    if token not in ("[", "{"):
        return scalar(token.strip())
    values = []
    while tokens and tokens[-1] not in ("]", "}"):
        if tokens[-1] in (",", ":"):
            tokens.pop()
        else:
            values.append(flow(tokens))
    if not tokens:
        raise ValueError(f"an unclosed {token}")
    tokens.pop()
    return values if token == "[" else dict(zip(values[::2], values[1::2], strict=True))


def scalar(text: str) -> str:
    if not (quoted := re.match(QUOTED, text)):
        return text.partition(" #")[0].strip()
    return json.loads(quoted[0]) if text[0] == '"' else quoted[0][1:-1].replace("''", "'")
