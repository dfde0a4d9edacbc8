"""Reads the top directory of an ISO, under the names that Linux would show."""

import struct
from collections.abc import Iterator

SECTOR = 2048
PRIMARY, SUPPLEMENTARY, TERMINATOR = 1, 2, 255
JOLIET_ESCAPES = (b"%/@", b"%/C", b"%/E")
IS_DIRECTORY = 2


def read(image: bytes) -> tuple[str, dict[str, bytes]]:
    """Its label and its files. Raises ValueError if it is no ISO."""
    descriptors: dict[int, bytes] = {}
    for start in range(16 * SECTOR, len(image), SECTOR):
        descriptor = image[start : start + SECTOR]
        if descriptor[1:6] != b"CD001" or descriptor[0] == TERMINATOR:
            break
        descriptors.setdefault(descriptor[0], descriptor)
    if PRIMARY not in descriptors:
        raise ValueError("no primary volume descriptor")
    label = descriptors[PRIMARY][40:72].decode("ascii").rstrip(" \0")
    try:
        return label, top_directory(image, descriptors)
    except (IndexError, struct.error) as error:
        raise ValueError("a damaged directory") from error


def top_directory(image: bytes, descriptors: dict[int, bytes]) -> dict[str, bytes]:
    files = list(records(image, descriptors[PRIMARY]))
    if any(map(rock_ridge_name, files)):
        return {rock_ridge_name(each): extent(image, each) for each in files}
    joliet = descriptors.get(SUPPLEMENTARY, b"")
    if joliet[88:91] in JOLIET_ESCAPES:
        return {name(each, "utf-16-be"): extent(image, each) for each in records(image, joliet)}
    return {name(each, "ascii").lower(): extent(image, each) for each in files}


def extent(image: bytes, record: bytes) -> bytes:
    sector, size = struct.unpack_from("<I4xI", record, 2)
    if size and sector * SECTOR + size > len(image):
        raise ValueError("a file lies beyond the end")
    return image[sector * SECTOR : sector * SECTOR + size]


def records(image: bytes, descriptor: bytes) -> Iterator[bytes]:
    directory, offset = extent(image, descriptor[156:190]), 0
    while offset < len(directory):
        if length := directory[offset]:
            if not directory[offset + 25] & IS_DIRECTORY:
                yield directory[offset : offset + length]
            offset += length
        else:
            offset += SECTOR - offset % SECTOR


def name(record: bytes, encoding: str) -> str:
    return record[33 : 33 + record[32]].decode(encoding).removesuffix(";1").removesuffix(".")


def rock_ridge_name(record: bytes) -> str:
    offset = 33 + (record[32] | 1)
    while offset + 4 <= len(record) and (length := record[offset + 2]):
        if record[offset : offset + 2] == b"NM":
            return record[offset + 5 : offset + length].decode()
        offset += length
    return ""
