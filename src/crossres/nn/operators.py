"""Fixed matrices ``P_k`` that multiply node features, in the form that suits the graphs' size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from crossres.filters import Filter, Resolvent
from crossres.filters.matrices import filter_matrices
from crossres.graph import Laplacian
from crossres.nn.sparse import SparseMatrix

Operator = Callable[[Tensor], Tensor]
# A dense batch (..., n, K, n) for small graphs; for one large graph, K sparse matrices, dense matrices or solves.
Operators = Tensor | Sequence[Operator]
NARROW = 16  # MKL multiplies by fewer columns four times as fast if both sides are transposed


def product(left: Any, right: Tensor) -> Tensor:
    """``left @ right``, where ``left`` may be sparse features."""
    if isinstance(left, Tensor) and left.ndim == right.ndim == 2 and right.shape[1] < NARROW:
        return (right.T.contiguous() @ left.T).T.contiguous()
    return left @ right


@dataclass(frozen=True)
class DenseMatrix:
    matrix: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return product(self.matrix, x)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.matrix.to(device))


@dataclass(frozen=True)
class Solve:
    """``gain * f(L)``, which is applied without ever forming its matrix."""

    f: Filter
    laplacian: Laplacian
    gain: float = 1.0

    def __call__(self, x: Tensor) -> Tensor:
        out = self.laplacian.apply(self.f, x)
        return out if self.gain == 1 else out.mul_(self.gain)


def spread(operators: Operators, x: Tensor) -> Tensor:
    """``[P_1 x, ..., P_K x]``, side by side: ``(..., n, F)`` to ``(..., n, K * F)``."""
    if isinstance(operators, Tensor):
        return (operators.flatten(-3, -2) @ x).reshape(*x.shape[:-1], -1)
    return torch.cat([operator(x) for operator in operators], dim=-1)


def separately(operators: Operators) -> Sequence[Operator]:
    """Each ``P_k`` as a function, for layers that give each its own channels."""
    return list(map(DenseMatrix, operators.unbind(-2))) if isinstance(operators, Tensor) else operators


def bank(*matrices: Tensor) -> Operators:
    """Matrices as the operators of a :class:`FilterConv`."""
    if matrices[0].ndim == 3:
        return torch.stack(matrices, dim=-2)
    return [SparseMatrix.from_coo(m) if m.is_sparse else DenseMatrix(m.float()) for m in matrices]


def laplacian_of(adjacency: Tensor, node_weight: Tensor, backend: str = "auto", tol: float | None = None) -> Laplacian:
    """The Laplacian of one graph."""
    edges = adjacency.to_sparse().coalesce()
    return Laplacian(edges.indices().flip(0), edges.values(), node_weight, len(node_weight), backend=backend, tol=tol)


def filter_bank(adjacency: Tensor, node_weight: Tensor, filters: Sequence[Filter], backend: str = "auto") -> Operators:
    """``f(L)`` for each filter, with ``L = M^-1 (D - A)``. ``backend`` is that for a large graph."""
    if adjacency.is_sparse:
        laplacian = laplacian_of(adjacency, node_weight, backend)
        return [Solve(f, laplacian) for f in filters]
    matrices, exact = filter_matrices(adjacency, node_weight, filters)
    for graph in (~exact).nonzero()[:, 0]:
        laplacian = laplacian_of(adjacency[graph], node_weight[graph])
        eye = torch.eye(laplacian.num_nodes, dtype=adjacency.dtype)
        matrices[graph] = torch.stack([laplacian.apply(f, eye) for f in filters], dim=-2)
    return matrices


def smoothers(adjacency: Tensor, node_weight: Tensor, times: Sequence[float], tol: float) -> Operators:
    """``(I + t L)^-1`` for each time. On a large graph, ``tol`` bounds the error of each relative to its input."""
    shifts = [max(times) / time for time in times]  # none is below 1, so none tightens the tolerance
    if not adjacency.is_sparse:
        matrices: Any = filter_bank(adjacency * max(times), node_weight, list(map(Resolvent, shifts)))
        return matrices * matrices.new_tensor(shifts).unsqueeze(-1)
    laplacian = laplacian_of(adjacency * max(times), node_weight, tol=tol)
    return [Solve(Resolvent(shift), laplacian, shift) for shift in shifts]
