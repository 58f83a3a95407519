"""Node orders: one that makes the inverse cheap, and one that makes its rounding repeatable."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from crossres.fgsd.blocks import SMALL_GRAPH, Block

MAX_WORK = 200_000_000
"""Visits to nodes and edges after which any ties left are broken by the given numbering."""


def banded_order(graph: Block) -> np.ndarray:
    """An order that keeps neighbours close together."""
    if len(graph.mass) <= SMALL_GRAPH:
        return np.arange(len(graph.mass))
    return reverse_cuthill_mckee(_sparse(graph, graph.weights), symmetric_mode=True)


def canonical_order(graph: Block) -> np.ndarray:
    """Sort the nodes by colour refinement, singling out one tied node whenever the colours stop changing.

    If such ties join only nodes that a symmetry exchanges, as in almost every graph, all numberings lead to
    the same matrix, and so to the same rounding errors.
    """
    size = len(graph.mass)
    links = _sparse(graph, _scramble(graph.weights) | 1)
    colour, previous = _scramble(graph.mass), size
    for _ in range(1 + MAX_WORK // (links.nnz + 20 * size)):
        colour = _scramble(colour + links @ _scramble(colour))
        order = colour.argsort()
        tied = np.flatnonzero(np.diff(colour[order]) == 0)
        if not len(tied):
            break
        if len(tied) == previous:
            colour[order[tied[0]]] ^= np.uint64(1)
        previous = len(tied)
    return order


def _sparse(graph: Block, values: np.ndarray) -> sp.csr_array:
    return sp.csr_array((values, (graph.rows, graph.columns)), shape=(len(graph.mass),) * 2)


def _scramble(values: np.ndarray) -> np.ndarray:
    """A one-to-one hash of 64-bit values."""
    bits = values.view(np.uint64)
    bits = (bits ^ (bits >> 31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> 29)
