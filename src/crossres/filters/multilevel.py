"""Repeated contraction of heavy edges: a preconditioner, and a forecast of fill-in."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from torch import Tensor

from crossres.filters.system import Sparse

NARROW, FEW_NODES = 45, 50_000  # on so few nodes, a band of this many times the entries is cheap to factorise


class Multilevel:
    """An additive multilevel preconditioner: Jacobi on the graph, plus Jacobi on each of its contractions.

    What slows an iteration on a stiff graph is a tight cluster that moves as one. Each such cluster is
    a single node at some level. No level needs its own matrix product, so this costs little even on
    expanders, whose contractions keep nearly all their edges.
    """

    def __init__(self, matrix: sp.csr_array, contract: bool) -> None:
        diagonals, self.maps = [matrix.diagonal()], []
        if contract:
            excess = np.maximum(matrix.sum(axis=1), 1e-16 * diagonals[0])
            links = abs(_off_diagonal(matrix))
            for merge, coarse, grounding in _contractions(links, excess):
                diagonals.append(grounding + coarse.sum(axis=1))
                self.maps.append((Sparse(merge), Sparse(merge.T)))
        scales = [torch.from_numpy(1 / diagonal)[:, None] for diagonal in diagonals]
        self.scales = {torch.float64: scales, torch.float32: [scale.float() for scale in scales]}

    def __call__(self, residual: Tensor, out: Tensor | None = None, level: int = 0) -> Tensor:
        out = torch.mul(residual, self.scales[residual.dtype][level], out=out)
        if level < len(self.maps):
            down, up = (matrix[residual.dtype] for matrix in self.maps[level])
            out.addmm_(up, self(down @ residual, level=level + 1))
        return out


def fills_in(matrix: sp.csr_array) -> bool:
    """Whether a sparse factorisation would be too dense or too slow.

    Contracting edges keeps the mean degree of a planar graph below 6. It rises to about 14 on a
    three-dimensional mesh, and without limit on an expander. Hubs make the ordering itself slow.
    """
    size = matrix.shape[0]
    if np.diff(matrix.indptr).max() > 20 * np.sqrt(size):
        return True
    if size <= FEW_NODES and _envelope(matrix) <= NARROW * matrix.nnz:  # far quicker to find out
        return False
    pattern = _off_diagonal(matrix)
    pattern.data[:] = 1
    for _, coarse, _ in _contractions(pattern, np.zeros(size)):
        if coarse.shape[0] < size / 8 and coarse.nnz > 9 * coarse.shape[0]:
            return True
    return False


def _envelope(matrix: sp.csr_array) -> int:
    """The entries between each row's first and the diagonal, in a banded order. No fill lies outside them."""
    place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    first = place.copy()
    np.minimum.at(first, matrix.tocoo().row, place[matrix.indices])
    return int((place - first).sum())


def _contractions(links: sp.csr_array, excess: np.ndarray) -> Iterator[tuple[sp.csr_array, sp.csr_array, np.ndarray]]:
    """Each node joins its heaviest neighbour, again and again.

    A node tied more firmly to the ground (``excess``) than to its neighbours seeks no cluster. Yields
    the matrix that sums over clusters, then the clusters' links and excess.
    """
    generator = np.random.default_rng(0)
    while len(active := np.flatnonzero(links.sum(axis=1) > excess)):
        # Noise breaks ties, and the long chains that smoothly varying weights would give.
        noise = generator.random(links.shape[0])
        entries = links.tocoo()
        score = entries.data * (1 + (noise[entries.row] + noise[entries.col]) % 1)
        best = np.zeros(links.shape[0])
        np.maximum.at(best, entries.row, score)
        chosen = (score == best[entries.row]) & np.isin(entries.row, active, kind="table")
        forest = sp.csr_array((score[chosen], (entries.row[chosen], entries.col[chosen])), links.shape)
        labels = connected_components(forest, directed=False)[1]
        members = np.flatnonzero(np.bincount(labels)[labels] > 1)
        clusters = np.unique(labels[members], return_inverse=True)[1]
        merge = sp.csr_array((np.ones(len(members)), (clusters, members)), (clusters.max() + 1, len(labels)))
        left_out = np.ones(len(labels))
        left_out[members] = 0
        excess = merge @ (excess + links @ left_out)
        links = _off_diagonal(merge @ links @ merge.T)
        yield merge, links, excess


def _off_diagonal(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(matrix - sp.diags_array(matrix.diagonal()))
