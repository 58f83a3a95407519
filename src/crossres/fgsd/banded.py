"""The dense inverse of a banded matrix, in ``n^2 b`` operations for a band of width ``b``."""

from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from crossres.fgsd.blocks import SMALL_GRAPH, Block

MIN_STEP = 32


def band_cuts(graph: Block) -> list[int]:
    """Boundaries of consecutive groups of nodes, such that edges join only neighbouring groups."""
    size = len(graph.mass)
    if size <= SMALL_GRAPH:
        return [0, size]
    reach = np.arange(size)
    np.maximum.at(reach, graph.rows, graph.columns)
    reach = np.maximum.accumulate(reach)
    cuts = [0, MIN_STEP]
    while cuts[-1] < size:
        cuts.append(min(size, max(cuts[-1] + MIN_STEP, reach[cuts[-1] - 1] + 1)))
    return cuts


class BandedCholesky:
    """The block elimination of a symmetric, positive definite, block-tridiagonal matrix, which it overwrites.

    Raises:
        numpy.linalg.LinAlgError: If the matrix is not definite in float64.
    """

    def __init__(self, matrix: np.ndarray, cuts: list[int]) -> None:
        groups = [slice(start, stop) for start, stop in pairwise(cuts)]
        self.steps = []
        for here, below in pairwise(groups):
            factor = _inverse_factor(matrix[here, here])
            coupling = factor @ matrix[here, below]
            matrix[below, below] -= coupling.T @ coupling
            self.steps.append((here, below, factor.T @ factor, -factor.T @ coupling))
        self.last = groups[-1]
        factor = _inverse_factor(matrix[self.last, self.last])
        self.corner = factor.T @ factor

    def inverse(self, out: np.ndarray) -> np.ndarray:
        """The inverse, each block row from the one below it: a sixth of the work of solving for it."""
        out[self.last, self.last] = self.corner
        for here, below, pivot, step in reversed(self.steps):
            rest = slice(below.start, None)
            np.matmul(step, out[below, rest], out=out[here, rest])
            _mirror(out, here, below, pivot, step)
        return out

    def solve_symmetric(self, x: np.ndarray) -> np.ndarray:
        """The inverse times ``x``, in place. The product must be symmetric, so only its upper half is solved for."""
        for here, below, _, step in self.steps:
            x[below, below.start :] += step.T @ x[here, below.start :]
        x[self.last, self.last] = self.corner @ x[self.last, self.last]
        for here, below, pivot, step in reversed(self.steps):
            rest = slice(below.start, None)
            x[here, rest] = np.hstack([pivot, step]) @ x[here.start : below.stop, rest]
            _mirror(x, here, below, pivot @ x[here, here], step)
        return x


def _mirror(out: np.ndarray, here: slice, below: slice, own: np.ndarray, step: np.ndarray) -> None:
    """Given a block row right of the diagonal, fill in its diagonal block and the column below that."""
    out[below.start :, here] = out[here, below.start :].T
    out[here, here] = own + step @ out[below, here]


def _inverse_factor(matrix: np.ndarray) -> np.ndarray:
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
