"""GATv2's scores, whose ``n x n x F`` intermediate would otherwise dominate time and memory."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

BLOCK = 2**19  # entries of the intermediate that a CPU's cache holds


def pair_scores(floor: Tensor, source: Tensor, weights: Tensor, edge: Tensor, attention: Tensor) -> Tensor:
    """``attention . max(floor_i, source_j + weights_ij edge)`` for all ``i`` and ``j``.

    Shapes: ``floor`` and ``source`` are ``(B, n, F)``, ``weights`` (a constant) and the result ``(B, n, n)``,
    ``edge`` and ``attention`` ``(F,)``.
    """
    return _PairScores.apply(*(x.unsqueeze(0) for x in (floor, source, weights, edge, attention))).squeeze(0)


def _blocks(
    floor: Tensor, source: Tensor, weights: Tensor, edge: Tensor
) -> Iterator[tuple[int, slice, Tensor, Tensor]]:
    """Each seed's graphs in slices, with both arguments of the maximum. Their axes are ``i``, graph, ``j``, feature."""
    seeds, graphs, nodes, features = source.shape
    count = 1 if source.is_cuda else -(-graphs * nodes * nodes * features // BLOCK)
    step = -(-graphs // count)
    floor, weights = floor.transpose(1, 2).unsqueeze(3), weights.transpose(1, 2).contiguous().unsqueeze(4)
    scratch = source.new_empty(nodes * step * nodes * features)
    for seed in range(seeds):
        for start in range(0, graphs, step):
            part = slice(start, start + step)
            pairs = scratch[: nodes * min(step, graphs - start) * nodes * features].view(nodes, -1, nodes, features)
            torch.addcmul(source[seed, part], weights[seed, :, part], edge[seed], out=pairs)
            yield seed, part, floor[seed, :, part], pairs


class _PairScores(torch.autograd.Function):
    """Takes a first dimension of seeds. It works in blocks, and recomputes the intermediate instead of storing it."""

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        scores = [pairs.clamp_min_(floor) @ inputs[4][seed] for seed, _, floor, pairs in _blocks(*inputs[:4])]
        return torch.cat(scores, dim=1).transpose(0, 1).reshape(inputs[2].shape)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        floor, source, weights, edge, attention = ctx.saved_tensors
        grad = grads[0]
        along_rows = torch.stack([grad, grad * weights], dim=3).transpose(1, 2)
        along_columns = grad.mT.contiguous().unsqueeze(3)
        by_floor, by_source, by_edge = torch.empty_like(source), source.new_empty(source.shape), torch.zeros_like(edge)
        for seed, part, bound, pairs in _blocks(floor, source, weights, edge):
            above = pairs.gt_(bound)
            rows = along_rows[seed, :, part] @ above
            by_floor[seed, part] = rows[:, :, 0].transpose(0, 1)
            by_edge[seed] += rows[:, :, 1].sum((0, 1))
            columns = along_columns[seed, part].flatten(0, 1), above.flatten(1, 2).transpose(0, 1)
            torch.bmm(*columns, out=by_source[seed, part].view(-1, 1, source.shape[-1]))
        by_floor.neg_().add_(grad.sum(3, keepdim=True))
        by_attention = (by_floor * floor).addcmul_(by_source, source).sum((1, 2)) + by_edge * edge
        gain = attention[:, None, None]
        return by_floor.mul_(gain), by_source.mul_(gain), None, by_edge * attention, by_attention

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
        """Folds the mapped dimension into the seeds."""
        folded = [
            (x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)).flatten(0, 1)
            for x, dim in zip(inputs, in_dims, strict=True)
        ]
        return _PairScores.apply(*folded).unflatten(0, (info.batch_size, -1)), 0
