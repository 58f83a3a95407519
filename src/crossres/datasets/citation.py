"""Citation graphs, prepared and split as in Gasteiger et al. 2019."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from crossres.datasets.download import fetch
from crossres.datasets.graph_set import GraphList
from crossres.datasets.ladder import Ladder, Level
from crossres.datasets.splits import Split
from crossres.datasets.synthetic import expand_cliques, unit_weights

_PPNP = "https://raw.githubusercontent.com/gasteigerjo/ppnp/8514e4dc2c5f1e3047ad915f6a5701c24c9d94dd/ppnp/data"
_BENCHMARK = "https://raw.githubusercontent.com/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz"
FILES = {  # the folder that serves each file, and its SHA-256
    "cora_ml.npz": (_PPNP, "e3439bfd32c4a962d5c56a4f313793baee39181c208c90a3915b61183d3e1cda"),
    "citeseer.npz": (_PPNP, "9c72e32115590d1e6b2701f7af490519c8b2948ade22ec513e262aac3e47f722"),
    "cora.npz": (_BENCHMARK, "068e22d90c3849b4057dfb05851741428992af058efcd4e7ebb4186f3d581de2"),
}
KNOWN_SEED, KNOWN, PER_CLASS, STOPPING, SPLITS = 4143496719, 1500, 20, 500, 20


@dataclass(frozen=True)
class CitationSplit(Split):
    """Seeds cycle through 20 splits of the known nodes: for training, for stopping, and the rest for tuning."""

    labels: np.ndarray = field(kw_only=True)

    def train_val(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng, labels = np.random.RandomState(seed % SPLITS), self.labels[self.known]
        train = np.concatenate([rng.choice(self.known[labels == c], PER_CLASS, False) for c in np.unique(labels)])
        return train, rng.choice(np.setdiff1d(self.known, train), self.val_size, replace=False)

    def tuning(self, seed: int) -> np.ndarray:
        return np.setdiff1d(self.known, np.concatenate(self.train_val(seed)))


@cache
def load_citation(filename: str) -> Ladder:
    if filename not in FILES:
        raise ValueError(f"data.file is {filename!r}; choose from {', '.join(FILES)}")
    folder, checksum = FILES[filename]
    return fetch(filename, [f"{folder}/{filename}"], partial(read_citation, checksum=checksum))


def read_citation(path: Path, checksum: str) -> Ladder:
    """The largest component, undirected, unweighted and without loops. Sparse feature rows sum to one."""
    if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
        raise ValueError("its SHA-256 is not that of the published file")
    with np.load(path) as arrays:
        adjacency, features, labels = _matrix(arrays, "adj"), _matrix(arrays, "attr"), arrays["labels"]
    _, component = sparse.csgraph.connected_components(adjacency, directed=False)
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    edges = np.stack((adjacency + adjacency.T)[kept][:, kept].nonzero())
    features = features[kept]
    features = (sparse.diags_array(1 / np.maximum(abs(features).sum(1), 1e-12)) @ features).tocoo()
    entries: Any = np.stack([features.row, features.col]), features.data.astype(np.float32), features.shape
    graph = unit_weights(torch.as_tensor(edges[:, edges[0] != edges[1]]).long(), len(kept))
    graph.x = torch.sparse_coo_tensor(*entries, check_invariants=False).coalesce()
    classes, labels = np.unique(labels[kept], return_inverse=True)
    nodes, known = np.arange(len(kept)), np.random.RandomState(KNOWN_SEED).choice(len(kept), KNOWN, replace=False)
    split = CitationSplit(known, np.setdiff1d(nodes, known), STOPPING, labels=labels)
    level = Level(GraphList([graph]), torch.as_tensor(labels), nodes, nodes)
    return Ladder(path.stem, "%", checksum[:16], {"high": level}, classes.tolist(), split=split)


def clique_level(original: Level, k: int, conserve_weight: bool = False) -> Level:
    """Each node becomes a clique of ``k``, whose copies share its features, target and side of the split.

    The added copies are interchangeable, so the first of them answers for all.
    """
    (graph,), nodes = original.graphs.pyg(np.zeros(1, np.int64)), original.item
    expanded = expand_cliques(graph, k, 1 / k if conserve_weight else 1)
    expanded.x = graph.x
    if k > 1:
        expanded.x_row = torch.arange(len(nodes)).repeat(k)
    answering = nodes[:, None] + len(nodes) * np.arange(k).clip(max=1)
    return Level(GraphList([expanded]), original.targets.repeat_interleave(k), nodes.repeat(k), answering.ravel())


def _matrix(arrays: np.lib.npyio.NpzFile, name: str) -> sparse.csr_array:
    prefix = f"{name}_matrix." if f"{name}_matrix.data" in arrays else f"{name}_"
    *parts, shape = (arrays[prefix + part] for part in ("data", "indices", "indptr", "shape"))
    return sparse.csr_array(tuple(parts), shape=tuple(shape))
