"""Direct solves with ``L + shift``: a dense inverse, or SuperLU's sparse factors."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from crossres.filters.system import SolverError, Sparse

FEW_ENTRIES = 50_000  # smaller factors gain too little from stages to repay building them
STAGE_FILL = 30_000  # levels merge while their inverse costs less than the calls into torch that it saves
STAGE_LEVELS = 128  # and up to this many, which bounds the cost of inverting
NEGLIGIBLE = 1e-30  # smaller entries are dropped, since subnormal numbers are slow
SINGULAR = "L + shift is singular in float64: the operator is too stiff, or has a negative eigenvalue"

# A stage's unknowns, those solved before it, their coupling, and its block's inverse less the identity.
Stage = tuple[slice, slice, Sparse | None, Sparse | None]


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
    """SuperLU factorises; the substitutions run as a few sparse products over all columns at once.

    Unknowns of equal height in the elimination tree do not depend on each other, so one product
    solves them all. Near the root, where levels are narrow, several merge into a stage whose diagonal
    block is inverted. Small factors, and trees as tall as a path's, are left to SuperLU's own substitution.
    """

    def __init__(self, matrix: sp.csr_array) -> None:
        try:  # the matrix is diagonally dominant or similar to a definite one, so it needs no pivoting
            lu = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise SolverError(SINGULAR) from error
        self.lu = lu
        if lu.nnz < FEW_ENTRIES or (lu.perm_r != lu.perm_c).any():
            return
        height = _heights(matrix, lu.perm_c)
        if height.max() > 512 + lu.nnz / 64:
            return

        order = np.argsort(height, kind="stable")
        rank = np.argsort(order).astype(np.int32)
        place, factors = rank[lu.perm_c], [lu.L, lu.U]
        self.lu = lu = None
        self.enter, self.leave = torch.from_numpy(np.argsort(place)), torch.from_numpy(place)
        pivots, edges = factors[1].diagonal(), _stage_edges(height)
        factors[1].data /= pivots[factors[1].indices]
        self.pivots = torch.from_numpy(pivots[order])[:, None]
        self.forward = _stages(_reorder(factors.pop(0), order, rank), edges, lower=True)
        self.backward = _stages(_reorder(factors.pop(0), order, rank), edges, lower=False)[::-1]

    def __call__(self, x: Tensor) -> Tensor:
        if self.lu is not None:
            return torch.from_numpy(self.lu.solve(x.double().numpy())).to(x.dtype).contiguous()
        x = _substitute(self.forward, x.index_select(0, self.enter)).div_(self.pivots.to(x.dtype))
        return _substitute(self.backward, x).index_select(0, self.leave)


def _substitute(stages: list[Stage], x: Tensor) -> Tensor:
    for own, known, coupling, inverse in stages:
        part = x[own]
        if coupling is not None:
            part.addmm_(coupling[x.dtype], x[known], alpha=-1)
        if inverse is not None:
            part.addmm_(inverse[x.dtype], part.clone())
    return x


def _heights(matrix: sp.csr_array, position: np.ndarray) -> np.ndarray:
    """The height of each pivot in the elimination tree, by Liu's algorithm."""
    entries = matrix.tocoo()
    ends = position[entries.row], position[entries.col]
    earlier = sp.csr_array((np.ones(entries.nnz), (np.maximum(*ends), np.minimum(*ends))), matrix.shape).tocoo()
    ancestor, height = list(range(len(position))), [0] * len(position)
    for pivot, node in zip(earlier.row.tolist(), earlier.col.tolist(), strict=True):
        while (above := ancestor[node]) != pivot:
            ancestor[node] = pivot
            if above == node:
                height[pivot] = max(height[pivot], height[node] + 1)
            node = above
    return np.array(height)


def _stage_edges(height: np.ndarray) -> list[int]:
    """Where stages begin and end, among unknowns sorted by height."""
    edges, levels, start = [0], 0, 0
    for end in np.cumsum(np.bincount(height)).tolist():
        if levels and (levels == STAGE_LEVELS or levels * (end - edges[-1]) > STAGE_FILL):
            edges.append(start)
            levels = 0
        levels, start = levels + 1, end
    return [*edges, len(height)]


def _reorder(factor: sp.csc_array, order: np.ndarray, rank: np.ndarray) -> sp.csr_array:
    """A triangular factor without its unit diagonal, sorted by height."""
    factor.setdiag(0)
    renamed = sp.csc_array((factor.data, rank[factor.indices], factor.indptr), factor.shape)
    return _pruned(renamed[:, order].tocsr())


def _stages(factor: sp.csr_array, edges: list[int], lower: bool) -> list[Stage]:
    spans = [slice(*ends) for ends in pairwise(edges)]
    # For the nilpotent N of each stage, (I - N)^-1 = ... (I + N^4) (I + N^2) (I + N).
    inverse = power = -sp.block_diag([factor[own, own] for own in spans], format="csr")
    while (power := _pruned(power @ power)).nnz:
        inverse = _pruned(inverse + power + power @ inverse)
    stages = []
    for own in spans:
        known = slice(0, own.start) if lower else slice(own.stop, None)
        coupling, block = (Sparse(m) if m.nnz else None for m in (factor[own, known], inverse[own, own]))
        stages.append((own, known, coupling, block))
    return stages


def _pruned(matrix: sp.csr_array) -> sp.csr_array:
    matrix.data[np.abs(matrix.data) < NEGLIGIBLE] = 0
    matrix.eliminate_zeros()
    return matrix
