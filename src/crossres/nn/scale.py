"""The scale of a graph's diffusion."""

import math
from functools import cache

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from crossres.nn.graphs import Graphs, eigenpairs, symmetric_laplacian
from crossres.nn.operators import laplacian_of

PASSED = 0.25  # the share of a graph's modes that a filter of the chosen scale lets through


def laplacian_norm(graphs: Graphs) -> Tensor:
    """``||L||`` of each graph, shaped to divide its adjacency."""
    symmetric = symmetric_laplacian(graphs.adjacency, graphs.node_weight)
    return eigenpairs(symmetric, 1)[0].unsqueeze(-1).clamp(min=1e-12)


def diffusion_time(graphs: Graphs) -> float:
    """The time ``t``, to two digits, at which ``(I + t L)^-1`` passes a quarter of one large graph's modes.

    That is its mean eigenvalue, constants aside, and is estimated on noise. Modes inside tightly bound clusters are
    simply among those that do not pass, so they do not set the scale, as they would a mean or a norm.
    """
    laplacian = laplacian_of(graphs.adjacency, graphs.node_weight, tol=1e-3)
    edges, mass = laplacian.adjacency, laplacian.mass[:, None]
    if not edges.nnz:
        return 1.0
    noise = np.random.default_rng(0).standard_normal((len(mass), 4)) / np.sqrt(mass)
    _, part = connected_components(edges, directed=False)
    for column in noise.T:
        column -= (np.bincount(part, mass[:, 0] * column) / np.bincount(part, mass[:, 0]))[part]

    @cache
    def excess(log_time: float) -> float:
        shift = math.exp(-log_time)
        passed = shift * laplacian.resolvent(torch.from_numpy(noise), shift).numpy()
        return (mass * noise * passed).sum() / (mass * noise**2).sum() - PASSED

    low = math.log(mass.sum() / edges.sum())  # by Jensen's inequality, about half the modes pass here, or more
    for high in low + np.arange(2, 22, 2):
        if excess(high) < 0:
            break
    found = brentq(excess, low, high, xtol=0.1) if excess(high) < 0 < excess(low) else low
    return float(f"{math.exp(found):.2g}")


def edge_length(graphs: Graphs) -> float:
    """The median distance, to two digits, between the ends of one large graph's edges."""
    assert graphs.pos is not None
    target, source = graphs.adjacency.indices()
    lengths = (graphs.pos[target] - graphs.pos[source]).norm(dim=1)
    return float(f"{lengths[lengths > 0].median():.2g}") if lengths.any() else 1.0
