"""Chooses a back end for each filter on one operator, and keeps what it has prepared."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, TypeGuard

import torch
from torch import Tensor

from crossres.filters.autograd import FEATURES_ONLY, Filtered, Inverse, Plan, untransformed
from crossres.filters.bases import Filter, Heat, Resolvent, check_no_tangent, number, sample
from crossres.filters.expansion import Expansion, expand, expand_in_resolvent
from crossres.filters.series import Series
from crossres.filters.solver import DirectSolver, IterativeSolver, Solver
from crossres.filters.system import EPS, Memo, SolverError, System

if TYPE_CHECKING:
    from crossres.filters.squaring import Blocks

BACKENDS = ("auto", "dense", "polynomial", "factor", "iterative")
TOLERANCE = {torch.float32: 1e-4, torch.float64: 1e-6}
SMALL = 256  # up to this many nodes, the dense back end is used, and float64 gets SMALL_TOLERANCE
SMALL_TOLERANCE = 1e-10
CHEAP_FACTORS = 20_000  # up to this many nodes, a few solves repay sparse factors
SOLVE_COST = 32  # a linear solve costs about as much as this many sparse products
SERIES_SOLVES = 16  # the usual length of a series in the resolvent
MAX_SOLVES = 700
MAX_PRODUCTS = 190_000
MAX_COMPONENT = 2048  # for scaling and squaring


class Engine:
    """Applies filters to the operator ``system``. See ``docs/filters.md`` for the back ends."""

    def __init__(self, system: System, backend: str, tol: float | None) -> None:
        self.system, self.backend, self.tol = system, backend, tol
        self.expansions = Memo(256)
        self.solvers = Memo(min(64, max(4, 4_000_000 // (system.size + 1))))
        self.exponentials = Memo(16)

    @cached_property
    def adjoint(self) -> "Engine":
        return Engine(self.system.transpose(), self.backend, self.tol)

    def fresh(self) -> "Engine":
        """The same engine with nothing prepared."""
        return Engine(replace(self.system), self.backend, self.tol)

    def apply(self, f: Filter, x: Tensor, weights: tuple[Tensor, Tensor] | None) -> Tensor:
        """``f(L) x`` for a matrix ``x``. ``weights``: the entries of ``L`` and the mass, to differentiate."""
        entries = None if weights is None else weights[0]
        if isinstance(f, Resolvent):
            shift, tol = number(f.shift), self._resolvent_tolerance(f, x.dtype)
            tracked = f.shift.double().reshape(()).cpu() if _is_tracked(f.shift) else None
            for _ in range(f.power):
                x = self._run(lambda engine: engine._inverse(shift, tol), x, entries, tracked)
            return x if f.power else x.clone()
        value = sample(f, torch.ones(1, dtype=torch.float64))
        check_no_tangent(value, "a filter's parameters")
        expansion = untransformed(partial(self._checked_expansion, f, x.dtype, weights, value.requires_grad), value)
        if expansion is not None:
            return self._run(lambda engine: engine._series(expansion), x, entries, expansion.coefficients)
        assert isinstance(f, Heat)
        return self._squared(f, x, weights)

    def choice(self, f: Filter, dtype: torch.dtype) -> str:
        """The name of the back end that ``apply`` takes."""
        if isinstance(f, Resolvent):
            polynomial = self._resolvent_polynomial(number(f.shift), self._resolvent_tolerance(f, dtype))
            return "polynomial" if polynomial else self._method
        expansion = self._expansion(f, dtype, sample(f, torch.ones(1, dtype=torch.float64)).requires_grad)
        return "dense" if expansion is None else "polynomial" if expansion.shift is None else self._method

    def _run(
        self,
        prepare: Callable[["Engine"], Plan],
        x: Tensor,
        entries: Tensor | None,
        parameters: Tensor | None,
    ) -> Tensor:
        plan = cache(lambda: prepare(self))
        adjoint = plan if self.system.symmetric else cache(lambda: prepare(self.adjoint))
        return Filtered.apply(x, entries, parameters, plan, adjoint)

    @cached_property
    def _method(self) -> str:
        """How to solve linear systems."""
        size, matrix = self.system.size, self.system.matrix
        if self.backend != "auto":
            return self.backend
        if size <= SMALL or (size <= 2048 and matrix.nnz > 16 * size):
            return "dense"
        if size <= 4096 and matrix.nnz <= 16 * size:
            return "factor"
        from crossres.filters.multilevel import fills_in

        return "iterative" if size > 2_000_000 or fills_in(abs(matrix) + abs(matrix.T)) else "factor"

    def _tolerance(self, dtype: torch.dtype) -> float:
        if self.tol is not None:
            return self.tol
        # Extra digits cost a small graph little, until refinement itself runs out of them.
        return SMALL_TOLERANCE if self.system.size <= SMALL and dtype == torch.float64 else TOLERANCE[dtype]

    def _resolvent_tolerance(self, f: Resolvent, dtype: torch.dtype) -> float:
        """For each solve, relative to ``|x| / shift``, so that the total is relative to ``|x|`` as well."""
        tol = 0.5 * self._tolerance(dtype) * min(1.0, number(f.shift)) ** f.power / max(1, f.power)
        return max(tol, EPS[dtype], 1e-12)

    def _max_products(self, solves: int) -> int:
        """The highest degree at which a polynomial in ``L`` is preferred to ``solves`` linear solves."""
        if self.backend == "polynomial":
            return MAX_PRODUCTS
        return SOLVE_COST * solves if self.backend == "auto" and self.system.size > SMALL else 0

    def _polynomial(self, f: Filter, tol: float, max_degree: int) -> Expansion | None:
        system = self.system
        return expand(f, system.bound, system.symmetric, tol / system.growth, max_degree) if max_degree else None

    def _resolvent_polynomial(self, shift: float, tol: float) -> Expansion | None:
        if self.backend == "auto" and self.system.size <= CHEAP_FACTORS and self._method == "factor":
            return None
        f, scaled = Resolvent(shift), tol * max(1.0, 1 / shift)
        found = self.expansions.fetch((f, tol), lambda: self._polynomial(f, scaled, self._max_products(1)))
        if found is None and self.backend == "polynomial":
            raise SolverError(f"no polynomial of degree {MAX_PRODUCTS} reaches the tolerance for {f}")
        return found

    def _inverse(self, shift: float, tol: float) -> Inverse:
        if polynomial := self._resolvent_polynomial(shift, tol):
            return Inverse(self.system, Series(self.system, polynomial).apply)
        return Inverse(self.system, partial(self._solver(shift).solve, tol=tol))

    def _solver(self, shift: float) -> Solver:
        if self._method == "iterative":
            return self.solvers.fetch(shift, lambda: IterativeSolver(self.system, shift))
        return self.solvers.fetch(shift, lambda: DirectSolver(self.system, shift, self._invert(shift)))

    @cached_property
    def _invert(self) -> Callable[[float], Callable[[Tensor], Tensor]]:
        from crossres.filters.factor import DenseInverse, Factoriser

        system = self.system
        return (lambda shift: DenseInverse(system.shifted(shift))) if self._method == "dense" else Factoriser(system)

    def _series(self, expansion: Expansion) -> Series:
        return Series(self.system, expansion, None if expansion.shift is None else self._solver(expansion.shift))

    def _checked_expansion(
        self, f: Filter, dtype: torch.dtype, weights: object, learned: bool, value: Tensor
    ) -> Expansion | None:
        if learned and not value.requires_grad:  # only a transform was tracking it
            raise NotImplementedError(FEATURES_ONLY)
        return self._expansion(f, dtype, weights is not None or value.requires_grad)

    def _expansion(self, f: Filter, dtype: torch.dtype, tracked: bool) -> Expansion | None:
        """``None`` stands for scaling and squaring."""
        tol = 0.4 * self._tolerance(dtype)
        if tracked:
            tol = max(tol / 100, min(tol, 1e-11))  # a series converges faster than its derivative
        if type(f) is Heat and not isinstance(f.t, Tensor):  # other filters may change between calls
            return self.expansions.fetch((f, tol), lambda: self._search(f, tol))
        return self._search(f, tol)

    def _search(self, f: Filter, tol: float) -> Expansion | None:
        system = self.system
        found = self._polynomial(f, tol, self._max_products(SERIES_SOLVES))
        if not found and self.backend != "polynomial":
            if system.symmetric or not isinstance(f, Heat):
                found = expand_in_resolvent(f, system.bound, system.symmetric, tol / system.growth, MAX_SOLVES)
            elif self._can_square(f, tol):
                cost = self._blocks.largest**2 * system.size // (30 * (system.matrix.nnz + 10_000))
                return self._polynomial(f, tol, min(cost, MAX_PRODUCTS) if self._max_products(1) else 0)
            found = found or self._polynomial(f, tol, MAX_PRODUCTS)
        if found:
            return found
        hint = f"; stiff heat on a directed graph needs components of at most {MAX_COMPONENT} nodes"
        raise SolverError(
            f"no series reaches the tolerance for {f!r} at |L| = {system.bound:.1e}"
            + (hint if isinstance(f, Heat) and not system.symmetric else "")
        )

    def _can_square(self, f: Heat, tol: float) -> bool:
        """Squaring is dense, and loses digits with stiffness unless a conservation law restores them."""
        rounding = 0 if self.system.degree else EPS[torch.float64] * number(f.t) * self.system.bound
        return rounding < tol and (self._blocks.largest <= MAX_COMPONENT or self.backend == "dense")

    @cached_property
    def _blocks(self) -> "Blocks":
        from crossres.filters.squaring import Blocks

        return Blocks(self.system)

    def _squared(self, f: Heat, x: Tensor, weights: tuple[Tensor, Tensor] | None) -> Tensor:
        system, tracked = self.system, _is_tracked(f.t)

        def build() -> list[Tensor]:
            with torch.inference_mode(False):  # the blocks may later take part in training
                fixed = torch.from_numpy(system.values / system.mass[system.rows]), torch.from_numpy(system.mass)
                t = torch.as_tensor(f.t if tracked else number(f.t), dtype=torch.float64, device="cpu")
                return self._blocks.exponentials(t.reshape(()), *(weights or fixed))

        blocks = build() if weights or tracked else self.exponentials.fetch(number(f.t), lambda: untransformed(build))
        return self._blocks.multiply(blocks, x)


def _is_tracked(value: float | Tensor) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.requires_grad
