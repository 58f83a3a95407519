"""Direct solves with ``L + shift``: a dense inverse, or sparse factors."""

from threading import Lock

import numpy as np
import qdldl
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from crossres.filters.system import SolverError, System

NEGLIGIBLE = 1e-30  # smaller entries are dropped, since subnormal numbers are slow
FEW_ENTRIES = 250_000  # the factors of so small a matrix have no dense blocks that repay SuperLU's panels
SINGULAR = "L + shift is singular in float64: the operator is too stiff, or has a negative eigenvalue"


class DenseInverse:
    """One dense product a solve."""

    def __init__(self, matrix: sp.csr_array) -> None:
        inverse, info = torch.linalg.inv_ex(torch.from_numpy(matrix.toarray()))
        if info:
            raise SolverError(SINGULAR)
        inverse[inverse.abs() < NEGLIGIBLE * inverse.abs().max()] = 0
        self.inverse = {torch.float64: inverse, torch.float32: inverse.float()}

    def __call__(self, x: Tensor) -> Tensor:
        return self.inverse[x.dtype] @ x


class SparseFactors:
    """The arguments of ``substitution.solve``, which takes all columns together where the libraries take them singly.

    ``lower`` and ``upper`` come without their unit diagonals.
    """

    def __init__(
        self, enter: np.ndarray, leave: np.ndarray, lower: sp.csr_array, scales: np.ndarray, upper: sp.csr_array
    ) -> None:
        from crossres.filters.substitution import solve  # Numba takes half a second to import

        self.solve, self.enter, self.leave = solve, enter.astype(np.uint32), leave.astype(np.uint32)
        self.factors = {torch.float64: (_rows(lower), scales, _rows(upper))}

    def __call__(self, x: Tensor) -> Tensor:
        if x.dtype not in self.factors:
            lower, scales, upper = self.factors[torch.float64]
            self.factors[x.dtype] = _single(*lower), scales.astype(np.float32), _single(*upper)
        return torch.from_numpy(self.solve(x.contiguous().numpy(), self.enter, self.leave, *self.factors[x.dtype]))


class Factoriser:
    """Gives the sparse factors of ``L + shift`` for any shift.

    QDLDL takes small symmetric systems, since it keeps their ordering and pattern, and so factorises each further
    shift four times as fast. SuperLU takes the others.
    """

    def __init__(self, system: System) -> None:
        self.system, self.lock = system, Lock()
        self.triangle: sp.csc_array | None = None
        self.solver: qdldl.Solver | None = None
        if system.symmetric and system.matrix.nnz <= FEW_ENTRIES:
            matrix = system.assemble(system.values)
            if not (matrix != matrix.T).nnz:  # a stiff system would magnify even a difference of rounding
                self.triangle = sp.triu(matrix, format="csc")

    def __call__(self, shift: float) -> SparseFactors:
        try:
            with np.errstate(divide="raise", invalid="raise"):
                return _lu(self.system.shifted(shift)) if self.triangle is None else self._ldl(shift)
        except (RuntimeError, FloatingPointError) as error:
            raise SolverError(SINGULAR) from error

    def _ldl(self, shift: float) -> SparseFactors:
        mass = self.system.mass
        shifted = self.triangle + sp.diags_array(shift * mass, format="csc")
        with self.lock:
            if self.solver is None:
                self.solver = qdldl.Solver(shifted, upper=True)
            else:
                self.solver.update(shifted, upper=True)
            factor, pivots, order = self.solver.factors()
        lower, place = sp.csr_array(factor), np.argsort(order)
        lower.data *= pivots[lower.indices] * (1 / pivots).repeat(np.diff(lower.indptr))
        return SparseFactors(place, place, lower, mass[order] / pivots, sp.csr_array(factor.T))


def _lu(matrix: sp.csr_array) -> SparseFactors:
    """The matrix is diagonally dominant or similar to a definite one, so it needs no pivoting."""
    panels = {"relax": 1, "panel_size": 1} if matrix.nnz <= FEW_ENTRIES else {}
    lu = splu(matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}, **panels)
    enter, leave, lower, upper = lu.perm_c.copy(), lu.perm_r.copy(), lu.U.T, lu.L.T  # of the matrix itself, by rows
    del lu
    scales = 1 / lower.diagonal()
    lower.data *= scales.repeat(np.diff(lower.indptr))
    for factor in (lower, upper):
        factor.setdiag(0)
    return SparseFactors(enter, leave, lower, scales, upper)


def _rows(factor: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    factor.data[np.abs(factor.data) < NEGLIGIBLE] = 0
    factor.eliminate_zeros()
    return factor.indptr.astype(np.int64), factor.indices.astype(np.int32, copy=False).view(np.uint32), factor.data


def _single(starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return starts, columns, values.astype(np.float32)
