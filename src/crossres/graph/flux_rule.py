"""The flux rule: coarse edge weights under which diffusion keeps its speed."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components, dijkstra

from crossres.graph.clustering import node_noise
from crossres.graph.laplacian import Laplacian

PROBES = 16
PASSES = 3
TIME = 30.0  # of each pass, in units of the mass over the weight of the cut edges
LEAST_SHARE = 1e-3
TOLERANCE = 1e-3
# Beyond these multiples of the mean inertia, a node or an edge makes the solves harder and the probes no better.
LIGHTEST_NODE, HEAVIEST_EDGE = 1e-2, 1e7


def flux_weights(
    adjacency: sp.csr_array, mass: np.ndarray, label: np.ndarray, graph: np.ndarray, seed: int
) -> sp.csr_array:
    """The coarse adjacency, in which each cut edge counts by the share that it carries of its clusters' jump.

    For smooth probes ``p`` with cluster means ``P``, that share is ``<p_i - p_j, P_I - P_J> / |P_I - P_J|^2``.
    """
    edges, size = adjacency.tocoo(), label.max(initial=-1) + 1
    cut = label[edges.row] < label[edges.col]
    if not cut.any():
        return sp.csr_array((size, size))
    i, j, weight = edges.row[cut], edges.col[cut], edges.data[cut]
    pairs, pair = np.unique(label[i] * size + label[j], return_inverse=True)
    first, second = np.divmod(pairs, size)
    summed = np.bincount(pair, weight)

    # Each component has its own time; one without cut edges may have any. The probes' curvature biases the
    # weights by about 1 / time, so the time grows with the number of clusters, and refinement converges.
    count, component = connected_components(adjacency, directed=False)
    rate = np.bincount(component[i], weight, count) / np.bincount(component, mass)
    clusters = np.bincount(component, 1 / np.bincount(label)[label])
    time = np.maximum(TIME, np.sqrt(clusters)) / np.where(rate > 0, rate, 1.0)
    probes, inertia = node_noise(graph, PROBES, seed) - 0.5, mass / time[component]
    # Breadth-first order puts neighbours close in memory, which halves the time on large graphs.
    depth = dijkstra(adjacency, indices=np.unique(component, return_index=True)[1], unweighted=True, min_only=True)
    order = np.lexsort((label, depth, component))
    probes[order] = _smoothed(probes[order], adjacency[order][:, order].tocoo(), inertia[order], component[order])

    means = _averaging(label, mass) @ probes
    jump = means[first] - means[second]
    near, far = (sp.csr_array((weight / summed[pair], (pair, end)), (len(pairs), len(mass))) for end in (i, j))
    # Heat may flow against the jump, where a cluster's mean lies far from the cut. The edge still carries it.
    carried, whole = np.abs(np.vecdot((near - far) @ probes, jump)), np.vecdot(jump, jump)
    share = np.divide(carried, whole, out=np.ones_like(whole), where=whole > 0).clip(LEAST_SHARE, 1)
    half = sp.csr_array((summed * share, (first, second)), shape=(size, size))
    return half + half.T


def _smoothed(noise: np.ndarray, edges: sp.coo_array, inertia: np.ndarray, component: np.ndarray) -> np.ndarray:
    """The noise after several passes through ``(I + L)^-1``, with ``inertia`` as the node weights."""
    sizes = np.bincount(component)
    unit = (np.bincount(component, inertia) / sizes)[component]
    inertia = np.maximum(inertia / unit, LIGHTEST_NODE)
    weight = np.minimum(edges.data / unit[edges.row], HEAVIEST_EDGE)
    edge_index, edge_weight, node_weight = map(torch.from_numpy, (np.stack(edges.coords), weight, inertia))
    laplacian = Laplacian(edge_index, edge_weight, node_weight, tol=TOLERANCE)
    average = _averaging(component, inertia)
    probes = noise / np.sqrt(inertia)[:, None]
    for _ in range(PASSES):
        # Only differences count. On a small component they fade fast, and would drown in the solver's error.
        probes -= (average @ probes)[component]
        energy = np.bincount(component, inertia * np.vecdot(probes, probes)) / sizes
        probes /= np.sqrt(np.where(energy > 0, energy, 1.0))[component, None]
        probes = laplacian.resolvent(torch.from_numpy(probes)).numpy()
    return probes


def _averaging(group: np.ndarray, mass: np.ndarray) -> sp.csr_array:
    """The matrix that takes the weighted mean over each group."""
    return sp.csr_array((mass / np.bincount(group, mass)[group], (group, np.arange(len(group)))))
