"""Solves with ``L + shift`` to a stated accuracy, whatever the method underneath."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from crossres.filters.system import EPS, SolverError, System

MAX_REFINEMENTS = 12
MIXED_PRECISION_NODES = 20_000  # from here on, an iteration waits for memory and float32 is much faster


class Solver(ABC):
    """Iterative refinement around an approximate solve.

    A float64 solve alone loses a digit for each decade of stiffness, since rounding the diagonal
    blurs weak edges. Residuals from ``System.multiply`` do not, so corrections restore those digits.
    """

    def __init__(self, system: System, shift: float) -> None:
        self.system, self.shift = system, shift
        self.stiffness = system.bound / shift
        self.finest = 0.0  # the smallest reduction that `_approximate` attempts

    @abstractmethod
    def solve(self, x: Tensor, tol: float) -> Tensor:
        """``(L + shift)^-1 x``, with an error of at most ``tol * |x| / shift``."""

    @abstractmethod
    def _approximate(self, x: Tensor, reduction: float) -> Tensor:
        """A solve that aims at a residual of ``reduction * |x|``."""

    def _residual(self, x: Tensor, y: Tensor, tol: float) -> Tensor:
        precise = 100 * EPS[torch.float64] * self.stiffness > tol
        return self.system.multiply(y, precise).add_(y, alpha=self.shift).neg_().add_(x)

    def _refined(self, x: Tensor, tol: float) -> Tensor:
        size = self.system.norm(x)
        if not math.isfinite(size):
            return torch.full_like(x, math.nan)
        goal = tol * size / self.system.growth  # a residual this small proves the error small
        y = self._approximate(x.double(), 0.8 * tol / self.system.growth)
        for _ in range(MAX_REFINEMENTS):
            residual = self._residual(x, y, tol)
            if (left := self.system.norm(residual)) <= goal:
                return y.to(x.dtype)
            if not math.isfinite(left):
                break
            # On a stiff graph, merely rounding y leaves a large residual. The correction tells the error.
            reduction = 0.5 * goal / left
            correction = self._approximate(residual, reduction)
            y += correction
            if reduction >= self.finest and self.shift * self.system.norm(correction) <= tol * size:
                return y.to(x.dtype)
        raise SolverError(
            f"the solve missed its tolerance of {tol:.1e} at a stiffness of {self.stiffness:.1e}; "
            "merge the most tightly bound nodes with coarsen(), or use a larger shift or shorter time"
        )


class DirectSolver(Solver):
    """A factorisation. Its error is measured once, and solves are refined only if that is too large."""

    def __init__(self, system: System, shift: float, inverse: Callable[[Tensor], Tensor]) -> None:
        super().__init__(system, shift)
        self.inverse = inverse
        self.errors: dict[torch.dtype, float] = {}

    def solve(self, x: Tensor, tol: float) -> Tensor:
        for dtype in (x.dtype, torch.float64):
            if self._suffices(dtype, tol):
                return self.inverse(x.to(dtype)).to(x.dtype)
        return self._refined(x, tol)

    def _suffices(self, dtype: torch.dtype, tol: float) -> bool:
        if 1000 * EPS[dtype] * (1 + self.stiffness) * self.system.growth <= tol:  # too wide a margin to need measuring
            return True
        if dtype not in self.errors:
            self.errors[dtype] = self._measure(dtype)
        return self.errors[dtype] <= tol

    def _approximate(self, x: Tensor, reduction: float) -> Tensor:
        return self.inverse(x)

    def _measure(self, dtype: torch.dtype) -> float:
        """Four times the worst error at any node, for a constant and a random signal."""
        x = torch.rand(self.system.size, 2, generator=torch.Generator().manual_seed(0), dtype=dtype) * 2 - 1
        x[:, 0] = 1
        y = self.inverse(x).double()
        correction = self.inverse(self._residual(x, y, max(1e-9, 10 * EPS[dtype])))
        return 4 * self.shift * float(correction.abs().max()) * self.system.growth


class IterativeSolver(Solver):
    """A Krylov iteration. Every solve is checked against its true residual."""

    def __init__(self, system: System, shift: float) -> None:
        from crossres.filters.krylov import ConjugateGradients, Gcrot

        super().__init__(system, shift)
        self.iterate = (ConjugateGradients if system.symmetric else Gcrot)(system, shift)
        single = EPS[torch.float32]
        if system.symmetric and system.size >= MIXED_PRECISION_NODES and single * self.stiffness < 0.05:
            self.finest = 0.5 * single * (1 + system.typical_rate / shift)

    def solve(self, x: Tensor, tol: float) -> Tensor:
        return self._refined(x, tol)

    def _approximate(self, x: Tensor, reduction: float) -> Tensor:
        if not (size := self.system.norm(x)):
            return torch.zeros_like(x)
        unit = (x / size).to(torch.float32 if self.finest else torch.float64)
        return self.iterate(unit, max(reduction, self.finest)).double().mul_(size)
