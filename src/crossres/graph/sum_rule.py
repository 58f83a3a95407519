"""The sum rule, exact for infinitely tight clusters: Appendices J.1 and J.4 of Koke et al. 2024."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve

from crossres.graph.laplacian import Laplacian


class OverlappingReachesError(ValueError):
    """A directed cluster has two roots. ``args`` holds a node of each."""

    def __str__(self) -> str:
        return (
            f"nodes {self.args[0]!r} and {self.args[1]!r} lead separate or overlapping reaches of one "
            "cluster, so diffusion does not merge them; change the clusters, the threshold or the degree"
        )


def summed_weights(
    fine: Laplacian, edges: sp.coo_array, label: np.ndarray, threshold: float | None
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """The coarse adjacency, and each node's factors in ``down`` and in ``up``.

    The strong edges are those of at least ``threshold``, or without one, all those inside a cluster.
    """
    mass = np.bincount(label, fine.mass)
    influence = np.ones(len(label))
    if fine.directed:
        strong = _select(edges, label[edges.row] == label[edges.col] if threshold is None else edges.data >= threshold)
        if (strong != strong.T).nnz:
            influence = _influence(strong if fine.degree == "in" else strong.T.tocsr(), label)
    influence *= (mass / np.bincount(label, fine.mass * influence))[label]
    left, right = (influence, np.ones_like(influence))[:: 1 if fine.degree == "in" else -1]

    weight = left[edges.row] * edges.data * right[edges.col]
    between = sp.coo_array((weight, (label[edges.row], label[edges.col])), shape=(len(mass), len(mass)))
    adjacency = _select(between, (between.row != between.col) & (weight > 0))
    if not fine.directed:  # the two directions are summed in different orders, and may round apart
        adjacency = (adjacency + adjacency.T) / 2
    return adjacency, left, right


def _select(edges: sp.coo_array, mask: np.ndarray) -> sp.csr_array:
    return sp.csr_array((edges.data[mask], (edges.row[mask], edges.col[mask])), shape=edges.shape)


def _influence(strong: sp.csr_array, label: np.ndarray) -> np.ndarray:
    """The left kernel vector of ``D_in - strong`` on each cluster, up to a factor a cluster.

    It is positive on the cluster's root, the strongly connected part that no strong edge enters, and zero
    elsewhere. Fixing one entry in each root leaves a regular linear system.
    """
    part = connected_components(strong, connection="strong")[1]
    edges = strong.tocoo()
    in_root = ~np.isin(part, part[edges.row[part[edges.row] != part[edges.col]]])
    pins = np.unique(part, return_index=True)[1]
    pins = pins[in_root[pins]]
    roots = np.bincount(label[pins])
    if roots.max() > 1:
        raise OverlappingReachesError(*np.sort(pins[label[pins] == roots.argmax()])[:2].tolist())
    influence = np.zeros(len(label))
    influence[pins] = 1.0
    free = np.setdiff1d(np.flatnonzero(in_root), pins)
    if len(free):
        equations = sp.csr_array(laplacian(strong, use_out_degree=True).T)[free]
        influence[free] = spsolve(equations[:, free].tocsc(), -(equations @ influence))
    if not (np.isfinite(influence).all() and influence.min() >= 0):
        raise ValueError("the directed weights inside a cluster are too unbalanced for float64")
    return influence
