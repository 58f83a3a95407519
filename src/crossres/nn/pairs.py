"""GATv2's scores, whose ``n x n x F`` intermediate would otherwise dominate time and memory."""

from typing import Any

import torch
from torch import Tensor

BLOCK = 2**18  # entries of the intermediate that a CPU's cache holds


def rectified_scores(
    target: Tensor, source: Tensor, weights: Tensor, edge: Tensor, attention: Tensor
) -> Tensor:
    """``attention . relu(target_i + source_j + weights_ij edge)`` for all ``i`` and ``j``.

    Shapes: ``target`` and ``source`` are ``(B, n, F)``, ``weights`` (a constant) and the result ``(B, n, n)``,
    ``edge`` and ``attention`` ``(F,)``.
    """
    per_graph = (len(target), -1)
    return _RectifiedScores.apply(
        target, source, weights, edge.expand(per_graph), attention.expand(per_graph)
    )


def _blocks(*tensors: Tensor) -> Any:
    """The tensors in slices of graphs, each preceded by ``relu(target_i + source_j + weights_ij edge)``."""
    graphs, nodes, features = tensors[0].shape
    step = graphs if tensors[0].is_cuda else max(1, BLOCK // (nodes * nodes * features))
    for block in zip(*(tensor.split(step) for tensor in tensors), strict=True):
        target, source, weights, edge = block[:4]
        hidden = target.unsqueeze(2) + source.unsqueeze(1)
        hidden.view(len(edge), -1, features).baddbmm_(weights.flatten(1).unsqueeze(2), edge.unsqueeze(1))
        yield hidden.relu_(), *block


class _RectifiedScores(torch.autograd.Function):
    """Works through the batch in blocks, and recomputes the intermediate instead of storing it."""

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        scores = [
            attention.unsqueeze(1) @ hidden.flatten(1, 2).mT for hidden, *_, attention in _blocks(*inputs)
        ]
        return torch.cat(scores).view_as(inputs[2])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        target, source, weights, edge, attention = ctx.saved_tensors
        sums = []
        for hidden, _, _, weight, _, grad in _blocks(target, source, weights, edge, grads[0]):
            flow = hidden.sign_().mul_(grad.unsqueeze(-1))
            sums.append((flow.sum(2), flow.sum(1), weight.flatten(1).unsqueeze(1) @ flow.flatten(1, 2)))
        by_target, by_source, by_edge = (torch.cat(parts) for parts in zip(*sums, strict=True))
        by_edge, gain = by_edge.squeeze(1), attention.unsqueeze(1)
        by_attention = (by_target * target + by_source * source).sum(
            1
        ) + by_edge * edge  # relu(z) = z relu'(z)
        return by_target * gain, by_source * gain, None, by_edge * attention, by_attention

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
        """Folds the mapped dimension into the batch."""
        folded = [
            (x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)).flatten(0, 1)
            for x, dim in zip(inputs, in_dims, strict=True)
        ]
        return _RectifiedScores.apply(*folded).unflatten(0, (info.batch_size, -1)), 0
