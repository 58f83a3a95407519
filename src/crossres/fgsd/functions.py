"""The functions ``f`` that pick a member of the family."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossres.filters import Heat, Resolvent

SpectralFunction = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Polyharmonic:
    """``z^-power``: harmonic for 1, biharmonic for 2. Whole powers need no eigendecomposition."""

    power: float = 1

    def __post_init__(self) -> None:
        if not 0 < self.power < math.inf:
            raise ValueError(f"power must be positive and finite, got {self.power}")

    def __call__(self, z: Tensor) -> Tensor:
        return z**-self.power


NAMED: dict[str, SpectralFunction] = {
    "harmonic": Polyharmonic(1),
    "biharmonic": Polyharmonic(2),
    "heat": Heat(),
    "resolvent": Resolvent(),
}


def resolve(f: str | SpectralFunction) -> SpectralFunction:
    """The function that a name stands for; a function stands for itself."""
    if callable(f):
        return f
    if f not in NAMED:
        raise ValueError(
            f"unknown spectral distance {f!r}: choose from {', '.join(NAMED)}, "
            "or pass a function of the eigenvalues, such as crossres.fgsd.Polyharmonic(3)"
        )
    return NAMED[f]


def evaluate(f: SpectralFunction, eigenvalues: np.ndarray) -> np.ndarray:
    """``f`` at positive eigenvalues, checked to give a squared distance."""
    values = np.asarray(f(torch.tensor(eigenvalues, dtype=torch.float64)), dtype=np.float64)
    if values.shape != eigenvalues.shape or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError("f must give one finite, non-negative value for each eigenvalue")
    return values
