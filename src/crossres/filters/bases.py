"""Laplace-transform filters: ``f(z)`` is the integral of ``exp(-t z)`` against a finite measure on ``t >= 0``."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Filter(ABC):
    """A Laplace-transform filter."""

    @abstractmethod
    def __call__(self, z: Tensor) -> Tensor:
        """The scalar function, on a real or complex tensor of eigenvalues."""

    @abstractmethod
    def apply(self, operator: Any, x: Tensor) -> Tensor:
        """``f(L) x``."""

    @abstractmethod
    def integrate(self, function: Callable[[float], float]) -> float:
        """The integral of ``function(t)`` against the absolute value of the filter's measure."""

    @property
    def total_mass(self) -> float:
        """The total variation of the measure."""
        return self.integrate(lambda t: 1.0)

    @property
    def at_infinity(self) -> float:
        """The limit of ``f(z)`` for large ``z``: the measure's mass at ``t = 0``."""
        return float(self(torch.tensor(1e300, dtype=torch.float64)))


@dataclass(frozen=True)
class Resolvent(Filter):
    """``(z + shift)^-power``."""

    shift: float = 1.0
    power: int = 1

    def __call__(self, z: Tensor) -> Tensor:
        return (z + self.shift) ** -self.power

    def apply(self, operator: Any, x: Tensor) -> Tensor:
        return operator.resolvent(x, self.shift, self.power)

    def integrate(self, function: Callable[[float], float]) -> float:
        if self.power == 0:
            return function(0.0)
        u = np.exp(np.arange(-30, 5.1, 0.25))
        weights = 0.25 * u**self.power * np.exp(-u) / math.factorial(self.power - 1) / self.shift**self.power
        return float(sum(w * function(t) for t, w in zip(u / self.shift, weights, strict=True)))


@dataclass(frozen=True)
class Heat(Filter):
    """``exp(-t z)``."""

    t: float = 1.0

    def __call__(self, z: Tensor) -> Tensor:
        return torch.exp(-self.t * z)

    def apply(self, operator: Any, x: Tensor) -> Tensor:
        return operator.heat(x, self.t)

    def integrate(self, function: Callable[[float], float]) -> float:
        return function(self.t)


def resolvent_basis(shift: float = 1.0, powers: Iterable[int] = (1, 2)) -> list[Filter]:
    """``(z + shift)^-k`` for each ``k`` in ``powers``."""
    return [Resolvent(shift, power) for power in powers]


def heat_basis(times: Iterable[float] = (1.0, 2.0)) -> list[Filter]:
    """``exp(-t z)`` for each ``t`` in ``times``."""
    return [Heat(t) for t in times]
