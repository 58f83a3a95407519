"""The flux rule: coarse edge weights under which diffusion keeps its speed."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components

from crossres.graph.clustering import node_noise
from crossres.graph.laplacian import Laplacian

PROBES = 16
PASSES = 3
TIME = 30.0  # of each pass, in units of a cluster's mass over the weight that leaves it
LEAST_SHARE = 1e-3
RIGID = 1e7  # an edge this stiff already holds its ends together, so a stiffer one is lowered to it
TOLERANCE = 1e-3
BACKEND = "auto"
MODE = "min4"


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

    leaving = np.bincount(first, summed, size) + np.bincount(second, summed, size)
    own = (leaving / np.bincount(label, mass) / 2)[label]
    overall = (np.bincount(graph[i], weight, graph.max() + 1) / np.bincount(graph, mass))[graph]
    rate = {"graph": overall, "own": own, "min": np.minimum(own, overall), "min4": np.minimum(4 * own, overall)}[MODE]
    inertia = mass * np.where(rate > 0, rate, 1.0) / TIME
    probes = _probes(edges, inertia, node_noise(graph, PROBES, seed) - 0.5)

    means = _averaging(label, mass) @ probes
    jump = means[first] - means[second]
    ends = (sp.csr_array((weight / summed[pair], (pair, end)), shape=(len(pairs), len(mass))) for end in (i, j))
    drop = (next(ends) - next(ends)) @ probes
    carried, whole = np.einsum("ij,ij->i", drop, jump), np.einsum("ij,ij->i", jump, jump)
    share = np.divide(carried, whole, out=np.ones_like(whole), where=whole > 0).clip(LEAST_SHARE, 1)
    half = sp.csr_array((summed * share, (first, second)), shape=(size, size))
    return half + half.T


def _probes(edges: sp.coo_array, inertia: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """White noise, passed several times through ``(I + L)^-1`` with ``inertia`` as the node weights."""
    weight = np.minimum(edges.data, RIGID * np.minimum(inertia[edges.row], inertia[edges.col]))
    index = torch.from_numpy(np.stack([edges.row, edges.col]))
    laplacian = Laplacian(index, torch.from_numpy(weight), torch.from_numpy(inertia), tol=TOLERANCE, backend=BACKEND)
    component = connected_components(edges, directed=False)[1]
    average = _averaging(component, inertia)
    probes = noise / np.sqrt(inertia)[:, None]
    for _ in range(PASSES):
        # Only differences count. On a small component they fade fast, and would drown in the solver's error.
        probes -= (average @ probes)[component]
        energy = np.bincount(component, inertia * np.einsum("ij,ij->i", probes, probes)) / np.bincount(component)
        probes /= np.sqrt(np.where(energy > 0, energy, 1.0))[component, None]
        probes = laplacian.resolvent(torch.from_numpy(probes)).numpy()
    return probes


def _averaging(group: np.ndarray, mass: np.ndarray) -> sp.csr_array:
    """The matrix that takes the weighted mean over each group."""
    return sp.csr_array((mass / np.bincount(group, mass)[group], (group, np.arange(len(group)))))
