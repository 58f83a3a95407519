"""Preconditioned iterations with ``L + shift``, for graphs whose factors would fill in."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import LinearOperator, gcrotmk, spilu
from torch import Tensor

from crossres.filters.multilevel import Multilevel
from crossres.filters.system import SolverError, Sparse, System

MAX_ITERATIONS = 5000
MILD = 50  # up to this typical stiffness, the diagonal alone is the faster preconditioner


class ConjugateGradients:
    """For self-adjoint operators. All columns iterate together, as one long vector."""

    def __init__(self, system: System, shift: float) -> None:
        self.system = system
        matrix = sp.diags_array(system.mass / system.mass.mean(), format="csr") @ system.shifted(shift)
        self.matrix = Sparse(matrix)
        self.precondition = Multilevel(matrix, contract=system.typical_rate > MILD * shift)

    def __call__(self, x: Tensor, goal: float) -> Tensor:
        """Iterates, for ``x`` of norm 1, until the residual's weighted norm is ``goal``."""
        matrix, residual = self.matrix[x.dtype], self.system.weigh(x).clone()
        y, image = torch.zeros_like(x), torch.zeros_like(x)
        direction = self.precondition(residual)
        energy = _dot(residual, direction)
        for _ in range(MAX_ITERATIONS):
            curvature = _dot(direction, image.addmm_(matrix, direction, beta=0))
            if not curvature > 0:
                raise SolverError("the iteration broke down: the operator is too stiff, or indefinite")
            y.add_(direction, alpha=energy / curvature)
            residual.sub_(image, alpha=energy / curvature)
            if _dot(residual, self.system.weigh(residual, -1)) <= goal**2:
                return y
            previous, energy = energy, _dot(residual, self.precondition(residual, out=image))
            torch.add(image, direction, alpha=energy / previous, out=direction)
        raise SolverError(f"conjugate gradients missed the tolerance after {MAX_ITERATIONS} iterations")


class Gcrot:
    """For directed graphs: SciPy's GCROT, with incomplete factors that keep the heavy edges."""

    def __init__(self, system: System, shift: float) -> None:
        matrix = system.shifted(shift)
        diagonal = matrix.diagonal()
        # SuperLU drops entries by columns, so it is given the transpose if the rows are dominant.
        by_rows = system.degree != "out" and (abs(matrix).sum(axis=1) <= 2.00001 * diagonal).all()
        self.scale = 1 / diagonal if by_rows else system.mass
        self.attainable = 1e-14 * (self.scale * diagonal).max() / shift
        if self.attainable > 0.1 * self.scale.min():
            raise SolverError("the graph is too stiff for an iteration in float64")
        matrix = sp.diags_array(self.scale, format="csr") @ matrix
        self.order = np.argsort(np.diff(matrix.indptr) * np.bincount(matrix.indices), kind="stable")
        self.matrix = matrix[self.order][:, self.order]
        self.precondition = sp.diags_array(1 / self.matrix.diagonal())
        if system.typical_rate > MILD * shift:
            factors = spilu(
                (self.matrix.T if by_rows else self.matrix).tocsc(),
                drop_tol=1e-2,
                permc_spec="NATURAL",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
            side = "T" if by_rows else "N"
            self.precondition = LinearOperator(matrix.shape, lambda r: factors.solve(r, side), dtype=float)

    def __call__(self, x: Tensor, goal: float) -> Tensor:
        """Iterates until the residual is about ``goal``, or is mostly rounding."""
        limit = max(goal * self.scale.min(), self.attainable)
        y = np.empty(x.shape)
        for k, column in enumerate(x.double().numpy().T):
            y[self.order, k], missed = gcrotmk(
                self.matrix,
                (self.scale * column)[self.order],
                rtol=0,
                atol=limit * np.linalg.norm(column),
                M=self.precondition,
                maxiter=MAX_ITERATIONS // 20,
            )
            if missed:
                raise SolverError(f"GCROT missed the tolerance after {MAX_ITERATIONS} iterations")
        return torch.from_numpy(y)


def _dot(a: Tensor, b: Tensor) -> float:
    return float(torch.dot(a.reshape(-1), b.reshape(-1)))
