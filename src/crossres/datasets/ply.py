"""The vertices and polygons of a PLY file, in text or binary."""

import re
import struct
from typing import NamedTuple

import numpy as np

BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = dict(zip(["char", "uchar", "short", "ushort", "int", "uint", "float", "double"], "bBhHiIfd", strict=True))
TYPES |= {np.dtype(code).name: code for code in "bBhHiIqQfd"}
CORNERS = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    """A name, and the ``struct`` codes of its values and, if it is a list, of its length."""

    name: str
    value: str
    length: str | None = None


def parse_ply(content: bytes) -> tuple[np.ndarray, list[int], np.ndarray]:
    """Positions, the number of corners of each face, and the faces' corners one after another."""
    found = re.match(rb"(?s)ply\s.*?^format (\w+)(.*?)^end_header[ \t]*\r?\n", content, re.MULTILINE)
    if not found or (form := found[1].decode()) not in BYTE_ORDERS:
        raise ValueError("it has no valid PLY header")
    body, order, types = content[found.end() :], BYTE_ORDERS[form], TYPES
    if form == "ascii":  # read as a binary file in which every number is a double
        body, types = np.array(body.split(), dtype=np.float64).tobytes(), dict.fromkeys(TYPES, "d")

    pos, offset = None, 0
    sizes: list[int] = []
    corners: list[int] = []
    for element, count, properties in _elements(found[2].decode(errors="replace"), types):
        if any(entry.length for entry in properties):
            offset, *lists = _read_lists(body, offset, count, properties, order)
            if element == "face":
                sizes, corners = lists
        elif properties:
            row = np.dtype([(entry.name, order + entry.value) for entry in properties])
            if element == "vertex" and offset + count * row.itemsize <= len(body):
                table = np.frombuffer(body, row, count, offset)
                pos = np.stack([table[axis] for axis in "xyz"], axis=1).astype(np.float64)
            offset += count * row.itemsize
    if offset > len(body) or body[offset:].strip():
        raise ValueError("it is cut short, or longer than its header announces")
    if pos is None:
        raise ValueError("it has no vertices")
    return pos, sizes, np.array(corners, dtype=np.int64)


def _elements(header: str, types: dict[str, str]) -> list[tuple[str, int, list[Property]]]:
    elements: list[tuple[str, int, list[Property]]] = []
    for line in header.splitlines():
        match line.split():
            case ["element", name, count] if count.isdecimal():
                elements.append((name, int(count), []))
            case ["property", value, name] if elements and value in types:
                elements[-1][2].append(Property(name, types[value]))
            case ["property", "list", length, value, name] if elements and {length, value} <= types.keys():
                elements[-1][2].append(Property(name, types[value], types[length]))
            case ["element" | "property", *_]:
                raise ValueError(f"the line {line[:60]!r} of its PLY header is not valid")
    return elements


def _read_lists(
    body: bytes, offset: int, count: int, properties: list[Property], order: str
) -> tuple[int, list[int], list[int]]:
    """The offset after some rows of varying length, and the sizes and entries of their lists of corners."""
    sizes: list[int] = []
    corners: list[int] = []
    steps = [
        (name in CORNERS, value, struct.calcsize(order + value), struct.Struct(order + length) if length else None)
        for name, value, length in properties
    ]
    try:
        for _ in range(count):
            for wanted, value, width, length in steps:
                size = 1
                if length:
                    size = max(0, int(length.unpack_from(body, offset)[0]))
                    offset += length.size
                if wanted:
                    sizes.append(size)
                    corners += struct.unpack_from(f"{order}{size}{value}", body, offset)
                offset += size * width
    except struct.error as error:
        raise ValueError("it is cut short") from error
    return offset, sizes, corners
