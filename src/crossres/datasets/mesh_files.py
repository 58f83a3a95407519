"""Meshes in OFF, OBJ and PLY files, and the labels of their vertices.

Labels go by position, so every vertex stays, in the file's order. Mesh libraries tend to split or drop some.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from crossres.datasets.csv_columns import read_lines
from crossres.datasets.ply import parse_ply
from crossres.store import atomic


def read_mesh(path: Path) -> tuple[Tensor, Tensor]:
    """Positions ``(n, 3)`` in float64, and triangles ``(3, F)`` as in PyG. Polygons become fans of triangles."""
    path = Path(path)
    if path.suffix.lower() not in READERS:
        raise ValueError(f"{path} is no mesh file: its name must end in one of {', '.join(READERS)}")
    try:
        pos, face = READERS[path.suffix.lower()](path)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from error
    if len(faulty := np.flatnonzero(~np.isfinite(pos).all(axis=1))):
        raise ValueError(f"{path}: the position of vertex {faulty[0] + 1}, counting from 1, is NaN or infinite")
    if face.min() < 0 or face.max() >= len(pos):
        raise ValueError(f"{path}: a face names a vertex that is not among the file's {len(pos)}")
    return torch.from_numpy(pos).double(), torch.from_numpy(face.T.copy()).long()


def read_vertex_labels(path: Path, count: int) -> np.ndarray:
    """One label a line, for ``count`` vertices: integers if all are whole, else floats if all are numbers, else text.

    Empty lines and comments that start with ``# `` are skipped.
    """
    lines = (line.strip() for line in read_lines(Path(path)))
    labels = [line for line in lines if line and not line.startswith("# ")]
    if len(labels) != count:
        raise ValueError(f"{path} has {len(labels)} labels for {count} vertices; it needs one a line, and no header")
    distinct = set(labels)
    if all(re.fullmatch(r"[+-]?\d{1,18}", label) for label in distinct):
        return np.array(labels, dtype=np.int64)
    if not (numbers := {label for label in distinct if _is_numeric(label)}):
        return np.array(labels)
    if faulty := distinct - numbers or {label for label in distinct if not np.isfinite(_number(label))}:
        found = f"the label {min(faulty)[:40]!r} of vertex {labels.index(min(faulty)) + 1}"
        raise ValueError(f"{path}: among numbers, {found} is not one finite number like 1234.5")
    values = np.array(labels, dtype=np.float64)
    return values.astype(np.int64) if (values % 1 == 0).all() and np.abs(values).max() < 2**53 else values


def write_coloured_ply(path: Path, pos: ArrayLike, face: ArrayLike, colours: ArrayLike) -> None:
    """Write a mesh, as ``read_mesh`` gives it, in binary. ``colours``: RGB rows of integers to 255 or floats to 1."""
    pos, face, colours = np.asarray(pos), np.asarray(face), np.asarray(colours)
    if pos.shape[1:] != (3,) or colours.shape != pos.shape or face.ndim != 2 or len(face) != 3:
        shapes = f"{pos.shape}, {face.shape} and {colours.shape}"
        raise ValueError(f"pos, face and colours need the shapes (n, 3), (3, F) and (n, 3), got {shapes}")
    if colours.dtype.kind == "f":
        colours = np.rint(255 * colours)
    if not ((colours >= 0) & (colours <= 255)).all():
        raise ValueError("colours must be integers from 0 to 255, or floats from 0 to 1")
    vertices = np.empty(len(pos), [("pos", "<f8", 3), ("colour", "u1", 3)])
    faces = np.empty(face.shape[1], [("count", "u1"), ("corners", "<i4", 3)])
    vertices["pos"], vertices["colour"], faces["count"], faces["corners"] = pos, colours, 3, face.T
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property double {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    with atomic(Path(path)) as partial:
        partial.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())


def _read_off(path: Path) -> tuple[np.ndarray, np.ndarray]:
    text = _text(path)
    if not (header := re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+).*", text, re.IGNORECASE)):
        raise ValueError("it must start with OFF, and then the numbers of vertices and faces")
    vertices, faces = map(int, header.groups())
    lines = [line for line in text[header.end() :].split("\n") if line.strip()]
    if len(lines) != vertices + faces:
        raise ValueError(f"its header announces {vertices} vertices and {faces} faces, but {len(lines)} lines follow")
    sizes, corners = [], []
    for line in lines[vertices:]:
        size, *rest = line.split()
        if len(rest) < int(size):
            raise ValueError(f"the face {line.strip()[:40]!r} lacks a corner")
        sizes.append(int(size))
        corners += rest[: sizes[-1]]  # a colour may follow
    return _positions(lines[:vertices]), _triangles(sizes, np.array(corners, dtype=np.int64))


def _read_obj(path: Path) -> tuple[np.ndarray, np.ndarray]:
    vertices, sizes, seen, corners = [], [], [], []
    for kind, rest in re.findall(r"^[ \t]*([vf])[ \t](.*)", re.sub(r"\\\n|/\S*", " ", _text(path)), re.MULTILINE):
        if kind == "v":
            vertices.append(rest)
        else:
            polygon = rest.split()
            sizes.append(len(polygon))
            seen.append(len(vertices))
            corners += polygon
    index = np.array(corners, dtype=np.int64)  # from 1, or backwards from the latest vertex
    return _positions(vertices), _triangles(sizes, np.where(index < 0, index + np.repeat(seen, sizes), index - 1))


def _read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    pos, sizes, corners = parse_ply(path.read_bytes())
    return pos, _triangles(sizes, corners)


READERS = {".off": _read_off, ".obj": _read_obj, ".ply": _read_ply}


def _text(path: Path) -> str:
    """The file without comments. Only they and names may hold more than ASCII, so their encoding does not matter."""
    return re.sub("#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))


def _positions(lines: list[str]) -> np.ndarray:
    if not lines:
        raise ValueError("it has no vertices")
    try:
        return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2).reshape(len(lines), 3)
    except ValueError as error:
        raise ValueError(f"each vertex needs three numbers like 1234.5 ({error})") from error


def _triangles(sizes: Sequence[int], corners: np.ndarray) -> np.ndarray:
    """A fan of triangles for each polygon, whose corners are listed one polygon after another."""
    if not sizes:
        raise ValueError("it has no faces")
    if min(sizes) < 3:
        raise ValueError("a face has fewer than three corners")
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    last = np.flatnonzero(np.arange(len(corners)) - first >= 2)
    return np.stack([corners[first[last]], corners[last - 1], corners[last]], axis=1)


def _is_numeric(label: str) -> bool:
    """Whether it is meant as a number, or as several."""
    return re.fullmatch(r"[-+.,;\s]*\d[-+.,;\s\deE]*", label) is not None


def _number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan
