"""Direct solves with ``L + shift``: a dense inverse, or SuperLU's sparse factors."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from crossres.filters.system import SolverError, Sparse

STAGE_ENTRIES = 30_000  # levels merge until a stage has this much work, which pays for its calls into torch
STAGE_LEVELS = 64  # or this many levels, which limits the fill of the inverted diagonal block
NEGLIGIBLE = 1e-30  # smaller entries are dropped, since subnormal numbers are slow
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
    """SuperLU factorises; the substitutions run as a few sparse products over all columns at once.

    Unknowns of equal height in the elimination tree do not depend on each other, so one product
    solves them all. Near the root, where levels are narrow, several merge into a stage whose diagonal
    block is inverted. A tree too tall for that, such as a path's, is left to SuperLU's own substitution.
    """

    def __init__(self, matrix: sp.csr_array) -> None:
        try:  # the matrix is diagonally dominant or similar to a definite one, so it needs no pivoting
            lu = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise SolverError(SINGULAR) from error
        height = _heights(matrix, lu.perm_c)
        too_tall = height.max() > STAGE_LEVELS * (8 + lu.nnz / 4000)
        self.lu = lu if too_tall or (lu.perm_r != lu.perm_c).any() else None
        if self.lu is not None:
            return

        order = np.argsort(height, kind="stable")
        rank = np.argsort(order).astype(np.int32)
        place, factors = rank[lu.perm_c], [lu.L, lu.U]
        del lu
        edges = _stage_edges(height, np.diff(factors[0].indptr))
        self.enter, self.leave = torch.from_numpy(np.argsort(place)), torch.from_numpy(place)
        self.stages = []
        for lower in (True, False):
            factor = factors.pop(0)
            factor = sp.csc_array((factor.data, rank[factor.indices], factor.indptr), factor.shape)
            stages = _stages(factor[:, order].tocsr(), edges, lower)
            self.stages += stages if lower else stages[::-1]

    def __call__(self, x: Tensor) -> Tensor:
        if self.lu is not None:
            return torch.from_numpy(self.lu.solve(x.double().numpy())).to(x.dtype).contiguous()
        x = x.index_select(0, self.enter)
        for own, known, coupling, inverse in self.stages:
            part = x[own]
            if coupling is not None:
                part.addmm_(coupling[x.dtype], x[known], alpha=-1)
            if inverse is not None:
                part.addmm_(inverse[x.dtype], part.clone(), beta=0)
        return x.index_select(0, self.leave)


def _heights(matrix: sp.csr_array, position: np.ndarray) -> np.ndarray:
    """The height of each pivot in the elimination tree, by Liu's algorithm."""
    entries = matrix.tocoo()
    ends = position[entries.row], position[entries.col]
    earlier = sp.csr_array(
        (np.ones(entries.nnz), (np.maximum(*ends), np.minimum(*ends))), matrix.shape
    ).tocoo()
    ancestor, height = list(range(len(position))), [0] * len(position)
    for pivot, node in zip(earlier.row.tolist(), earlier.col.tolist(), strict=True):
        while (above := ancestor[node]) != pivot:
            ancestor[node] = pivot
            if above == node:
                height[pivot] = max(height[pivot], height[node] + 1)
            node = above
    return np.array(height)


def _stage_edges(height: np.ndarray, entries: np.ndarray) -> list[int]:
    """Where stages begin and end, among unknowns sorted by height."""
    ends, work = np.cumsum(np.bincount(height)), np.bincount(height, entries)
    edges, levels, total = [0], 0, 0.0
    for end, amount in zip(ends.tolist(), work.tolist(), strict=True):
        levels, total = levels + 1, total + amount
        if total >= STAGE_ENTRIES or levels == STAGE_LEVELS or end == len(height):
            edges.append(end)
            levels, total = 0, 0.0
    return edges


def _stages(
    factor: sp.csr_array, edges: list[int], lower: bool
) -> list[tuple[slice, slice, Sparse | None, Sparse | None]]:
    """For each stage: its unknowns, those solved before it, their coupling, and its block's inverse."""
    factor.data[np.abs(factor.data) < NEGLIGIBLE * np.abs(factor.diagonal()).min()] = 0
    factor.eliminate_zeros()
    stages = []
    for start, stop in pairwise(edges):
        own, known = slice(start, stop), slice(0, start) if lower else slice(stop, None)
        coupling, block = factor[own, known], factor[own, own]
        identity = lower and block.nnz == stop - start
        stages.append(
            (own, known, Sparse(coupling) if coupling.nnz else None, None if identity else _invert(block))
        )
    return stages


def _invert(block: sp.csr_array) -> Sparse:
    """The inverse of a triangular ``D (I - N)`` is ``... (I + N^4) (I + N^2) (I + N) D^-1``."""
    diagonal = block.diagonal()
    inverse = sp.diags_array(1 / diagonal, format="csr")
    nilpotent = inverse @ (sp.diags_array(diagonal, format="csr") - block)
    while nilpotent.nnz:
        inverse, nilpotent = inverse + nilpotent @ inverse, nilpotent @ nilpotent
    inverse.data[np.abs(inverse.data) < NEGLIGIBLE / np.abs(diagonal).max()] = 0
    return Sparse(inverse)
