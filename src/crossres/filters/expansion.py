"""A filter as a polynomial in a variable ``w`` that maps the spectrum into the unit disc.

The variable is ``w = 1 - 2 z / bound``, one sparse product a term, or the Cayley transform
``w = (shift - z) / (shift + z)``, one linear solve a term but a degree that ignores stiffness. Real
spectra get Chebyshev polynomials, others plain powers. All four expansions are one FFT on the unit circle.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossres.filters.bases import Filter, sample

FINEST = 1e-13  # relative to the filter's size; rounding hides coefficients below it
_SPOT_CHECKS = np.append(0, np.logspace(-14, 0, 57))


@dataclass(frozen=True)
class Expansion:
    """``f(z) = sum_k coefficients[k] p_k(w)``, to within ``error``.

    ``shift`` is that of the Cayley transform, or ``None`` for the affine variable. The coefficients
    are differentiable in the filter's parameters.
    """

    coefficients: Tensor
    error: float
    shift: float | None

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1


def expand(
    f: Filter, bound: float, real: bool, tol: float, max_degree: int, shift: float | None = None
) -> Expansion | None:
    """The shortest expansion within ``tol * min(1, max |f|)``, or ``None`` if it passes ``max_degree``."""
    z = bound * _SPOT_CHECKS
    expected = sample(f, torch.from_numpy(z)).detach().numpy()
    if not np.isfinite(expected).all():
        raise ValueError(f"the filter {f!r} is not finite on the spectrum, which lies in [0, {bound:.3g}]")
    size = float(np.abs(expected).max())
    error = max(tol * min(1.0, size), FINEST * size)
    w = 1 - 2 * z / (bound if shift is None else z + shift)

    terms = 64
    while True:
        coefficients = _coefficients(f, bound, real, shift, terms)
        values = coefficients.detach().numpy()
        count = max(1, int((np.cumsum(np.abs(values[::-1])) > error).sum()))
        if count <= 0.75 * terms:
            # A feature that falls between the samples also leaves a small tail, so look between them.
            k = np.arange(count)[:, None]
            found = values[:count] @ (np.cos(k * np.arccos(w)) if real else w**k)
            if np.abs(found - expected).max() <= 2 * error:
                return Expansion(coefficients[:count], error, shift) if count <= max_degree + 1 else None
        if 0.75 * terms > max_degree:
            return None
        terms *= 4


def expand_in_resolvent(f: Filter, bound: float, real: bool, tol: float, max_degree: int) -> Expansion | None:
    """The shortest Cayley expansion. Shifts are powers of 4, so that similar filters share a solver."""
    z = 4.0 ** (math.ceil(math.log(bound, 4)) + torch.arange(-40, 1, dtype=torch.float64))
    change = (sample(f, z) - sample(f, z[-1:])).detach().abs()
    scale = float(z[change >= 0.1 * change.max()][-1])  # where the filter has nearly settled
    best = None
    for factor in (4, 16, 1, 1 / 4, 1 / 16, 1 / 256):
        limit = max_degree if best is None else best.degree - 1
        best = expand(f, bound, real, tol, limit, scale * factor) or best
    return best


def _coefficients(f: Filter, bound: float, real: bool, shift: float | None, terms: int) -> Tensor:
    half_step = math.pi / (2 * terms)  # samples avoid w = -1, where the Cayley transform has its pole
    angle = 2 * math.pi * np.fft.fftfreq(2 * terms) + half_step
    u = np.sin(angle / 2) ** 2 if real else -np.expm1(1j * angle) / 2  # (1 - w) / 2, without cancellation
    z = bound * u if shift is None else shift * u / (1 - u)
    phase = np.exp(-1j * half_step * np.arange(terms)) / (2 * terms)
    if real:
        phase[1:] *= 2
    return (torch.fft.fft(sample(f, torch.from_numpy(z)))[:terms] * torch.from_numpy(phase)).real
