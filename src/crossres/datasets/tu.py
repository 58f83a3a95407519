"""Graph classification sets in the text format of the TU collection (Morris et al. 2020)."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from crossres.datasets.download import data_dir, fetch

URL = "https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip"
GRAPH_COUNTS = {"MUTAG": 188, "PROTEINS": 1113, "DD": 1178, "PTC_MR": 344}
INDICATOR = "_graph_indicator.txt"

File = Path | zipfile.Path


def load_tu(name: str, features: bool = False) -> list[Data]:
    """A set of the collection, from the data folder (unpacked or zipped) or else downloaded into it."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"{name!r} is not the name of a TU data set; read a folder or zip file by its path")
    read = partial(_read_counted, expected=GRAPH_COUNTS.get(name), features=features)
    folder = data_dir() / name
    if folder.is_dir() and any(folder.rglob(f"*{INDICATOR}")):
        return read(folder)
    return fetch(f"{name}.zip", [URL.format(name=name)], read)


def read_tu(path: str | Path, features: bool = False) -> list[Data]:
    """The graphs in a folder or zip file that holds one TU set, at any depth.

    Graphs are simple and undirected: loops are dropped, and an edge counts once however often, and in
    whichever direction, it is listed. ``y`` is the class as the file numbers it. With ``features``, ``x`` holds
    the node labels, one-hot, if the set has any. Edge labels and all attributes are not read.
    """
    with _opened(Path(path).expanduser()) as root:
        found = [file for file in _walk(root) if file.name.endswith(INDICATOR)]
        if len(found) != 1:
            raise ValueError(f"{path} must hold exactly one file NAME{INDICATOR}, and holds {len(found)}")
        folder, name = cast(File, found[0].parent), found[0].name.removesuffix(INDICATOR)
        owner = _table(found[0], 1)[:, 0] - 1
        labels = _table(folder / f"{name}_graph_labels.txt", 1)[:, 0]
        edges = _table(folder / f"{name}_A.txt", 2).T - 1
        node_labels = folder / f"{name}_node_labels.txt"
        kinds = _table(node_labels, 1)[:, 0] if features and node_labels.is_file() else None

    if not np.array_equal(np.unique(owner), np.arange(len(labels))):
        raise ValueError(
            f"{name}{INDICATOR} must use each graph number from 1 to {len(labels)}, "
            f"one for each line of {name}_graph_labels.txt"
        )
    outside = ((edges < 0) | (edges >= len(owner))).any(axis=0)
    _refuse(name, edges, outside, f"names a node outside 1 to {len(owner)}")
    _refuse(name, edges, owner[edges[0]] != owner[edges[1]], "joins two graphs")
    graphs = _graphs(owner, edges, labels)
    if kinds is not None:
        if len(kinds) != len(owner):
            raise ValueError(f"{node_labels.name} needs a line for each of {len(owner)} nodes, but has {len(kinds)}")
        one_hot = torch.from_numpy(kinds[owner.argsort(kind="stable"), None] == np.unique(kinds)).float()
        for graph, x in zip(graphs, one_hot.split(np.bincount(owner).tolist()), strict=True):
            graph.x = x
    return graphs


def _read_counted(path: Path, expected: int | None, features: bool) -> list[Data]:
    graphs = read_tu(path, features)
    if expected not in (None, len(graphs)):
        raise ValueError(f"{path.name} holds {len(graphs)} graphs, and the published set {expected}")
    return graphs


@contextmanager
def _opened(path: Path) -> Iterator[File]:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if path.is_dir():
        yield path
        return
    try:
        with zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path.name} is neither a folder nor a sound zip file: {error}") from None


def _walk(folder: File) -> Iterator[File]:
    for entry in folder.iterdir():
        if not entry.name.startswith("."):  # macOS adds a hidden twin of each file to an archive
            yield from _walk(entry) if entry.is_dir() else [entry]


def _table(file: File, columns: int) -> np.ndarray:
    """Whole numbers, separated by commas or blanks."""
    if not file.is_file():
        raise ValueError(f"{file.name} is missing")
    try:
        text = file.read_text(encoding="utf-8-sig").replace(",", " ")
        table = np.loadtxt(text.splitlines(), ndmin=2) if text.strip() else None
    except ValueError as error:
        raise ValueError(f"{file.name} is not a UTF-8 table of numbers: {error}") from None
    if table is None:
        raise ValueError(f"{file.name} is empty")
    if table.shape[1] != columns or not np.all(np.isfinite(table) & (table == table.round())):
        raise ValueError(f"{file.name} must have {columns} whole number(s) on each line")
    return table.astype(np.int64)


def _refuse(name: str, edges: np.ndarray, wrong: np.ndarray, fault: str) -> None:
    if wrong.any():
        source, target = edges[:, wrong.argmax()] + 1
        raise ValueError(f"{name}_A.txt: the edge {source}, {target} {fault}")


def _graphs(owner: np.ndarray, edges: np.ndarray, labels: np.ndarray) -> list[Data]:
    position = np.argsort(np.argsort(owner, kind="stable"))  # a graph's nodes need not be listed together
    source, target = position[edges[:, edges[0] != edges[1]]]
    adjacency = sp.csr_array((np.ones(len(source)), (source, target)), shape=(len(owner),) * 2)
    adjacency = adjacency + adjacency.T
    edge_index = torch.from_numpy(np.array(adjacency.nonzero(), dtype=np.int64))
    starts = np.cumsum([0, *np.bincount(owner)]).tolist()
    first = adjacency.indptr[starts].tolist()
    return [
        Data(
            edge_index=edge_index[:, first[i] : first[i + 1]] - starts[i],
            y=torch.tensor([label]),
            num_nodes=starts[i + 1] - starts[i],
        )
        for i, label in enumerate(labels.tolist())
    ]
