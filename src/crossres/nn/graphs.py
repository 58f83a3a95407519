"""The graphs that a network prepares its operators from, and matrix algebra that suits both kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.linalg import eigsh
from torch import Tensor
from torch_geometric.data import Data

from crossres.filters import Filter
from crossres.graph import Laplacian
from crossres.nn.filter_conv import Operators
from crossres.nn.sparse import SparseMatrix


@dataclass(frozen=True)
class Graphs:
    """Either a dense batch of equally large graphs, or one large sparse graph.

    Attributes:
        x: Node features, ``(B, n, F)``; for a large graph ``(n, F)``, which may be a :class:`SparseMatrix`.
        adjacency: Float64, without loops; entry ``[i, j]`` weighs the edge ``j -> i``. Dense ``(B, n, n)``,
            or sparse COO ``(n, n)``.
        node_weight: Float64, ``(B, n)`` or ``(n,)``.
    """

    x: Any
    adjacency: Tensor
    node_weight: Tensor

    @classmethod
    def large(cls, graph: Data) -> Self:
        laplacian = Laplacian.from_data(graph)
        edges = laplacian.adjacency.tocoo()
        index = torch.stack([torch.as_tensor(edges.row), torch.as_tensor(edges.col)])
        adjacency = torch.sparse_coo_tensor(index, edges.data, edges.shape, check_invariants=False)
        return cls(graph.x, adjacency.coalesce(), torch.as_tensor(laplacian.mass))

    @classmethod
    def batch(cls, graphs: Sequence[Data]) -> Self:
        singles = [cls.large(graph) for graph in graphs]
        return cls(
            torch.stack([single.x.double() for single in singles]),
            torch.stack([single.adjacency.to_dense() for single in singles]),
            torch.stack([single.node_weight for single in singles]),
        )

    def to_pyg(self) -> list[Data]:
        """The graphs of a dense batch, in float32."""
        graphs = []
        for x, adjacency, weight in zip(self.x.float(), self.adjacency, self.node_weight.float(), strict=True):
            edge_index = adjacency.T.nonzero().T
            edge_weight = adjacency[edge_index[1], edge_index[0]].float()
            graphs.append(Data(x=x, edge_index=edge_index, edge_weight=edge_weight, node_weight=weight))
        return graphs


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


def bank(*matrices: Tensor) -> Operators:
    """Matrices as the operators of a :class:`FilterConv`."""
    if matrices[0].ndim == 3:
        return torch.stack(matrices, dim=-2)
    return [SparseMatrix.from_coo(m) if m.is_sparse else m.float().matmul for m in matrices]


def laplacian_of(adjacency: Tensor, node_weight: Tensor, backend: str = "auto") -> Laplacian:
    """The Laplacian of one graph."""
    edges = adjacency.to_sparse().coalesce()
    return Laplacian(edges.indices().flip(0), edges.values(), node_weight, len(node_weight), backend=backend)


def filter_bank(adjacency: Tensor, node_weight: Tensor, filters: Sequence[Filter], backend: str = "auto") -> Operators:
    """``f(L)`` for each filter, with ``L = M^-1 (D - A)``. ``backend`` is that for a large graph."""
    if adjacency.is_sparse:
        laplacian = laplacian_of(adjacency, node_weight, backend)
        return [partial(f.apply, laplacian) for f in filters]
    # Directed graphs have no orthogonal eigenvectors. An undirected one's two directions may differ by rounding.
    if not torch.allclose(adjacency, adjacency.mT, rtol=1e-12, atol=0):
        eye = identity(adjacency[0])
        laplacians = map(laplacian_of, adjacency, node_weight)
        return torch.stack([torch.stack([f.apply(L, eye) for f in filters], dim=-2) for L in laplacians])
    root = node_weight.sqrt().unsqueeze(-1)
    values, vectors = torch.linalg.eigh(symmetric_laplacian(adjacency, node_weight))
    left, right = vectors / root, (vectors * root).mT
    return bank(*((left * f(values.clamp(min=0)).unsqueeze(-2)) @ right for f in filters))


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
