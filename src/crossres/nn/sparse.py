"""A constant sparse matrix whose products are fast in both directions of autograd."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class _Rows:
    """Compressed rows: row ``i`` holds the entries from ``starts[i]`` on."""

    starts: Tensor
    columns: Tensor

    @classmethod
    def compress(cls, rows: Tensor, columns: Tensor, num_rows: int) -> Self:
        return cls(torch.searchsorted(rows.contiguous(), torch.arange(num_rows)), columns.contiguous())

    def times(self, values: Tensor, x: Tensor) -> Tensor:
        weights = values.to(x.dtype)
        return F.embedding_bag(self.columns, x.contiguous(), self.starts, mode="sum", per_sample_weights=weights)


@dataclass(frozen=True)
class SparseMatrix:
    """Keeps its transpose ready, which torch would rebuild in every backward pass."""

    values: Tensor
    rows: _Rows
    transposed: _Rows
    transposed_order: Tensor
    repeat: int = 1  # the whole matrix stands this many times, one below the other

    @classmethod
    def from_coo(cls, matrix: Tensor) -> Self:
        matrix = matrix.coalesce()
        row, column = matrix.indices()
        order = column.argsort(stable=True)
        return cls(
            matrix.values().float(),
            _Rows.compress(row, column, matrix.shape[0]),
            _Rows.compress(column[order], row[order], matrix.shape[1]),
            order,
        )

    def to_dense(self) -> Tensor:
        return self @ torch.eye(len(self.transposed.starts))

    def dropout(self, p: float) -> Self:
        return replace(self, values=dropout(self.values, p))

    def __matmul__(self, x: Tensor) -> Tensor:
        out = _Product.apply(x, self)
        return out if self.repeat == 1 else out.repeat(self.repeat, 1)

    def __rmatmul__(self, constant: Tensor) -> Tensor:
        return self.transposed_times(constant.unflatten(1, (self.repeat, -1)).sum(1).T).T

    def transposed_times(self, x: Tensor) -> Tensor:
        return self.transposed.times(self.values.index_select(0, self.transposed_order), x)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.rows.times(matrix.values, x.detach())

    @staticmethod
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed_times(grad[0]), None


def dropout(x: Any, p: float) -> Any:
    """Dropout for dense and sparse features. It spends one random byte an entry, so ``p`` is rounded to 1/256."""
    if p == 0:
        return x
    if isinstance(x, SparseMatrix):
        return x.dropout(p)
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device).random_(-(2**63), None)
    noise = words.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    dropped = min(round(256 * p), 255)
    return x * noise.sub_(dropped - 1).clamp_(0, 1).mul_(256 / (256 - dropped))
