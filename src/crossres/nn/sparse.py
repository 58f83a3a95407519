"""Constant sparse matrices whose products are fast in both directions of autograd."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
        return cls(rows, columns, torch.searchsorted(rows, torch.arange(num_rows, device=rows.device)))

    def to(self, device: torch.device) -> Self:
        return type(self)(self.rows.to(device), self.columns.to(device), self.starts.to(device))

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
        return len(self.entries.starts), len(self.transposed.starts)

    def take(self, rows: Tensor) -> Self:
        """These rows, in this order."""
        counts = self.entries.rows.bincount(minlength=self.shape[0])[rows]
        new_rows = torch.repeat_interleave(counts)
        shifts = self.entries.starts[rows] - counts.cumsum(0) + counts
        kept = torch.arange(len(new_rows), device=rows.device) + shifts[new_rows]
        return self.from_entries(new_rows, self.entries.columns[kept], self.values[kept], (len(rows), self.shape[1]))

    def to(self, device: torch.device) -> Self:
        parts = self.values, self.entries, self.transposed, self.transposed_order
        return type(self)(*(part.to(device) for part in parts))  # type: ignore[arg-type]

    def __call__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self)

    def transposed_times(self, x: Tensor) -> Tensor:
        return self.transposed.times(self._transposed_values, x)

    @cached_property
    def _transposed_values(self) -> Tensor:
        return self.values.index_select(0, self.transposed_order)

    @cached_property
    def incidence(self) -> tuple[Self, Self, Self]:
        """The matrices that give each entry its row's features, and its column's; and that sum each row's entries."""
        (height, width), rows, columns = self.shape, self.entries.rows, self.entries.columns
        entries, ones = torch.arange(len(rows), device=rows.device), torch.ones_like(self.values)
        return (
            self.from_entries(entries, rows, ones, (len(rows), height)),
            self.from_entries(entries, columns, ones, (len(rows), width)),
            self.from_entries(rows, entries, ones, (height, len(rows))),
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.entries.times(matrix.values, x.detach())

    @staticmethod
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed_times(grad[0]), None


@dataclass(frozen=True)
class SparseFeatures:
    """Node features as rows of a sparse table. With ``row``, several nodes may share one, and so its dropout too."""

    table: SparseMatrix
    row: Tensor | None = None

    def rows_of(self, nodes: Tensor) -> Tensor:
        return nodes if self.row is None else self.row[nodes]

    def summed(self, values: Tensor) -> Tensor:
        """For each row of the table, the sum of its nodes' values."""
        if self.row is None:
            return values
        return values.new_zeros(self.table.shape[0], *values.shape[1:]).index_add_(0, self.row, values)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.table.to(device), None if self.row is None else self.row.to(device))

    def __matmul__(self, weight: Tensor) -> Tensor:
        out = self.table(weight)
        return out if self.row is None else out.index_select(0, self.row)

    def __rmatmul__(self, constant: Tensor) -> Tensor:
        return self.table.transposed_times(self.summed(constant.T)).T


def receptive_field(
    operators: Sequence[SparseMatrix], nodes: Tensor, merge: Callable[[Tensor], Tensor] = lambda columns: columns
) -> tuple[list[SparseMatrix], Tensor]:
    """The operators' rows ``nodes``, cut down to the columns that they read; and those columns, after ``merge``."""
    parts = [operator.take(nodes) for operator in operators]
    columns = [merge(part.entries.columns) for part in parts]
    read = torch.cat(columns).unique()
    return [
        SparseMatrix.from_entries(
            part.entries.rows, torch.searchsorted(read, own), part.values, (len(nodes), len(read))
        )
        for part, own in zip(parts, columns, strict=True)
    ], read


def dropout(x: Any, p: float) -> Any:
    """Dropout for dense and sparse features. It spends one random byte an entry, so ``p`` is rounded to 1/256."""
    if p == 0:
        return x
    if isinstance(x, SparseFeatures):
        return replace(x, table=replace(x.table, values=dropout(x.table.values, p)))
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device).random_(-(2**63), None)
    noise = words.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    dropped = min(round(256 * p), 255)
    return x * noise.sub_(dropped - 1).clamp_(0, 1).mul_(256 / (256 - dropped))
