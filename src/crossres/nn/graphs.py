"""The graphs that a network prepares its operators from, and matrix algebra that suits both kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.linalg import eigsh
from torch import Tensor
from torch_geometric.data import Data

from crossres.graph.laplacian import Laplacian, edge_weights
from crossres.nn.operators import bank as bank
from crossres.nn.sparse import SparseFeatures, SparseMatrix

SMALL = 512  # up to this many nodes, dense products are the faster


@dataclass(frozen=True)
class Graphs:
    """Either a dense batch of equally large graphs, or one large sparse graph.

    Attributes:
        x: Node features, ``(B, n, F)``; for a large graph ``(n, F)``, which may be :class:`SparseFeatures`.
        adjacency: Float64, without loops; entry ``[i, j]`` weighs the edge ``j -> i``. Dense ``(B, n, n)``,
            or sparse COO ``(n, n)``.
        node_weight: Float64, ``(B, n)`` or ``(n,)``.
        pos: Float64, ``(B, n, 3)`` or ``(n, 3)``, if the nodes have positions.
    """

    x: Any
    adjacency: Tensor
    node_weight: Tensor
    pos: Tensor | None = None

    @classmethod
    def large(cls, graph: Data) -> Self:
        """``x`` may be a sparse tensor, and with ``x_row`` it holds each row once that several nodes share."""
        laplacian = Laplacian.from_data(graph)
        edges = laplacian.adjacency.tocoo()
        index = torch.stack([torch.as_tensor(edges.row), torch.as_tensor(edges.col)])
        adjacency = torch.sparse_coo_tensor(index, edges.data, edges.shape, check_invariants=False)
        x = graph.x
        if x is not None and x.is_sparse:
            x = SparseFeatures(SparseMatrix.from_coo(x), graph.get("x_row"))
        return cls(x, adjacency.coalesce(), torch.as_tensor(laplacian.mass), positions(graph))

    @classmethod
    def side_by_side(cls, graphs: Sequence[Data]) -> Self:
        """Many graphs as one large one, without their features."""
        pos = [own for graph in graphs if (own := positions(graph)) is not None]
        return replace(cls.large(union(graphs)), pos=torch.cat(pos) if len(pos) == len(graphs) else None)

    @classmethod
    def batch(cls, graphs: Sequence[Data]) -> Self:
        """Graphs with equally many nodes."""
        whole, size = cls.side_by_side(graphs), graphs[0].num_nodes
        target, source = whole.adjacency.indices()
        adjacency = whole.adjacency.values().new_zeros(len(graphs) * size, size)
        adjacency[target, source % size] = whole.adjacency.values()
        x = torch.stack([dense_features(graph).double() for graph in graphs])
        pos = None if whole.pos is None else whole.pos.view(-1, size, 3)
        return cls(x, adjacency.view(-1, size, size), whole.node_weight.view(-1, size), pos)


def dense_is_faster(nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return nodes**2 <= np.maximum(SMALL**2, 8 * edges)


def positions(graph: Data) -> Tensor | None:
    """A graph's ``pos`` in space, if it gives each node two or three coordinates."""
    pos = graph.pos
    if not isinstance(pos, Tensor) or pos.shape not in ((graph.num_nodes, 2), (graph.num_nodes, 3)):
        return None
    return torch.nn.functional.pad(pos.double(), (0, 3 - pos.shape[1]))


def dense_features(graph: Data) -> Tensor:
    x = graph.x.to_dense()
    return x[graph.x_row] if "x_row" in graph else x


def union(graphs: Sequence[Data]) -> Data:
    """The graphs side by side, with their weights and ``batch`` alone. PyG's collation takes ten times as long."""
    sizes = torch.tensor([graph.num_nodes for graph in graphs])
    starts = (sizes.cumsum(0) - sizes).tolist()
    on_edges, on_nodes = [], []
    for graph, size in zip(graphs, sizes.tolist(), strict=True):
        weight = edge_weights(graph)
        on_edges.append(torch.ones(graph.edge_index.shape[1]) if weight is None else weight)
        on_nodes.append(graph.node_weight if "node_weight" in graph else torch.ones(size))
    return Data(
        edge_index=torch.cat([graph.edge_index + start for graph, start in zip(graphs, starts, strict=True)], 1),
        edge_weight=torch.cat(on_edges),
        node_weight=torch.cat(on_nodes),
        batch=torch.repeat_interleave(sizes),
        num_nodes=int(sizes.sum()),
    )


def degree(matrix: Tensor) -> Tensor:
    return matrix.sum(-1).to_dense() if matrix.is_sparse else matrix.sum(-1)


def identity(matrix: Tensor) -> Tensor:
    """The identity, with the shape and layout of ``matrix``."""
    n = matrix.shape[-1]
    if not matrix.is_sparse:
        return torch.eye(n, dtype=matrix.dtype, device=matrix.device).expand_as(matrix)
    index, ones = torch.arange(n).expand(2, n), torch.ones(n, dtype=matrix.dtype)
    return torch.sparse_coo_tensor(index, ones, (n, n), check_invariants=False)


def row_normalised(matrix: Tensor) -> Tensor:
    """``D^-1 A``; a node without neighbours keeps its zero row."""
    return matrix * degree(matrix).reciprocal().nan_to_num(posinf=0).unsqueeze(-1)


def normalised(matrix: Tensor) -> Tensor:
    """``D^-1/2 A D^-1/2``; a node without neighbours keeps its zero row."""
    scale = degree(matrix).rsqrt().nan_to_num(posinf=0)
    return matrix * scale.unsqueeze(-1) * scale.unsqueeze(-2)


def renormalised(matrix: Tensor) -> Tensor:
    """GCN's operator: :func:`normalised` after adding unit loops."""
    return normalised(matrix + identity(matrix))


def symmetric_laplacian(adjacency: Tensor, node_weight: Tensor) -> Tensor:
    """``M^-1/2 (D - A) M^-1/2``, which has the spectrum of ``L``."""
    scale = node_weight.rsqrt().unsqueeze(-1)
    return (identity(adjacency) * degree(adjacency).unsqueeze(-1) - adjacency) * scale * scale.mT


def eigenpairs(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """At most ``count`` eigenvalues of largest magnitude, and their vectors, of a matrix's symmetric part."""
    if matrix.is_sparse and count < len(matrix) - 1:
        matrix = matrix.coalesce()
        entries = coo_array((matrix.values().numpy(), tuple(matrix.indices().numpy())), matrix.shape).tocsr()
        start = np.random.default_rng(0).standard_normal(len(matrix))
        values, vectors = eigsh((entries + entries.T) / 2, count, v0=start)
        return torch.as_tensor(values), torch.as_tensor(vectors)
    matrix = matrix.to_dense()
    values, vectors = torch.linalg.eigh((matrix + matrix.mT) / 2)
    kept = values.abs().argsort(dim=-1, descending=True)[..., :count]
    return values.gather(-1, kept), vectors.take_along_dim(kept.unsqueeze(-2), -1)
