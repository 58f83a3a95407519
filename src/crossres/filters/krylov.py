"""Preconditioned iterations with ``L + shift``, for graphs whose factors would fill in."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import LinearOperator, gcrotmk
from torch import Tensor

from crossres.filters.multilevel import Multilevel
from crossres.filters.system import SolverError, Sparse, System

MAX_ITERATIONS = 5000
MILD = 50  # up to this typical stiffness, Jacobi alone is the faster preconditioner


class Krylov:
    """Conjugate gradients, or SciPy's GCROT on a directed graph."""

    def __init__(self, system: System, shift: float) -> None:
        self.system = system
        self.typical_stiffness = float(np.sqrt(np.mean(system.matrix.diagonal() ** 2))) / shift
        matrix = sp.diags_array(system.mass / system.mass.mean(), format="csr") @ system.shifted(shift)
        self.matrix = Sparse(matrix)
        self.precondition = Multilevel(matrix, contract=self.typical_stiffness > MILD)

    def __call__(self, x: Tensor, reduction: float) -> Tensor:
        """Iterates until the residual's weighted norm is ``reduction`` times that of ``x``."""
        size = self.system.norm(x)
        if size == 0:
            return torch.zeros_like(x)
        iterate = self._conjugate_gradients if self.system.symmetric else self._gcrot
        return iterate(self.system.weigh(x / size), reduction).mul_(size)

    def _conjugate_gradients(self, residual: Tensor, goal: float) -> Tensor:
        matrix = self.matrix[residual.dtype]
        y, image = torch.zeros_like(residual), torch.zeros_like(residual)
        direction = self.precondition(residual)
        energy = _dot(residual, direction)
        for _ in range(MAX_ITERATIONS):
            curvature = _dot(direction, image.addmm_(matrix, direction, beta=0))
            if not curvature > 0:
                raise SolverError("conjugate gradients broke down: the operator is too stiff, or indefinite")
            y.add_(direction, alpha=energy / curvature)
            residual.sub_(image, alpha=energy / curvature)
            if _dot(residual, self.system.weigh(residual, -1)) <= goal**2:
                return y
            previous, energy = energy, _dot(residual, self.precondition(residual, out=image))
            torch.add(image, direction, alpha=energy / previous, out=direction)
        raise SolverError(f"conjugate gradients missed the tolerance after {MAX_ITERATIONS} iterations")

    def _gcrot(self, residual: Tensor, goal: float) -> Tensor:
        matrix, shape = self.matrix.matrix, self.matrix.matrix.shape
        precondition = LinearOperator(
            shape, lambda r: self.precondition(torch.from_numpy(r).reshape(-1, 1)).numpy(), dtype=float
        )
        goal *= np.sqrt(self.system.mass.min() / self.system.mass.mean())
        columns = []
        for column in residual.double().numpy().T:
            rtol = max(goal, 1e-15 * self.typical_stiffness)  # the caller refines what rounding leaves
            y, missed = gcrotmk(
                matrix, column, rtol=min(rtol, 0.1), M=precondition, maxiter=MAX_ITERATIONS // 20
            )
            if missed:
                raise SolverError(f"GCROT missed the tolerance after {MAX_ITERATIONS} iterations")
            columns.append(y)
        return torch.from_numpy(np.stack(columns, axis=1)).to(residual.dtype)


def _dot(a: Tensor, b: Tensor) -> float:
    return float(torch.dot(a.view(-1), b.view(-1)))
