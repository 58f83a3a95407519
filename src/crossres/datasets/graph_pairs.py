"""Pairs of graphs from CSV files, with their nodes matched by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from crossres.analysis import GraphPair
from crossres.datasets.edge_lists import Edges, read_edges, read_node_weights
from crossres.graph import Coarsening, Laplacian, coarsen
from crossres.graph.sum_rule import OverlappingReachesError


@dataclass(frozen=True)
class NamedGraph:
    """A graph whose nodes have names. ``weights`` is ``None`` where none were given."""

    path: Path
    edges: Edges
    weights: Mapping[str, float] | None = None

    @classmethod
    def read(cls, path: Path, node_weights: Path | None = None, directed: bool = False) -> Self:
        """A node that is only in ``node_weights`` is isolated."""
        graph = cls(path, read_edges(path, directed))
        if node_weights is None:
            return graph
        weights = read_node_weights(node_weights)
        _require(graph.nodes, weights, f"{node_weights} has no weight for")
        return replace(graph, weights=weights)

    @property
    def nodes(self) -> list[str]:
        return sorted({node for edge in self.edges for node in edge}.union(self.weights or ()))

    def to_data(self, nodes: list[str]) -> Data:
        """The graph with its nodes in this order."""
        index = {node: i for i, node in enumerate(nodes)}
        weights = dict.fromkeys(nodes, 1.0) if self.weights is None else self.weights
        _require(nodes, weights, f"the node weights of {self.path} lack")
        return Data(
            edge_index=torch.tensor([[index[edge[end]] for edge in self.edges] for end in (0, 1)]),
            edge_weight=torch.tensor(list(self.edges.values()), dtype=torch.float64),
            node_weight=torch.tensor([weights[node] for node in nodes], dtype=torch.float64),
            num_nodes=len(nodes),
        )


def match_names(first: NamedGraph, second: NamedGraph, degree: str = "in") -> GraphPair:
    """Identify nodes of equal name. By default, a node of ``second`` weighs what it does in ``first``."""
    nodes, others = first.nodes, second.nodes
    index = {node: i for i, node in enumerate(nodes)}
    shared = [(j, index[node]) for j, node in enumerate(others) if node in index]
    if not shared:
        raise ValueError(f"{first.path} and {second.path} share no node name; match them with --clusters")
    if second.weights is None and first.weights is not None:
        second = replace(second, weights=first.weights)
    forward = sp.csr_array(([1.0] * len(shared), tuple(zip(*shared, strict=True))), (len(others), len(nodes)))
    source, target = first.to_data(nodes), second.to_data(others)
    return GraphPair(Laplacian.from_data(source, degree), Laplacian.from_data(target, degree), forward, forward.T)


def collapse(fine: NamedGraph, **options: Any) -> GraphPair:
    """A graph and its coarsening, by the ``keep`` or ``threshold`` among these options of ``coarsen``."""
    return GraphPair.from_coarsening(*_coarsen(fine, fine.nodes, **options))


def collapse_clusters(
    fine: NamedGraph, clusters: Mapping[str, str], coarse: NamedGraph | None = None, **options: Any
) -> GraphPair:
    """A graph and its coarsening, or a ``coarse`` graph of the user's whose nodes are the clusters.

    A node that is only in ``clusters`` is isolated. By default a coarse node weighs as much as its members.
    """
    _require(fine.nodes, clusters, "the clustering has no cluster for")
    nodes, names = sorted(clusters), sorted(set(clusters.values()))
    index = {name: i for i, name in enumerate(names)}
    data, coarsening = _coarsen(fine, nodes, cluster=[index[clusters[node]] for node in nodes], **options)
    if coarse is not None:
        _require(coarse.nodes, index, f"{coarse.path} must join clusters, but none is named")
        if coarse.weights is None:
            coarse = replace(coarse, weights=dict(zip(names, coarsening.graph.node_weight.tolist(), strict=True)))
        coarsening = replace(coarsening, graph=coarse.to_data(names))
    return GraphPair.from_coarsening(data, coarsening)


def _coarsen(graph: NamedGraph, nodes: list[str], **options: Any) -> tuple[Data, Coarsening]:
    data = graph.to_data(nodes)
    try:
        return data, coarsen(data, **options)
    except OverlappingReachesError as error:
        raise OverlappingReachesError(*(nodes[i] for i in error.args)) from None


def _require(nodes: Iterable[str], known: Mapping[str, object], problem: str) -> None:
    missing = [node for node in nodes if node not in known]
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise ValueError(f"{problem} {', '.join(map(repr, missing[:3]))}{more} (names must match exactly)")
