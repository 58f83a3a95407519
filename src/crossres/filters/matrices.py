"""The matrices of filters on a batch of small graphs, all from one eigendecomposition a graph."""

from collections.abc import Sequence

import torch
from torch import Tensor

from crossres.filters.bases import Filter

TOLERANCE = 1e-9


def filter_matrices(adjacency: Tensor, mass: Tensor, filters: Sequence[Filter]) -> tuple[Tensor, Tensor]:
    """``f(L)`` for each filter as ``(B, n, K, n)``, and for which graphs that is exact. Inputs are float64.

    It is a resolvent that is decomposed, since the rounding of a stiff ``L`` itself would swamp its slow modes.
    Directed graphs have no orthogonal eigenvectors, and a heavy edge can round its ends' other edges off the
    diagonal. The second shows as filters that do not keep constants. Those graphs need ``Laplacian.apply``.
    """
    shift, root = _shift(filters), mass.sqrt().unsqueeze(-1)
    shifted = (torch.diag_embed(adjacency.sum(-1) + shift * mass) - adjacency) / (root * root.mT)
    factor, failed = torch.linalg.cholesky_ex(shifted)
    exact = (failed == 0) & torch.isclose(adjacency, adjacency.mT, rtol=1e-12, atol=0).all(-1).all(-1)
    factor[~exact] = torch.eye(mass.shape[-1], dtype=mass.dtype)
    values, vectors = torch.linalg.eigh(torch.cholesky_inverse(factor))
    rates = (1 / values.clamp(min=1e-300) - shift).clamp(min=0)
    left, right = vectors / root, (vectors * root).mT
    matrices = torch.stack([(left * f(rates).unsqueeze(-2)) @ right for f in filters], dim=-2)
    at_zero = torch.cat([f(rates.new_zeros(1)) for f in filters])
    return matrices, exact & ((matrices.sum(-1) - at_zero).abs() <= TOLERANCE * at_zero.abs()).all(-1).all(-1)


def _shift(filters: Sequence[Filter]) -> float:
    """Midway, in logarithms, between the rates at which the filters have changed by half."""
    rates = torch.logspace(-30, 30, 61, dtype=torch.float64)
    changes = torch.stack([(f(rates) - f(rates[:1])).abs() for f in filters])
    halves = (changes > changes.amax(1, keepdim=True) / 2).int().argmax(1)[changes.any(1)]
    return float((rates[halves.min()] * rates[halves.max()]).sqrt()) if len(halves) else 1.0
