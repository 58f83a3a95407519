"""What each classifier of the FGSD experiment knows about the graphs, as matrices between all of them.

None of them uses labels, of graphs or of nodes, so each is computed once for all folds.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from torch_geometric.data import Data

from crossres.fgsd import distance_histograms

Matrices = dict[Any, np.ndarray]


def fgsd_distances(
    graphs: Sequence[Data], f: str, bin_width: float, merge: Sequence[int], normalized: bool, max_nodes: int
) -> Matrices:
    """Squared distances between histograms, with each ``merge`` neighbouring bins joined."""
    counts = distance_histograms(graphs, f, bin_width, normalized=normalized, max_nodes=max_nodes)
    matrices = {}
    for factor in merge:
        shape = (counts.shape[0], counts.shape[1] // factor + 1)
        merged = sp.csr_array((counts.data, counts.indices // factor, counts.indptr), shape, copy=True)
        merged.sum_duplicates()
        gram = _gram(merged)
        matrices[bin_width * factor] = np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0)
    return matrices


def _gram(features: sp.csr_array) -> np.ndarray:
    """``X X^T``. Short distances fill their columns, for which a dense product is far faster."""
    columns = features.tocsc()
    crowded = np.diff(columns.indptr) > features.shape[0] / 30
    rare = columns[:, ~crowded]
    gram = (rare @ rare.T).toarray()
    for part in np.array_split(np.flatnonzero(crowded), 1 + crowded.sum() // 4096):
        dense = columns[:, part].toarray()
        gram += dense @ dense.T
    return gram


def count_distances(graphs: Sequence[Data]) -> Matrices:
    """The control: squared distances between the numbers of nodes and edges, or their logarithms."""
    counts = np.array([[graph.num_nodes, graph.num_edges / 2] for graph in graphs])
    scales = {"linear": counts, "log": np.log1p(counts)}
    return {name: cdist(points, points, "sqeuclidean") for name, points in scales.items()}


def grakel_kernels(graphs: Sequence[Data], kernel: str, grid: Sequence[dict[str, Any]]) -> Matrices:
    """A normalised GraKeL kernel for each set of arguments. Nodes are labelled by degree."""
    from grakel import kernels  # an optional extra

    adjacency = []
    for graph in graphs:
        neighbours: dict[int, dict[int, float]] = {node: {} for node in range(graph.num_nodes)}
        for source, target in graph.edge_index.T.tolist():
            neighbours[source][target] = 1.0
        adjacency.append(neighbours)
    label: Callable[[int], Any] = int
    if kernel == "MultiscaleLaplacian":  # takes vectors, not labels
        label = np.eye(1 + max(len(row) for rows in adjacency for row in rows.values())).__getitem__
    labelled = [[rows, {node: label(len(row)) for node, row in rows.items()}] for rows in adjacency]
    build = getattr(kernels, kernel)
    return {str(options): build(normalize=True, **options).fit_transform(labelled) for options in grid}


FEATURES: dict[str, Callable[..., Matrices]] = {
    "histogram": fgsd_distances,
    "counts": count_distances,
    "grakel": grakel_kernels,
}
