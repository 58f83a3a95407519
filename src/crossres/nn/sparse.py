"""A constant sparse matrix whose products are fast in both directions of autograd."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class _Rows:
    """Entries in the order of their rows: row ``i`` holds those from ``starts[i]`` on."""

    rows: Tensor
    columns: Tensor
    starts: Tensor

    @classmethod
    def compress(cls, rows: Tensor, columns: Tensor, num_rows: int) -> Self:
        return cls(rows, columns, torch.searchsorted(rows, torch.arange(num_rows)))

    def times(self, values: Tensor, x: Tensor) -> Tensor:
        weights = values.to(x.dtype)
        return F.embedding_bag(self.columns, x.contiguous(), self.starts, mode="sum", per_sample_weights=weights)


@dataclass(frozen=True)
class SparseMatrix:
    """Keeps its transpose ready, which torch would rebuild in every backward pass. Entries may repeat, and add."""

    values: Tensor
    entries: _Rows
    transposed: _Rows
    transposed_order: Tensor
    repeat: int = 1  # the whole matrix stands this many times, one below the other

    @classmethod
    def from_entries(cls, rows: Tensor, columns: Tensor, values: Tensor, shape: Sequence[int]) -> Self:
        """``rows`` must be sorted."""
        order = columns.argsort(stable=True)
        transposed = _Rows.compress(columns[order], rows[order], shape[1])
        return cls(values.float(), _Rows.compress(rows, columns, shape[0]), transposed, order)

    @classmethod
    def from_coo(cls, matrix: Tensor) -> Self:
        matrix = matrix.coalesce()
        rows, columns = matrix.indices().contiguous()
        return cls.from_entries(rows, columns, matrix.values(), matrix.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """Of one repeat."""
        return len(self.entries.starts), len(self.transposed.starts)

    def take(self, rows: Tensor) -> Self:
        """These rows, in this order."""
        counts = self.entries.rows.bincount(minlength=self.shape[0])[rows]
        new_rows = torch.repeat_interleave(counts)
        kept = torch.arange(len(new_rows)) + (self.entries.starts[rows] - counts.cumsum(0) + counts)[new_rows]
        return self.from_entries(new_rows, self.entries.columns[kept], self.values[kept], (len(rows), self.shape[1]))

    def to_dense(self) -> Tensor:
        return self @ torch.eye(self.shape[1])

    def dropout(self, p: float) -> Self:
        return replace(self, values=dropout(self.values, p))

    def __matmul__(self, x: Tensor) -> Tensor:
        out = _Product.apply(x, self)
        return out if self.repeat == 1 else out.repeat(self.repeat, 1)

    __call__ = __matmul__

    def __rmatmul__(self, constant: Tensor) -> Tensor:
        return self.transposed_times(constant.unflatten(1, (self.repeat, -1)).sum(1).T).T

    def transposed_times(self, x: Tensor) -> Tensor:
        return self.transposed.times(self.values.index_select(0, self.transposed_order), x)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.entries.times(matrix.values, x.detach())

    @staticmethod
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed_times(grad[0]), None


def receptive_field(operators: Sequence[SparseMatrix], nodes: Tensor, period: int) -> tuple[list[SparseMatrix], Tensor]:
    """The operators' rows ``nodes``, cut down to the columns that they read; and those columns.

    Columns that lie a multiple of ``period`` apart count as one.
    """
    parts = [operator.take(nodes) for operator in operators]
    read = torch.cat([part.entries.columns % period for part in parts]).unique()
    renumbered = [torch.searchsorted(read, part.entries.columns % period) for part in parts]
    return [
        SparseMatrix.from_entries(part.entries.rows, columns, part.values, (len(nodes), len(read)))
        for part, columns in zip(parts, renumbered, strict=True)
    ], read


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
