"""Spectral distances, the embedding that realises them, and the way back to the graph."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import squareform
from torch import Tensor

from crossres.fgsd.blocks import MAX_NODES, as_blocks
from crossres.fgsd.functions import SpectralFunction, evaluate, resolve
from crossres.fgsd.ordering import banded_order
from crossres.fgsd.pairs import MAX_CONDITION, centring, embed, pair_distances
from crossres.graph import Laplacian


def spectral_distance(
    graph: Any,
    f: str | SpectralFunction = "harmonic",
    *,
    normalized: bool = False,
    max_nodes: int = MAX_NODES,
) -> Tensor:
    """``S_f(x, y) = sum_k f(lambda_k) (phi_k(x) - phi_k(y))^2`` over the non-zero eigenvalues.

    The eigenvectors of ``L = M^-1 (D - A)`` are orthonormal for the node weights. Leaving out the kernel
    keeps all distances finite: each component is centred on the origin, where an isolated node lies.

    Args:
        graph: An undirected :class:`~crossres.Laplacian`, PyG ``Data`` or networkx graph.
        f: ``"harmonic"`` (``1 / z``, the effective resistance), ``"biharmonic"`` (``1 / z^2``), ``"heat"``
            (``exp(-z)``), ``"resolvent"`` (``1 / (z + 1)``), or any non-negative function of a tensor of
            eigenvalues, such as ``Polyharmonic(3)`` or ``crossres.filters.Heat(0.1)``.
        normalized: Use ``D^-1/2 (D - A) D^-1/2``, in which node weights play no part.
        max_nodes: Larger graphs are refused: time grows as ``n^3`` and memory as ``n^2``.

    Returns:
        A float64 tensor ``(n, n)`` on the CPU, without gradients.

    >>> path = Laplacian(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    >>> spectral_distance(path, "harmonic")[0].round(decimals=9).tolist()
    [0.0, 1.0, 2.0]
    """
    (block,) = as_blocks([graph], max_nodes)
    order = banded_order(block)
    distances = squareform(pair_distances(block.renumbered(order), resolve(f), normalized))
    back = order.argsort()
    return torch.from_numpy(distances[np.ix_(back, back)])


def spectral_embedding(
    graph: Any,
    f: str | SpectralFunction = "harmonic",
    *,
    normalized: bool = False,
    max_nodes: int = MAX_NODES,
) -> Tensor:
    """Points ``Psi = Phi sqrt(f(Lambda))`` whose squared Euclidean distances are ``S_f`` (Theorem 3).

    Arguments are those of :func:`spectral_distance`. There is a row for each node, and a column for each
    non-zero eigenvalue, in rising order. Columns are unique up to sign where eigenvalues are distinct.
    """
    (block,) = as_blocks([graph], max_nodes)
    return torch.from_numpy(embed(block, resolve(f), normalized))


def recover_graph(
    distances: Tensor,
    f: str | SpectralFunction = "harmonic",
    node_weight: Tensor | None = None,
    tolerance: float = 1e-6,
) -> Laplacian:
    """The graph with the given spectral distances (Theorem 1; not for the normalised Laplacian).

    Args:
        distances: ``(n, n)``, from :func:`spectral_distance`.
        f: The function that gave them. It must be strictly monotone.
        node_weight: The graph's node weights, if it has any.
        tolerance: Edges below this share of the strongest count as rounding errors.

    >>> triangle = recover_graph(2 / 3 * (1 - torch.eye(3, dtype=torch.float64)))
    >>> triangle.adjacency.toarray().round(9)[0]
    array([0., 1., 1.])
    """
    given = torch.as_tensor(distances).double().numpy(force=True)
    if given.ndim != 2 or not given.size or given.shape != given.T.shape or not np.allclose(given, given.T):
        raise ValueError("distances must be a symmetric square matrix")
    f, size = resolve(f), len(given)
    mass = Laplacian(torch.zeros(2, 0, dtype=torch.long), None, node_weight, size).mass
    root, centre = np.sqrt(mass), centring(mass, np.zeros(size, int))
    values, vectors = np.linalg.eigh(root[:, None] * centre(centre(-given / 2).T) * root)
    kept = values * MAX_CONDITION > values[-1]
    vectors = root[:, None] * vectors[:, kept]
    adjacency = -(vectors * _invert(f, values[kept])) @ vectors.T
    adjacency = torch.from_numpy(adjacency + adjacency.T).fill_diagonal_(0) / 2
    edges = adjacency > tolerance * adjacency.max()
    graph = Laplacian(edges.nonzero().T, adjacency[edges], node_weight, size)
    if not np.abs(spectral_distance(graph, f, max_nodes=size).numpy() - given).max() <= 1e-4 * given.max():
        raise ValueError(
            "found no graph with these distances: they must come from this f, which must be strictly "
            "monotone and must not round an eigenvalue's term to zero"
        )
    return graph


def _invert(f: SpectralFunction, values: np.ndarray) -> np.ndarray:
    """Where a monotone ``f`` takes the values, by bisecting the logarithm."""
    low, high = np.full_like(values, -70.0), np.full_like(values, 70.0)
    rising = np.less(*evaluate(f, np.array([1e-6, 1.0])))
    for _ in range(64):
        middle = (low + high) / 2
        above = (np.asarray(f(torch.from_numpy(np.exp(middle)))) < values) == rising
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return np.exp(low)
