"""Fixed operators that tell a node how its neighbours lie around it: by distance, and by direction."""

import torch
from torch import Tensor

from crossres.nn.sharp_operator import BOND

SHORT_BOND = 2.0  # Bohr: nearer neighbours weigh no more
DEGREES = (3, 5)  # how many spherical harmonics there are of degree 1 and of degree 2


def between(pos: Tensor) -> Tensor:
    """From positions ``(..., n, 3)`` to the vectors ``(..., n, 3, n)`` from each node to each other."""
    return pos.mT.unsqueeze(-3) - pos.unsqueeze(-1)


def harmonics(directions: Tensor) -> Tensor:
    """Real spherical harmonics of degrees 1 and 2, for unit vectors ``(..., 3, n)``. Each degree has norm one."""
    x, y, z = directions.unbind(-2)
    second = [3**0.5 * value for value in (x * y, y * z, x * z, (x * x - y * y) / 2)]
    return torch.stack([x, y, z, *second, 1.5 * z * z - 0.5], -2)


def placed(distances: Tensor, shortest: float, cutoff: float, falloff: float) -> tuple[Tensor, Tensor]:
    """Each distance's place, from 0 at ``shortest`` to 1 at ``cutoff``, and a window that closes smoothly there.

    Places are even in the reciprocal distance, so that shells are thinnest among the bonds.
    """
    place = (1 / shortest - 1 / distances.clamp(shortest / 2, cutoff)) / (1 / shortest - 1 / cutoff)
    fading = (BOND / distances.clamp(min=SHORT_BOND)) ** falloff
    return place, fading * (1 - (distances / cutoff).clamp(max=1) ** 2) ** 2


def shells(place: Tensor, count: int) -> Tensor:
    """From ``(..., n, 1, n)`` to Gaussians ``(..., n, count, n)``."""
    steps = count * place - torch.arange(count, device=place.device).unsqueeze(-1)
    return (-0.5 * steps.square()).clamp(min=-30).exp()  # subnormal floats are slow
