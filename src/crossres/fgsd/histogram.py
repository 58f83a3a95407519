"""Histograms of spectral distances."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.spatial.distance import squareform
from threadpoolctl import ThreadpoolController

from crossres.fgsd.blocks import MAX_NODES, SMALL_GRAPH, Block, as_blocks
from crossres.fgsd.functions import Polyharmonic, SpectralFunction, resolve
from crossres.fgsd.ordering import banded_order, canonical_order
from crossres.fgsd.pairs import pair_distances

EDGE_SHIFT = math.pi / 3000
"""Every bin edge lies lower by this share of a bin, clear of round distances such as a bridge's 1."""

ROUNDING = 1e-10
"""Bounds the error of a small unweighted graph's distances, relative to the largest, with a wide margin."""

LARGE_GRAPH = 1500
"""Larger graphs take turns, since each holds several dense matrices."""

_thread_pools = cache(ThreadpoolController)


def distance_histograms(
    graphs: Iterable[Any],
    f: str | SpectralFunction = "harmonic",
    bin_width: float = 1e-4,
    *,
    normalized: bool = False,
    soft: bool = False,
    max_nodes: int = MAX_NODES,
) -> sp.csr_array:
    """One row a graph, with as many columns as the largest distance needs. See :class:`FGSD`.

    >>> import networkx as nx
    >>> distance_histograms([nx.path_graph(3)], bin_width=1.0).toarray()
    array([[3., 4., 2.]])
    """
    if not 0 < bin_width < math.inf:
        raise ValueError(f"bin_width must be positive and finite, got {bin_width}")
    histogram = partial(_soft if soft else _hard, f=(f := resolve(f)), width=bin_width, normalized=normalized)
    each = _side_by_side if isinstance(f, Polyharmonic) else map  # a user's function may not allow threads
    bins, counts = zip(*each(histogram, as_blocks(graphs, max_nodes)), strict=True)
    pointers = np.cumsum([0, *map(len, bins)])
    columns = max(int(row[-1]) for row in bins) + 1
    index = np.int32 if max(columns, pointers[-1]) < 2**31 - 1 else np.int64
    arrays = np.concatenate(counts, dtype=float), np.concatenate(bins, dtype=index), pointers.astype(index)
    return sp.csr_array(arrays, shape=(len(bins), columns))


def _side_by_side(function: Callable[[Block], Any], graphs: list[Block]) -> list[Any]:
    """Graphs of middling size get a core each: BLAS's own threads only slow their small products down."""
    middling = {i: graph for i, graph in enumerate(graphs) if SMALL_GRAPH < len(graph.mass) <= LARGE_GRAPH}
    done = {i: function(graph) for i, graph in enumerate(graphs) if i not in middling}
    if middling:
        with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
            done |= zip(middling, pool.map(function, middling.values()), strict=True)
    return [done[i] for i in range(len(graphs))]


def _hard(graph: Block, f: SpectralFunction, width: float, normalized: bool) -> tuple[np.ndarray, np.ndarray]:
    # Rounding depends on the node order and can carry a distance over an edge. A canonical order settles
    # that, but takes longer than a small graph's distances, so those get one only if it could matter.
    if len(graph.mass) <= SMALL_GRAPH and _all_one(graph.weights) and _all_one(graph.mass):
        positions = _positions(graph, f, width, normalized) + EDGE_SHIFT
        clearance = np.abs(positions - np.rint(positions)).min(initial=1)
        if clearance > ROUNDING * positions.max(initial=0):
            return _count(graph, positions)
    graph = graph.renumbered(canonical_order(graph))
    graph = graph.renumbered(banded_order(graph))
    positions = _positions(graph, f, width, normalized)
    positions += EDGE_SHIFT
    return _count(graph, positions)


def _count(graph: Block, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bins = np.zeros(len(positions) + 1, dtype=np.int32 if positions.max(initial=0) < 2**31 else np.int64)
    bins[1:] = positions  # the first entry stands for the diagonal
    if not _all_one(graph.mass):
        return _add_up(bins, _pair_mass(graph))
    bins.sort()
    last = np.concatenate((bins[1:] != bins[:-1], [True])).nonzero()[0]
    counts = (2 * last).astype(np.min_scalar_type(len(graph.mass) ** 2))
    counts[1:] -= counts[:-1]
    counts[0] += len(graph.mass)
    return bins[last], counts.astype(np.min_scalar_type(counts.max()))  # all rows are held at once


def _soft(graph: Block, f: SpectralFunction, width: float, normalized: bool) -> tuple[np.ndarray, np.ndarray]:
    graph = graph.renumbered(banded_order(graph))
    share, lower = np.modf(np.concatenate(([0.0], _positions(graph, f, width, normalized))))
    mass = _pair_mass(graph)
    bins = np.concatenate((lower, lower + 1)).astype(np.int64)
    return _add_up(bins, np.concatenate((mass * (1 - share), mass * share)))


def _positions(graph: Block, f: SpectralFunction, width: float, normalized: bool) -> np.ndarray:
    """The distances in units of a bin."""
    distances = pair_distances(graph, f, normalized)
    largest = distances.max(initial=0)
    if not largest < width * 2**52:
        raise ValueError(f"bin_width={width:g} is below the rounding of a distance of {largest:.3g}: raise it")
    distances /= width
    return distances


def _pair_mass(graph: Block) -> np.ndarray:
    """``mu_x mu_y`` summed over the diagonal, then over both orders of each pair."""
    mass = graph.mass
    return np.concatenate(([mass @ mass], squareform(np.outer(2 * mass, mass), checks=False)))


def _add_up(bins: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    occupied, inverse = np.unique(bins, return_inverse=True)
    return occupied, np.bincount(inverse, amounts)


def _all_one(values: np.ndarray) -> bool:
    return not np.count_nonzero(values != 1)
