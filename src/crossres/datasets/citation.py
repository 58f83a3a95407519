"""Citation graphs, prepared and split as in Gasteiger et al. 2019."""

import hashlib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch_geometric.data import Data

from crossres.datasets.download import fetch

_PPNP = "https://raw.githubusercontent.com/gasteigerjo/ppnp/8514e4dc2c5f1e3047ad915f6a5701c24c9d94dd/ppnp/data"
_BENCHMARK = "https://raw.githubusercontent.com/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz"
FILES = {  # the folder that serves each file, and its SHA-256
    "cora_ml.npz": (_PPNP, "e3439bfd32c4a962d5c56a4f313793baee39181c208c90a3915b61183d3e1cda"),
    "citeseer.npz": (_PPNP, "9c72e32115590d1e6b2701f7af490519c8b2948ade22ec513e262aac3e47f722"),
    "cora.npz": (_BENCHMARK, "068e22d90c3849b4057dfb05851741428992af058efcd4e7ebb4186f3d581de2"),
}
KNOWN_SEED, KNOWN, PER_CLASS, STOPPING, SPLITS = 4143496719, 1500, 20, 500, 20


@dataclass(frozen=True)
class CitationGraph:
    """The largest component, undirected, unweighted and without loops. Sparse feature rows sum to one."""

    graph: Data
    features: Tensor
    labels: Tensor
    checksum: str

    def split(self, seed: int) -> dict[str, np.ndarray]:
        """The nodes for ``train``, ``stop``, ``tune`` and ``test``. Seeds cycle through 20 splits."""
        labels, rng = self.labels.numpy(), np.random.RandomState(seed % SPLITS)
        known = np.random.RandomState(KNOWN_SEED).choice(len(labels), KNOWN, replace=False)
        train = np.concatenate([rng.choice(known[labels[known] == c], PER_CLASS, False) for c in np.unique(labels)])
        stop = rng.choice(np.setdiff1d(known, train), STOPPING, replace=False)
        tune, test = np.setdiff1d(known, [*train, *stop]), np.setdiff1d(np.arange(len(labels)), known)
        return {"train": train, "stop": stop, "tune": tune, "test": test}


@cache
def load_citation(filename: str) -> CitationGraph:
    if filename not in FILES:
        raise ValueError(f"data.file is {filename!r}; choose from {', '.join(FILES)}")
    folder, checksum = FILES[filename]
    return fetch(filename, [f"{folder}/{filename}"], partial(read_citation, checksum=checksum))


def read_citation(path: Path, checksum: str) -> CitationGraph:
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
    return CitationGraph(
        Data(edge_index=torch.as_tensor(edges[:, edges[0] != edges[1]]).long(), num_nodes=len(kept)),
        torch.sparse_coo_tensor(*entries, check_invariants=False).coalesce(),
        torch.as_tensor(np.unique(labels[kept], return_inverse=True)[1]),
        checksum[:16],
    )


def _matrix(arrays: np.lib.npyio.NpzFile, name: str) -> sparse.csr_array:
    prefix = f"{name}_matrix." if f"{name}_matrix.data" in arrays else f"{name}_"
    *parts, shape = (arrays[prefix + part] for part in ("data", "indices", "indptr", "shape"))
    return sparse.csr_array(tuple(parts), shape=tuple(shape))
