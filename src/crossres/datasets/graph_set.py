"""Many graphs, which can be had as dense batches or as PyG graphs."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.nn.graphs import Graphs, dense_features


class GraphSet(Protocol):
    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes of each graph."""

    @property
    def edges(self) -> np.ndarray:
        """The number of edges of each graph."""

    @property
    def num_features(self) -> int: ...

    @property
    def masses(self) -> np.ndarray:
        """The total node weight of each graph."""

    @property
    def totals(self) -> Tensor:
        """``sum_i mu_i X_i`` of each graph, in float64."""

    def dense(self, index: np.ndarray) -> Graphs:
        """Some graphs of equal size."""

    def pyg(self, index: np.ndarray) -> list[Data]:
        """Any graphs, with ``x``, ``edge_weight``, ``node_weight`` and whatever else is known of them."""


@dataclass(frozen=True)
class GraphList:
    graphs: list[Data]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(graph.node_weight) for graph in self.graphs])

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array([len(graph.edge_weight) for graph in self.graphs])

    @property
    def num_features(self) -> int:
        return self.graphs[0].x.shape[1]

    @cached_property
    def masses(self) -> np.ndarray:
        return np.array([graph.node_weight.sum().item() for graph in self.graphs])

    @cached_property
    def totals(self) -> Tensor:
        return torch.stack([graph.node_weight.double() @ dense_features(graph).double() for graph in self.graphs])

    def dense(self, index: np.ndarray) -> Graphs:
        return Graphs.batch(self.pyg(index))

    def pyg(self, index: np.ndarray) -> list[Data]:
        return [self.graphs[i] for i in index]


def attributes(graphs: Sequence[Data]) -> dict[str, str]:
    """Whether each attribute belongs to every ``"node"``, every ``"edge"`` or the ``"graph"``. Indices are left out."""
    kinds, nodes, edges = {}, [len(g.node_weight) for g in graphs], [len(g.edge_weight) for g in graphs]
    for name in graphs[0].to_dict():
        if "index" not in name and name not in ("face", "num_nodes"):
            rows = [len(g[name]) if isinstance(g[name], Tensor) and g[name].ndim else -1 for g in graphs]
            on_edges = rows == edges and (rows != nodes or "edge" in name)
            kinds[name] = "edge" if on_edges else "node" if rows == nodes else "graph"
    return kinds


def equal_sized(graphs: GraphSet, index: np.ndarray) -> Iterator[np.ndarray]:
    """``index`` in groups of equally large graphs, each small enough to hold densely."""
    sizes = graphs.sizes[index]
    for size in np.unique(sizes):
        group = index[sizes == size]
        yield from np.array_split(group, min(len(group), 1 + len(group) * size**2 // 2**19))


def blocks(index: np.ndarray, costs: np.ndarray, limit: float) -> list[np.ndarray]:
    """``index`` in runs that each cost about ``limit`` at most, or hold one entry."""
    return np.split(index, 1 + np.flatnonzero(np.diff(np.cumsum(costs) // limit)))


def checksum(*arrays: np.ndarray) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(str(array.shape).encode() + array.tobytes())
    return state.hexdigest()[:16]
