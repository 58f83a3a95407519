"""Finds connected clusters of similar mass, by contracting the tightest edges in rounds."""

from itertools import count

import numpy as np
import scipy.sparse as sp

PACE = 0.4  # the largest share of its nodes that a graph may lose in one round
TIE_BREAK = 1e-6  # costs that differ by less than this share are ordered at random


def find_clusters(adjacency: sp.csr_array, mass: np.ndarray, graph: np.ndarray, keep: float, seed: int) -> np.ndarray:
    """A label for each node. Each graph keeps ``round(keep * n)`` clusters, or one a component if that is more.

    Merging two nodes costs the product of their masses over the weight between them. In each round every node
    proposes to its cheapest neighbour, and the cheapest proposals are granted.

    Args:
        adjacency: Symmetric, with positive entries and no loops.
        mass: The node weights.
        graph: The graph that each node belongs to. If it is sorted, so are the clusters' graphs.
        keep: The share of nodes to keep.
        seed: Breaks ties.
    """
    wanted = np.maximum(1, np.rint(keep * np.bincount(graph)))
    luck = node_noise(graph, 1, seed)[:, 0]
    label = np.arange(len(mass))
    for turn in count(1):
        size = np.bincount(graph, minlength=len(wanted))
        node, host, cost = _proposals(adjacency, mass, luck)
        # While m tight merges are left, at least m / 2 proposals are tight, so no loose one overtakes them.
        quota = np.ceil(np.minimum((size - wanted) / 2, PACE * size))
        granted = _rank(graph[node], cost) < quota[graph[node]]
        if not granted.any():
            break
        node, host = _without_chains(node[granted], host[granted], (turn * luck) % 1 < 0.5)
        stays = np.ones(len(mass), dtype=bool)
        stays[node] = False
        merged = np.cumsum(stays) - 1
        merged[node] = merged[host]
        label, graph, adjacency = merged[label], graph[stays], _contract(adjacency, merged)
        mass, luck = np.bincount(merged, mass), np.bincount(merged, luck) % 1
    return label


def _contract(adjacency: sp.csr_array, label: np.ndarray) -> sp.csr_array:
    """The summed weights between clusters, exactly symmetric."""
    edges, size = adjacency.tocoo(), label.max(initial=-1) + 1
    row, col = label[edges.row], label[edges.col]
    upper = row < col
    half = sp.csr_array((edges.data[upper], (row[upper], col[upper])), shape=(size, size))
    return half + half.T


def node_noise(graph: np.ndarray, columns: int, seed: int) -> np.ndarray:
    """Uniform numbers in [0, 1) that follow a node's place in its graph, so a batch changes none of them."""
    place = _rank(graph)
    return np.random.default_rng([seed, columns]).random((place.max(initial=0) + 1, columns))[place]


def _proposals(adjacency: sp.csr_array, mass: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, ...]:
    """Nodes, the neighbours that they would join, and the logarithm of the cost."""
    degree, col = np.diff(adjacency.indptr), adjacency.indices
    row, node = np.repeat(np.arange(len(mass)), degree), np.flatnonzero(degree)
    # Ties go to the neighbour of nearest luck. The farthest would be the same one for all of a dense graph.
    tightness = np.log(adjacency.data) - TIE_BREAK * np.abs(luck[row] - luck[col])
    bulk = np.log(mass)
    cost = bulk[row] + bulk[col] - tightness
    cheapest = np.flatnonzero(cost == np.minimum.reduceat(cost, adjacency.indptr[node]).repeat(degree[node]))
    edge = cheapest[np.diff(row[cheapest], prepend=-1) > 0]
    host = col[edge]

    # Of two nodes that choose each other, the one with fewer suitors moves.
    choice, suitors = np.full(len(mass), -1), np.bincount(host, minlength=len(mass))
    choice[node] = host
    moves = (choice[host] != node) | (suitors[node] * len(mass) + node < suitors[host] * len(mass) + host)
    node, host, edge = node[moves], host[moves], edge[moves]

    # Each suitor pays for those ahead of it, so that a hub does not swallow all its neighbours at once.
    crowd = mass[host] + _rank(host, cost[edge]) * mass[node]
    return node, host, bulk[node] + np.log(crowd) - tightness[edge]


def _without_chains(node: np.ndarray, host: np.ndarray, coin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves whose hosts stand still. A coin decides for each node that is both a guest and a host."""
    is_guest, is_host = (np.bincount(ends, minlength=len(coin)) > 0 for ends in (node, host))
    leads_chain = np.zeros(len(coin), dtype=bool)
    leads_chain[node] = ~is_guest[host]
    still = ~is_guest | (is_host & coin & ~leads_chain)
    allowed = ~still[node] & still[host]
    return node[allowed], host[allowed]


def _rank(group: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """How many members of its group come before each item, by the keys and then by position."""
    order, sizes = np.lexsort((*keys, group)), np.bincount(group)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank
