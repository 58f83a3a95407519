"""Attention's work on all pairs of nodes: plain torch on a GPU and for small inputs, else compiled loops."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SLOPE = 0.2  # of the leaky ReLU
FEW = 2**16  # less work than this does not repay loading the compiled loops
LANES = 32  # and fewer small matrices than this do not fill a vector register often enough


def pair_scores(target: Tensor, source: Tensor, weights: Tensor, edge: Tensor, attention: Tensor) -> Tensor:
    """``attention . leaky_relu(target_i + source_j + weights_ij edge)``, which is exact where ``weights_ij != 0``.

    Shapes: ``target`` and ``source`` are ``(B, n, F)``, ``weights`` (a constant) and the result ``(B, n, n)``,
    ``edge`` and ``attention`` ``(F,)``.
    """
    if _compiled(source, target, weights, work=weights.numel() * len(edge)):
        return _PairScores.apply(*(x.unsqueeze(0) for x in (target, source, weights, edge, attention))).squeeze(0)
    return F.leaky_relu(target.unsqueeze(-2) + source.unsqueeze(-3) + weights.unsqueeze(-1) * edge, SLOPE) @ attention


def lane_product(left: Tensor, right: Tensor) -> Tensor:
    """Many small matrix products, which the last axis counts: ``(i, j, L)`` and ``(j, k, L)`` to ``(i, k, L)``."""
    if left.shape[-1] >= LANES and _compiled(left, right, work=left.numel() * right.shape[1]):
        return _LaneProduct.apply(left.unsqueeze(0), right.unsqueeze(0)).squeeze(0)
    return torch.einsum("ijl,jkl->ikl", left, right)


def _compiled(*tensors: Tensor, work: int) -> bool:
    return work >= FEW and all(x.is_cpu and x.dtype == torch.float32 for x in tensors)


def _loops(name: str, *arguments: Tensor | float) -> Any:
    from crossres.nn import pair_loops  # Numba takes half a second to import

    return getattr(pair_loops, name)(
        *(x if isinstance(x, float) else x.detach().contiguous().numpy() for x in arguments)
    )


class _Seeded(torch.autograd.Function):
    """A function whose inputs and output have a first axis of seeds, into which ``vmap`` folds its own."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @classmethod
    def vmap(cls, info: Any, in_dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
        folded = [
            (x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)).flatten(0, 1).contiguous()
            for x, dim in zip(inputs, in_dims, strict=True)
        ]
        return cls.apply(*folded).unflatten(0, (info.batch_size, -1)), 0


class _PairScores(_Seeded):
    """Never holds the ``n x n x F`` intermediate, which would dominate time and memory."""

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        return torch.from_numpy(_loops("scores", *inputs, SLOPE))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _loops("score_gradients", *ctx.saved_tensors, SLOPE, grads[0])
        target, source, edge, attention = map(torch.from_numpy, gradients)
        return target, source, None, edge, attention


class _LaneProduct(_Seeded):
    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        return torch.from_numpy(_loops("lane_product", *inputs))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, _loops("lane_gradients", *ctx.saved_tensors, grads[0])))
