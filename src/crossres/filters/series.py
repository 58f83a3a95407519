"""Applies an expansion to features by its three-term recurrence, and differentiates it."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from crossres.filters.expansion import Expansion
from crossres.filters.solver import Solver
from crossres.filters.system import EPS, SolverError, System

State = tuple[Tensor, Tensor]
LONG = 32  # more products than this repay renumbering the nodes


class Series:
    """``sum_k c_k v_k`` with ``v_0 = x`` and ``v_(k+1) = a_k W v_k + b_k v_(k-1)``.

    ``W`` is the expansion's variable as an operator. A Cayley expansion needs the ``solver`` for its shift.
    """

    def __init__(self, system: System, expansion: Expansion, solver: Solver | None = None) -> None:
        self.system, self.expansion, self.solver = system, expansion, solver
        self.coefficients: list[float] = expansion.coefficients.tolist()
        self.degree = expansion.degree
        # An error in v_k reaches term j magnified at most j - k + 1 times, so late solves may be rough.
        sizes = np.abs(self.coefficients)
        influence = np.cumsum(np.cumsum(sizes[::-1]))[::-1] + 1e-300
        self.tolerances = np.minimum(expansion.error / (4 * math.sqrt(len(sizes)) * influence), 1e-2)
        self.single = EPS[torch.float32] * influence[0] * max(1, self.degree / 16) <= expansion.error

    def apply(self, x: Tensor) -> Tensor:
        if self.solver is None and self.degree > LONG and self.system.localised:
            system, there, back = self.system.localised
            return Series(system, self.expansion).apply(x.index_select(0, there)).index_select(0, back)
        start = x if self.single else x.double()
        out = start * self.coefficients[0]
        state = torch.zeros_like(start), start.clone()
        for k in range(self.degree):
            state = self._advance(state, k, self.tolerances[k + 1])
            out.add_(state[1], alpha=self.coefficients[k + 1])
        unproven = self.system.symmetric and self.system.degree is None  # a Laplacian is semi-definite
        if unproven and self.system.norm(state[1]) > 1.5 * self.system.norm(x):
            raise SolverError("the series diverges: the operator is not positive semi-definite")
        return out.to(x.dtype)

    def sensitivities(
        self, adjoint: "Series", x: Tensor, y: Tensor, grad_y: Tensor, grad_x: Tensor, entries: bool
    ) -> tuple[Tensor | None, Tensor]:
        """The gradients of the entries of ``L``, if asked for, and of the coefficients."""
        x, grad_y, tol = x.double(), grad_y.double(), self.tolerances[0]
        state = torch.zeros_like(x), x.clone()
        grad_coefficients = x.new_zeros(self.degree + 1)
        if not entries:
            for k in range(self.degree + 1):
                state = self._advance(state, k - 1, tol) if k else state
                grad_coefficients[k] = (grad_y * state[1]).sum()
            return None, grad_coefficients

        # Clenshaw's recurrence on the adjoint yields the gradient of each v_k, last first.
        grad_entries = x.new_zeros(len(self.system.values))
        source = self.system.weigh(grad_y, -1)
        dual = torch.zeros_like(x), torch.zeros_like(x)
        for k, term in self._backwards(state, 0, self.degree + 1, tol):
            grad_coefficients[k] = (grad_y * term).sum()
            a, b = self._recurrence(k)[0], self._recurrence(k + 1)[1]
            if k < self.degree:
                grad_entries += a * self._differential(adjoint, dual[1], term, tol)
                dual = adjoint._step(dual, a, b, tol)
            dual[1].add_(source, alpha=self.coefficients[k])
        return grad_entries, grad_coefficients

    def _recurrence(self, k: int) -> tuple[int, int]:
        return (2, -1) if self.system.symmetric and k else (1, 0)

    def _advance(self, state: State, k: int, tol: float) -> State:
        return self._step(state, *self._recurrence(k), tol)

    def _step(self, state: State, a: int, b: int, tol: float) -> State:
        """Overwrites the older of two terms with the next one."""
        old, new = state
        if self.solver is None:
            return new, old.addmm_(self.system.contraction[new.dtype], new, alpha=a, beta=b)
        solved = self.solver.solve(new, tol)
        return new, old.mul_(b).sub_(new, alpha=a).add_(solved, alpha=2 * a * self.solver.shift)

    def _differential(self, adjoint: "Series", left: Tensor, right: Tensor, tol: float) -> Tensor:
        """The gradient of ``<left, W right>`` in the entries of ``L``."""
        factor = -2 / self.system.bound
        if self.solver is not None and adjoint.solver is not None:
            left, right = adjoint.solver.solve(left, tol), self.solver.solve(right, tol)
            factor = -2 * self.solver.shift
        return factor * self.system.sample(self.system.weigh(left), right)

    def _backwards(self, state: State, start: int, stop: int, tol: float) -> Iterator[tuple[int, Tensor]]:
        """Terms ``stop - 1`` down to ``start``, recomputed by bisection so that few are held at once."""
        while stop - start > 1:
            middle = (start + stop) // 2
            ahead = state[0].clone(), state[1].clone()
            for k in range(start, middle):
                ahead = self._advance(ahead, k, tol)
            yield from self._backwards(ahead, middle, stop, tol)
            stop = middle
        yield start, state[1]
