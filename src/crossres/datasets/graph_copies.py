"""Finds the graphs that are copies of one another, however their nodes are numbered."""

import numpy as np
import torch
from pandas.util import hash_array
from torch import Tensor

from crossres.datasets.graph_set import GraphList, attributes, blocks, checksum
from crossres.nn.graphs import union

ROUNDS = 3  # of colour refinement
SPECTRUM_NODES = 1000  # larger graphs are told apart by their colours alone


def graph_copy_labels(graphs: GraphList) -> np.ndarray:
    """Equal labels for graphs with equal values on equal structures. Names and serial numbers do not count.

    Graphs that neither colour refinement nor their spectra tell apart are taken for copies too.
    """
    kinds, everyone = attributes(graphs.graphs), np.arange(len(graphs.sizes))
    parts = blocks(everyone, graphs.sizes + graphs.edges, 2**20)
    colours = np.concatenate([_colours(GraphList(graphs.pyg(part)), kinds) for part in parts if len(part)])
    starts = np.cumsum(graphs.sizes) - graphs.sizes
    labels = np.add.reduceat(colours, starts).astype(str).astype(object)
    for name in (name for name, kind in kinds.items() if kind == "graph"):
        values = [
            np.asarray(graph[name]) if isinstance(graph[name], Tensor | float) else None for graph in graphs.graphs
        ]
        labels += [checksum(v) if v is not None and (v.dtype.kind == "f" or v.size > 1) else "" for v in values]
    _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
    for number in everyone[(counts[label] > 1) & (graphs.sizes <= SPECTRUM_NODES)]:
        graph, own = graphs.graphs[number], colours[starts[number] :][: graphs.sizes[number]]
        matrix = np.diag(own / 2.0**64)
        np.add.at(matrix, tuple(graph.edge_index.numpy()), 1)
        labels[number] += checksum(np.linalg.eigvalsh(matrix + matrix.T).round(6) + 0.0)
    return np.unique(labels, return_inverse=True)[1]


def _colours(graphs: GraphList, kinds: dict[str, str]) -> np.ndarray:
    """A hash of each node's surroundings. Hashes are combined by sums, which wrap round and ignore order."""
    source, target = union(graphs.graphs).edge_index.numpy()
    hashes = {"node": np.zeros(graphs.sizes.sum(), np.uint64), "edge": np.zeros(len(source), np.uint64)}
    for name, kind in sorted(kinds.items()):
        if kind in hashes:
            hashes[kind] = hash_array(hashes[kind] + _row_hashes(torch.cat([graph[name] for graph in graphs.graphs])))
    colours = hashes["node"]
    for _ in range(ROUNDS):
        messages, colours = hash_array(colours[source] + hashes["edge"]), hash_array(colours)
        np.add.at(colours, target, messages)
    return hash_array(colours)


def _row_hashes(values: Tensor) -> np.ndarray:
    entries = (values if values.is_sparse else values.unsqueeze(-1).flatten(1).to_sparse()).coalesce()
    (row, column), hashes = entries.indices().numpy(), np.zeros(len(values), np.uint64)
    np.add.at(hashes, row, hash_array(hash_array(entries.values().double().numpy()) + column.astype(np.uint64)))
    return hashes
