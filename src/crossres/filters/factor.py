"""Direct solves with ``L + shift``: a dense inverse, or SuperLU's sparse factors."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from crossres.filters.system import SolverError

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
    """SuperLU factorises. Its substitution takes the columns one by one, so a compiled loop takes them together."""

    def __init__(self, matrix: sp.csr_array) -> None:
        from crossres.filters.substitution import solve  # Numba takes half a second to import

        # The columns of the transpose's factors are the rows of the matrix's own. It is diagonally dominant or
        # similar to a definite one, so it needs no pivoting.
        panels = {"relax": 1, "panel_size": 1} if matrix.nnz <= FEW_ENTRIES else {}
        try:
            lu = splu(matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}, **panels)
        except RuntimeError as error:
            raise SolverError(SINGULAR) from error
        lower, upper = lu.U, lu.L
        self.solve, self.enter, self.leave = solve, lu.perm_c.astype(np.uint32), lu.perm_r.astype(np.uint32)
        del lu
        scales = 1 / lower.diagonal()
        lower.data *= scales.repeat(np.diff(lower.indptr))
        self.factors = {torch.float64: (_strict(lower), scales, _strict(upper))}

    def __call__(self, x: Tensor) -> Tensor:
        if x.dtype not in self.factors:
            lower, scales, upper = self.factors[torch.float64]
            self.factors[x.dtype] = _single(*lower), scales.astype(np.float32), _single(*upper)
        return torch.from_numpy(self.solve(x.contiguous().numpy(), self.enter, self.leave, *self.factors[x.dtype]))


def _strict(factor: sp.csc_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A triangular factor without its unit diagonal."""
    factor.setdiag(0)
    factor.data[np.abs(factor.data) < NEGLIGIBLE] = 0
    factor.eliminate_zeros()
    return factor.indptr.astype(np.int64), factor.indices.view(np.uint32), factor.data


def _single(starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return starts, columns, values.astype(np.float32)
