"""Request bodies, read with the server's quirks."""

import json
import re
from typing import Any
from urllib.parse import unquote_plus

from ..errors import Refusal

Parameters = dict[str, Any]


def urlencoded(text: str) -> Parameters:
    """A bare `;` separates as `&` does, and a bare `=` ends a value."""
    found: Parameters = {}
    for pair in filter(None, re.split("[&;]", text)):
        key, value = map(unquote_plus, [*pair.split("="), ""][:2])
        if key in found:
            found[key] = [*(found[key] if isinstance(found[key], list) else [found[key]]), value]
        else:
            found[key] = value
    return found


def from_json(body: bytes) -> Parameters:
    """Perl tells no number from a string, so neither does the rest of the stand-in."""

    def text(value: Any) -> Any:
        if isinstance(value, list):
            return [text(item) for item in value]
        return str(int(value)) if isinstance(value, bool) else str(value)

    try:
        document = json.loads(body)
    except ValueError as error:
        raise Refusal(f"malformed JSON string: {error}") from error
    if not isinstance(document, dict):
        raise Refusal("Not a HASH reference")
    return {key: text(value) for key, value in document.items() if value is not None}


def multipart(content_type: str, body: bytes) -> tuple[Parameters, bytes]:
    """Looks for each field in turn, and loses whatever it passes on the way."""
    if not (boundary := re.search(r'boundary="?([^";]+)', content_type)):
        raise Refusal("upload without a boundary", 501)
    delimiter = re.escape(boundary[1].encode())
    pieces = re.split(rb"(?:^|\r?\n)--" + delimiter + rb"(?:\r?\n|--)", body)[1:-1]
    parts = [[*re.split(rb"\r?\n\r?\n", piece, maxsplit=1), b""][:2] for piece in pieces]
    found: Parameters = {}
    for name in ("content", "checksum-algorithm", "checksum"):
        header = f'Content-Disposition: form-data; name="{name}"'.encode()
        index = next((i for i, (head, _) in enumerate(parts[:-1]) if header in head), None)
        if index is not None:
            found[name], parts = parts[index][1].decode().strip(), parts[index + 1 :]
    pattern = rb'Content-Disposition: form-data; name="(.*?)"; filename="([^"]+)"'
    if not parts or not (file := re.match(pattern, parts[0][0])):
        raise Refusal("upload failed")
    if file[1] != b"filename":
        field = file[1].decode()
        raise Refusal(f"wrong field name '{field}' for file upload, expected 'filename'")
    # The file runs to the last boundary, so fields that follow it become part of it.
    data = b"\r\n".join([parts[0][1], *(b"\r\n\r\n".join(part) for part in parts[1:])])
    return found | {"filename": file[2].decode()}, data
