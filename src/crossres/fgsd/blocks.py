"""Graphs as plain arrays.

A sparse matrix costs more to build than a small graph's distances do to compute. So a whole collection is
validated as one Laplacian, and each graph is a view of one of its diagonal blocks.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Batch, Data

from crossres.graph import Laplacian
from crossres.graph.laplacian import edge_weights

Graph = Data | nx.Graph | Laplacian

MAX_NODES = 10_000
SMALL_GRAPH = 128
"""Up to this many nodes, finding a good node order takes longer than finding the distances."""


class Block(NamedTuple):
    """An undirected graph without loops, with each edge in both directions."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    mass: np.ndarray
    component: np.ndarray
    """For each node, a label that it shares with its connected component."""

    def renumbered(self, order: np.ndarray) -> "Block":
        """The same graph, with node ``order[i]`` as node ``i``."""
        new = np.argsort(order)
        rows, columns = new[self.rows], new[self.columns]
        return Block(rows, columns, self.weights, self.mass[order], self.component[order])

    def roots(self) -> np.ndarray:
        """The first node of each component."""
        if not np.count_nonzero(self.component != self.component[0]):
            return np.zeros(1, dtype=int)
        return np.unique(self.component, return_index=True)[1]

    def laplacian(self) -> np.ndarray:
        """``D - A``, dense."""
        size = len(self.mass)
        matrix = np.zeros((size, size))
        matrix[self.rows, self.columns] = -self.weights
        matrix.flat[:: size + 1] = np.bincount(self.rows, self.weights, size)
        return matrix


def as_blocks(graphs: Iterable[Any], max_nodes: int = MAX_NODES) -> list[Block]:
    """PyG graphs, networkx graphs or Laplacians, validated."""
    if isinstance(graphs, Batch):
        graphs = graphs.to_data_list()
    if isinstance(graphs, Graph):
        raise ValueError("expected a list of graphs, got one graph: pass [graph]")
    parts = [_arrays(graph, max_nodes) for graph in graphs]
    if not parts:
        raise ValueError("expected at least one graph, got none")
    try:
        return _split(parts)
    except ValueError:
        for index, part in enumerate(parts if len(parts) > 1 else ()):
            try:
                _split([part])
            except ValueError as error:
                raise ValueError(f"graph {index}: {error}") from None
        raise


class _Arrays(NamedTuple):
    edges: np.ndarray
    weights: np.ndarray
    mass: np.ndarray


def _arrays(graph: Any, max_nodes: int) -> _Arrays:
    if not isinstance(graph, Graph):
        raise ValueError(f"expected a PyG Data, a networkx graph or a Laplacian, got {type(graph).__name__}")
    size = len(graph) if isinstance(graph, nx.Graph) else graph.num_nodes
    if not size:
        raise ValueError("a graph has no nodes")
    if size > max_nodes:
        raise ValueError(
            f"a graph has {size} nodes, more than max_nodes={max_nodes}: its distances alone would fill "
            f"{8e-9 * size**2:.2g} GB. Coarsen it, or raise max_nodes"
        )
    if isinstance(graph, nx.Graph):
        return _networkx_arrays(graph)
    if isinstance(graph, Laplacian):
        entries = _adjacency(graph).tocoo()
        return _Arrays(np.array(entries.coords, int), entries.data, graph.mass)
    edges = np.zeros((2, 0), dtype=int) if graph.edge_index is None else _numpy(graph.edge_index)
    if edges.ndim != 2 or len(edges) != 2:
        raise ValueError(f"edge_index must have shape (2, edges), got {edges.shape}")
    weights = _weights(edge_weights(graph), "edge_weight", edges.shape[1])
    return _Arrays(edges, weights, _weights(getattr(graph, "node_weight", None), "node_weight", size))


def _adjacency(laplacian: Laplacian) -> sp.csr_array:
    if laplacian.directed:
        raise ValueError(
            "spectral distances need an undirected graph, and this one is directed: "
            "list every edge in both directions, with the same weight"
        )
    adjacency = laplacian.adjacency
    return (adjacency + adjacency.T) / 2  # an undirected graph's two directions may differ by rounding


def _numpy(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)


def _weights(given: Any, name: str, length: int) -> np.ndarray:
    weights = np.ones(length) if given is None else _numpy(given)
    if weights.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), got {weights.shape}")
    return weights


def _networkx_arrays(graph: nx.Graph) -> _Arrays:
    index = {node: i for i, node in enumerate(graph)}
    rows = [row for _, row in graph.adjacency()]
    if graph.is_multigraph():
        weights = [sum(edge.get("weight", 1) for edge in keys.values()) for row in rows for keys in row.values()]
    else:
        weights = [edge.get("weight", 1) for row in rows for edge in row.values()]
    sources = np.arange(len(rows)).repeat([len(row) for row in rows])
    targets = [index[node] for row in rows for node in row]
    mass = [data.get("node_weight", 1) for _, data in graph.nodes(data=True)]
    return _Arrays(np.array([sources, targets], int), np.array(weights, float), np.array(mass, float))


def _split(parts: Sequence[_Arrays]) -> list[Block]:
    sizes = np.array([len(part.mass) for part in parts])
    starts = np.concatenate([[0], sizes.cumsum()])
    owner = np.arange(len(parts)).repeat([len(part.weights) for part in parts])
    edges = np.concatenate([part.edges for part in parts], axis=1)
    if np.any((edges < 0) | (edges >= sizes[owner])):
        raise ValueError("edge_index names a node that the graph does not have")
    union = Laplacian(
        torch.from_numpy(edges + starts[owner]),
        torch.from_numpy(np.concatenate([part.weights for part in parts])),
        torch.from_numpy(np.concatenate([part.mass for part in parts])),
    )
    adjacency = _adjacency(union)
    _, component = connected_components(adjacency, connection="strong")  # needs no transpose
    entries = adjacency.tocoo()
    offsets = starts[:-1].repeat(sizes)[entries.row]
    rows, columns = entries.row - offsets, entries.col - offsets
    nodes, links = starts.tolist(), adjacency.indptr[starts].tolist()
    return [
        Block(rows[e], columns[e], entries.data[e], union.mass[n], component[n])
        for n, e in zip(map(slice, nodes, nodes[1:]), map(slice, links, links[1:]), strict=True)
    ]
