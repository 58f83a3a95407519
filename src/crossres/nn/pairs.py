"""GATv2's scores, whose ``n x n x F`` intermediate would otherwise dominate time and memory."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

BLOCK = 2**18  # entries of the intermediate that a CPU's cache holds


def pair_scores(floor: Tensor, source: Tensor, weights: Tensor, edge: Tensor, attention: Tensor) -> Tensor:
    """``attention . max(floor_i, source_j + weights_ij edge)`` for all ``i`` and ``j``.

    Shapes: ``floor`` and ``source`` are ``(B, n, F)``, ``weights`` (a constant) and the result ``(B, n, n)``,
    ``edge`` and ``attention`` ``(F,)``.
    """
    return _PairScores.apply(floor, source, weights, edge, attention)


def _blocks(floor: Tensor, source: Tensor, weights: Tensor, edge: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Slices of the batch, with both arguments of the maximum. The axes are ``i``, graph, ``j``, feature."""
    graphs, nodes, features = source.shape
    step = graphs if source.is_cuda else max(1, BLOCK // (nodes * nodes * features))
    floor, weights = floor.transpose(0, 1).unsqueeze(2), weights.transpose(0, 1).unsqueeze(3)
    for start in range(0, graphs, step):
        part = slice(start, start + step)
        pairs = source.new_empty(nodes, *source[part].shape)
        yield part, floor[:, part], torch.addcmul(source[part], weights[:, part], edge, out=pairs)


class _PairScores(torch.autograd.Function):
    """Works through the batch in blocks, and recomputes the intermediate instead of storing it."""

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        scores = [pairs.clamp_min_(floor) @ inputs[4] for _, floor, pairs in _blocks(*inputs[:4])]
        return torch.cat(scores, dim=1).transpose(0, 1).contiguous()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        floor, source, weights, edge, attention = ctx.saved_tensors
        grad = grads[0]
        along_rows = torch.stack([grad, grad * weights], dim=2).transpose(0, 1)
        along_columns = grad.mT.contiguous().unsqueeze(2)
        rows, columns = [], []
        for part, bound, pairs in _blocks(floor, source, weights, edge):
            above = pairs.gt_(bound)
            rows.append(along_rows[:, part] @ above)
            columns.append(along_columns[part].flatten(0, 1) @ above.flatten(1, 2).transpose(0, 1))
        by_row, by_pair = torch.cat(rows, dim=1).transpose(0, 1).unbind(2)
        by_floor, by_source = grad.sum(2, keepdim=True) - by_row, torch.cat(columns).view_as(source)
        by_edge = by_pair.sum((0, 1))
        by_attention = (by_floor * floor + by_source * source).sum((0, 1)) + by_edge * edge
        return by_floor * attention, by_source * attention, None, by_edge * attention, by_attention

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
        slices = [
            [x] * info.batch_size if dim is None else x.unbind(dim) for x, dim in zip(inputs, in_dims, strict=True)
        ]
        return torch.stack([_PairScores.apply(*arguments) for arguments in zip(*slices, strict=True)]), 0
