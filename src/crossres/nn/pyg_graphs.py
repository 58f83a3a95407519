"""From a PyG graph or batch to the groups of graphs that a model prepares together."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.graph.laplacian import edge_weights
from crossres.nn.graphs import Graphs, dense_features, dense_is_faster


def separate(data: Data) -> tuple[list[Data], list[Tensor]]:
    """The graphs that ``data.batch`` tells apart, on the CPU, and the numbers of each one's nodes.

    PyG's ``to_data_list`` would cut the edges where they were collated, though a transform has changed them since.
    """
    data = copy(data).cpu()
    if data.x is None or data.x.ndim != 2:
        raise ValueError("the graphs need features x, with a row for each node")
    if data.edge_index is None and "adj_t" in data:
        raise ValueError("the graphs have adj_t, but a model needs their edge_index")
    weights = edge_weights(data), data.get("node_weight")
    if torch.is_grad_enabled() and any(getattr(weight, "requires_grad", False) for weight in weights):
        raise ValueError("a model's operators are fixed, so detach the graph's weights; LTFConv differentiates them")
    whole = Graphs.large(data)
    owner = torch.zeros(data.num_nodes, dtype=torch.long) if data.batch is None else data.batch
    edges, sizes = whole.adjacency.indices().flip(0), owner.bincount(minlength=getattr(data, "num_graphs", 1))
    if not sizes.all():
        raise ValueError(f"graph {int(sizes.argmin())} has no nodes")
    if (owner[edges[0]] != owner[edges[1]]).any():
        raise ValueError("an edge joins two graphs of the batch")

    def by_graph(values: Tensor, owners: Tensor = owner) -> tuple[Tensor, ...]:
        return values[owners.argsort(stable=True)].split(owners.bincount(minlength=len(sizes)).tolist())

    nodes = by_graph(torch.arange(len(owner)))
    place = torch.cat(nodes).argsort() - (sizes.cumsum(0) - sizes)[owner]
    parts = {
        "x": by_graph(dense_features(data)),
        "edge_index": [own.T for own in by_graph(place[edges.T], owner[edges[0]])],
        "edge_weight": by_graph(whole.adjacency.values(), owner[edges[0]]),
        "node_weight": by_graph(whole.node_weight),
    } | ({} if whole.pos is None else {"pos": by_graph(whole.pos)})
    return [Data(**{name: part[number] for name, part in parts.items()}) for number in range(len(nodes))], list(nodes)


def grouped(graphs: list[Data], sparse: bool) -> Iterator[tuple[np.ndarray, Graphs]]:
    """The graphs' numbers, and dense batches of equal size; or, for a ``sparse`` model, a large graph alone."""
    sizes, edges = np.array([(graph.num_nodes, graph.num_edges) for graph in graphs]).T
    dense = dense_is_faster(sizes, edges) | (not sparse)
    for size in np.unique(sizes[dense]):
        group = np.flatnonzero(dense & (sizes == size))
        yield group, Graphs.batch([graphs[number] for number in group])
    for number in np.flatnonzero(~dense):
        yield np.array([number]), Graphs.large(graphs[number])
