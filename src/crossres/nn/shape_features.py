"""What the positions of a graph's nodes say about its shape, whatever its pose and resolution."""

from collections.abc import Sequence

import torch
from torch import Tensor


def centred(pos: Tensor, mass: Tensor) -> Tensor:
    return pos - mean(pos, mass)


def mean(x: Tensor, mass: Tensor) -> Tensor:
    """From ``(..., n, F)`` to ``(..., 1, F)``, weighted by ``mass``, ``(..., n, 1)``."""
    return (mass / mass.sum(-2, keepdim=True)).mT @ x


def shape_vectors(smoothed: Sequence[Tensor], times: Sequence[float], mass: Tensor) -> Tensor:
    """``(..., n, 3, len(times) + 3)`` vectors of about unit length, which turn with the shape.

    Args:
        smoothed: The centred positions after diffusion for each of the rising ``times``.

    The difference between two times points along the normal, by the curvature at that scale. The others are the
    position, its image under the shape's covariance, and two directions in which the shape is skewed.
    """
    bands = [(a - b) / (0.5 * t**0.5) for a, b, t in zip(smoothed, smoothed[1:], times[1:], strict=False)]
    radius = mean(smoothed[0].square().sum(-1, keepdim=True), mass).sqrt()
    position = smoothed[0] / radius.clamp(min=0.1)  # a shape may have shrunk to a point
    covariance = (position * mass / mass.sum(-2, keepdim=True)).mT @ position
    stretched = position @ covariance
    skews = [mean(position * v.square().sum(-1, keepdim=True), mass) for v in (position, bands[0])]
    return torch.stack([*bands, position, stretched, *(4 * skew.expand_as(position) for skew in skews)], -1)


def invariants(vectors: Tensor) -> Tensor:
    """The inner products of all pairs of ``m`` vectors, and the volumes of consecutive triples, which tell a shape
    from its mirror image: ``m (m + 3) / 2`` numbers."""
    first, second = torch.triu_indices(vectors.shape[-1], vectors.shape[-1])
    volumes = triple(vectors, vectors.roll(1, -1), vectors.roll(2, -1))
    return torch.cat([(vectors.mT @ vectors)[..., first, second], volumes], -1).asinh()


def triple(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """``a . (b x c)`` for vectors of shape ``(..., 3, m)``."""
    (ax, ay, az), (bx, by, bz), (cx, cy, cz) = a.unbind(-2), b.unbind(-2), c.unbind(-2)
    return ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
