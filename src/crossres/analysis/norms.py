"""Norms in the node-weighted inner product.

Maps are held in orthonormal coordinates, ``sqrt(mass) * x``, where that norm is the spectral norm and the
adjoint is the transpose.
"""

from functools import lru_cache, partial

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from torch import Tensor

from crossres.filters import Filter
from crossres.filters.bases import check_filter
from crossres.graph import Laplacian

EXACT_NODES = 400
LANCZOS_STEPS = 40
LANCZOS_TOLERANCE = 1e-4


class Estimate(float):
    """A value found by an iteration or a search that approaches it from below. It prints with a label.

    >>> f"{Estimate(0.12345):.2f}"
    '0.12 (estimate)'
    """

    def __format__(self, spec: str) -> str:
        return f"{float(self):{spec}} (estimate)"

    def __repr__(self) -> str:
        return format(self)


def signal_norm(x: Tensor, graph: Laplacian) -> float:
    """``sqrt(sum_i mass_i |x_i|^2)`` for features of shape ``(n, F)``."""
    return float(np.sqrt(graph.mass @ x.square().sum(1).numpy()))


def orthonormal(matrix: sp.sparray, source: Laplacian, target: Laplacian) -> sp.csr_array:
    """A map from signals on ``source`` to signals on ``target``, in orthonormal coordinates."""
    return sp.csr_array(sp.diags_array(target.mass**0.5) @ matrix @ sp.diags_array(source.mass**-0.5))


def evaluate(f: Filter, z: np.ndarray) -> np.ndarray:
    return f(torch.from_numpy(z)).detach().numpy()


def filter_operator(f: Filter, graph: Laplacian) -> LinearOperator:
    """``f(L)`` in orthonormal coordinates."""
    check_filter(f)
    if not graph.directed and graph.num_nodes <= EXACT_NODES:  # one decomposition serves a whole curve
        values, vectors = _eigenpairs(graph)
        rounding = np.finfo(float).eps * values[-1]
        response, moved = evaluate(f, values), evaluate(f, values + rounding)
        if np.abs(moved - response).max() <= 1e-7 * np.abs(response).max():
            return aslinearoperator(vectors * response @ vectors.T)
    root = np.sqrt(graph.mass)[:, None]

    def apply(x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        signal = torch.from_numpy(x.reshape(len(root), -1) / root)
        with torch.no_grad():
            return root * f.apply(graph.adjoint if adjoint else graph, signal).numpy()

    shape = (graph.num_nodes, graph.num_nodes)
    return LinearOperator(shape, apply, partial(apply, adjoint=True), apply, dtype=np.float64)


@lru_cache(maxsize=4)
def _eigenpairs(graph: Laplacian) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(orthonormal(graph.matrix, graph, graph).toarray())
    return values.clip(0), vectors


def is_exact(*graphs: Laplacian, exact: bool | None = None) -> bool:
    """Whether to take norms of dense matrices: as asked, or else if the graphs are small."""
    return max(graph.num_nodes for graph in graphs) <= EXACT_NODES if exact is None else exact


def operator_norm(operator: LinearOperator, exact: bool) -> float:
    """The largest singular value, or an ``Estimate`` of it."""
    return _spectral_norm(operator.matmat(np.eye(operator.shape[1]))) if exact else _lanczos_norm(operator)


def _spectral_norm(matrix: np.ndarray) -> float:
    gram = matrix @ matrix.T if matrix.shape[0] < matrix.shape[1] else matrix.T @ matrix
    return float(np.sqrt(np.linalg.eigvalsh(gram)[-1]))


def _lanczos_norm(operator: LinearOperator) -> Estimate:
    """The norm on a growing Krylov space.

    ARPACK fails on a difference that is zero or rounding noise, which is what equal graphs give. This has a
    fixed budget, and each step is a lower bound.
    """
    size = operator.shape[1]
    basis, images = np.empty((0, size)), np.empty((0, operator.shape[0]))
    vector, norm = np.random.default_rng(0).normal(size=size), 0.0
    for _ in range(min(LANCZOS_STEPS, size)):
        length = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (basis @ vector) @ basis
        if np.linalg.norm(vector) <= 1e-12 * length:
            break
        basis = np.vstack([basis, vector / np.linalg.norm(vector)])
        images = np.vstack([images, operator.matvec(basis[-1])])
        previous, norm = norm, _spectral_norm(images)
        if len(basis) > 4 and (norm - previous <= LANCZOS_TOLERANCE * norm or norm < 1e-12):
            break
        vector = operator.rmatvec(images[-1])
    return Estimate(norm)
