"""How well a coarsening keeps the speed of diffusion."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components

from crossres.analysis.pair import GraphPair
from crossres.analysis.verdicts import HypothesisError
from crossres.graph import Laplacian

SIGNALS = 8
SMOOTHING = (30, 30, 30)  # times of the passes that make noise smooth, in units of the clusters' own time
RESPONSE = 100


def response_error(pair: GraphPair) -> float:
    """``|f(L~) J x - J f(L) x| / |J x - J f(L) x|`` for smooth random ``x``, and ``f(L) = (I + 100 s L)^-1``.

    The pair is an undirected graph and its coarsening, and ``s`` is the total mass over the weight that leaves
    the clusters. Unlike a distance, this ignores the detail that no coarse graph can hold, and has no unit:
    0 is perfect, and 1 is as wrong as not filtering at all.
    """
    fine, down = pair.source, pair.forward.tocsc()
    if fine.directed or (np.diff(down.indptr) != 1).any():
        raise HypothesisError("this needs an undirected graph and its coarsening")
    edges, cluster = fine.adjacency.tocoo(), down.indices
    rate = edges.data[cluster[edges.row] != cluster[edges.col]].sum() / fine.mass.sum()
    if not rate:
        raise HypothesisError("no edge joins two clusters")

    x = np.random.default_rng(0).normal(size=(fine.num_nodes, SIGNALS)) / np.sqrt(fine.mass)[:, None]
    # No filter changes a component's mean, but the solvers' tolerance would count it.
    component = connected_components(edges, directed=False)[1]
    for column in x.T:
        column -= (np.bincount(component, fine.mass * column) / np.bincount(component, fine.mass))[component]
    for time in SMOOTHING:
        x = _diffused(fine, x, time / rate)
    start, wanted = down @ x, down @ _diffused(fine, x, RESPONSE / rate)
    found, root = _diffused(pair.target, start, RESPONSE / rate), np.sqrt(pair.target.mass)[:, None]
    return float(np.linalg.norm(root * (found - wanted)) / np.linalg.norm(root * (start - wanted)))


def _diffused(graph: Laplacian, x: np.ndarray, time: float) -> np.ndarray:
    return graph.resolvent(torch.from_numpy(x / time), 1 / time).numpy()
