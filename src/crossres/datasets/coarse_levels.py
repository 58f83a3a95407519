"""Coarse copies of many graphs, with all the attributes that can be carried down."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from crossres.datasets.cache import cached
from crossres.datasets.graph_set import GraphList, attributes, blocks
from crossres.datasets.ladder import Ladder, Level
from crossres.graph import coarsen
from crossres.nn.graphs import union
from crossres.store import digest

REVISION = 1  # raise it when `coarsen` would give other graphs
BLOCK = 2**19  # edges and nodes that are coarsened at once

Arrays = dict[str, np.ndarray]


def generated_level(ladder: Ladder, keep: float, rule: str, seed: int) -> Level:
    """The original with this share of each graph's nodes. Its structure is cached."""
    original = ladder.original
    graphs = original.graphs.pyg(np.arange(len(original.graphs.sizes)))
    key = digest([ladder.checksum, keep, rule, seed, REVISION])
    structure = cached(f"level-{key}", lambda: _structure(graphs, keep=keep, rule=rule, seed=seed))
    return original.merged(_with_attributes(graphs, structure), structure["cluster"])


def collapsed(graphs: Sequence[Data], clusters: Sequence[Tensor]) -> tuple[GraphList, np.ndarray]:
    """Each graph's given clusters under the sum rule; and, node after node, the coarse node within its graph."""
    structure = _structure(graphs, clusters)
    return _with_attributes(graphs, structure), structure["cluster"]


def _structure(graphs: Sequence[Data], clusters: Sequence[Tensor] | None = None, **options: Any) -> Arrays:
    """The coarse graphs one after another, with nodes counted within each graph."""
    costs = np.array([len(graph.edge_weight) + len(graph.node_weight) for graph in graphs])
    parts = []
    for block in blocks(np.arange(len(graphs)), costs, BLOCK):
        fine = union([graphs[i] for i in block])
        if clusters is not None:
            labels = torch.cat([clusters[i] for i in block]).unique(return_inverse=True)[1]
            options["cluster"] = fine.batch * fine.num_nodes + labels
        found = coarsen(fine, **options)
        coarse, sizes = found.graph, found.graph.batch.bincount()
        local = torch.arange(coarse.num_nodes) - (sizes.cumsum(0) - sizes)[coarse.batch]
        owner, order = coarse.batch[coarse.edge_index[0]].sort(stable=True)
        parts.append(
            {
                "cluster": local[found.cluster],
                "down_weight": found.down_weight,
                "sizes": sizes,
                "node_weight": coarse.node_weight,
                "edges": owner.bincount(minlength=len(block)),
                "edge_index": local[coarse.edge_index[:, order]],
                "edge_weight": coarse.edge_weight[order],
            }
        )
    return {name: torch.cat([part[name] for part in parts], -1).numpy() for name in parts[0]}


def _with_attributes(graphs: Sequence[Data], structure: Arrays) -> GraphList:
    """Attributes of nodes and edges are merged, indices into the fine graph are dropped, and others are copied."""
    coarse = {name: torch.as_tensor(value) for name, value in structure.items()}
    sizes, edges = coarse["sizes"].tolist(), coarse["edges"].tolist()
    starts, fine_sizes = coarse["sizes"].cumsum(0) - coarse["sizes"], [len(graph.node_weight) for graph in graphs]
    cluster = coarse["cluster"] + starts.repeat_interleave(torch.tensor(fine_sizes))
    columns: dict[str, Sequence[Any]] = {
        "edge_index": coarse["edge_index"].split(edges, 1),
        "edge_weight": coarse["edge_weight"].split(edges),
        "node_weight": coarse["node_weight"].split(sizes),
    }
    for name, kind in attributes(graphs).items():
        if name in columns:
            continue
        values = [graph[name] for graph in graphs]
        if kind == "edge":
            fine, coarse_edges = union(graphs), coarse["edge_index"] + starts.repeat_interleave(coarse["edges"])
            columns[name] = _merged_edges(torch.cat(values), fine, cluster, coarse_edges).split(edges)
        elif kind == "node":
            merged = _merged(torch.cat(values), cluster, coarse["down_weight"], sum(sizes))
            columns[name] = [merged] if len(graphs) == 1 else merged.split(sizes)
        else:
            columns[name] = values
    return GraphList([Data(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)])


def _merged(values: Tensor, group: Tensor, share: Tensor, count: int) -> Tensor:
    """Each group's weighted mean or, for whole numbers such as ``z``, the value of its heaviest member."""
    if not values.is_floating_point():
        order = np.lexsort((-share.numpy(), group.numpy()))
        return values[order[np.searchsorted(group.numpy()[order], np.arange(count))]]
    if values.is_sparse:
        values = values.coalesce()
        table = csr_array((values.values().numpy(), tuple(values.indices().numpy())), values.shape)
        mean = (csr_array((share.numpy(), (group.numpy(), np.arange(len(group))))) @ table).tocoo()
        entries: Any = np.stack(mean.coords), mean.data, mean.shape
        return torch.sparse_coo_tensor(*entries, dtype=values.dtype, check_invariants=False).coalesce()
    weighted = values * share.to(values.dtype).view(-1, *[1] * (values.ndim - 1))
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, group, weighted)


def _merged_edges(values: Tensor, fine: Data, cluster: Tensor, coarse_edges: Tensor) -> Tensor:
    """The same over the fine edges that each coarse edge replaces."""
    digits = torch.tensor([len(cluster), 1])
    names, order = (digits @ coarse_edges).sort()
    fine_names = digits @ cluster[fine.edge_index]
    cut = torch.isin(fine_names, names)
    group, weight = order[torch.searchsorted(names, fine_names[cut])], fine.edge_weight[cut].double()
    return _merged(values[cut], group, weight / group.bincount(weight)[group], len(names))
