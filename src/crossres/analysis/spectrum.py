"""Where a Laplacian's spectrum lies, and how large its resolvent is around it."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import scipy.linalg
from scipy.integrate import trapezoid
from torch_geometric.data import Data

from crossres.analysis.norms import orthonormal
from crossres.analysis.pair import as_laplacian
from crossres.analysis.verdicts import HypothesisError
from crossres.filters import Filter, Heat, Resolvent
from crossres.filters.bases import number
from crossres.graph import Laplacian

MAX_DIRECTED_NODES = 2000
MAX_CONDITION = 1e8
_STEPS = np.concatenate([[0.0], np.geomspace(1e-14, 1, 3000)])  # along a side, dense near its start


def fastest_rate(*graphs: Laplacian) -> float:
    """Gershgorin's bound on the eigenvalues' size."""
    return 2 * max(float(graph.matrix.diagonal().max(initial=0.0)) for graph in graphs)


def departure_from_normality(graph: Laplacian | Data) -> float:
    """``nu = sqrt(|L|_F^2 - sum |eigenvalue|^2)``: zero if undirected; directed graphs up to 2000 nodes.

    >>> import torch
    >>> round(departure_from_normality(Laplacian(torch.tensor([[0], [1]]))), 6)
    1.0
    """
    return Spectrum(as_laplacian(graph)).departure


def eigenvector_condition(graph: Laplacian) -> float:
    """The condition number of a basis of unit eigenvectors."""
    if not graph.directed:
        return 1.0
    condition = float(np.linalg.cond(np.linalg.eig(_dense(graph))[1]))
    if not condition < MAX_CONDITION:
        raise HypothesisError(f"the Laplacian is not diagonalisable: its eigenvectors' condition is {condition:.1g}")
    return condition


class Spectrum:
    """A set that holds the eigenvalues: an interval if undirected, and otherwise the eigenvalues."""

    def __init__(self, graph: Laplacian) -> None:
        self.directed = graph.directed
        self.points, self.departure = np.array([0.0, fastest_rate(graph)]), 0.0
        if self.directed:  # from the Schur form, since the definition's difference cancels
            triangle = scipy.linalg.rsf2csf(*scipy.linalg.schur(_dense(graph)))[0]
            self.points, self.departure = triangle.diagonal(), float(np.linalg.norm(np.triu(triangle, 1)))

    def resolvent_norm(self, z: np.ndarray) -> np.ndarray:
        """A bound on ``|(L - z)^-1|``: ``1 / d`` if normal, and otherwise that of Lemma D.2, corrected."""
        if not self.directed:
            return 1 / np.abs(z - z.real.clip(*self.points))
        distance = np.abs(z[:, None] - self.points).min(1)
        return np.exp(0.5 + 0.5 * (self.departure / distance) ** 2) / distance


def contour_integral(
    integrand: Callable[[np.ndarray], np.ndarray],
    spectra: Sequence[Spectrum],
    filters: Sequence[Filter],
    margin: float | None = None,
) -> float:
    """``1 / (2 pi)`` times the integral of ``integrand(z) |dz|``, on the best of a few contours.

    Each contour is a wedge around the spectra, which passes left of zero but right of the filters'
    singularities. The integrand must be symmetric about the real axis, as it is for real filters.
    """
    if margin is None:
        margin = min(map(_margin, filters))
    elif not 0 < margin < np.inf:
        raise ValueError(f"margin must be positive and finite, got {margin}")
    points = np.concatenate([spectrum.points for spectrum in spectra])
    width, height = 2 * points.real.max(), np.abs(points.imag).max()
    best = np.inf
    for gap in margin * np.array([0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9]):
        near, far = -gap + 1j * (height + gap), width + gap + 1j * (height + width + 3 * gap)
        with np.errstate(over="ignore", invalid="ignore"):
            total = sum(
                abs(end - start) * trapezoid(integrand(start + _STEPS * (end - start)), _STEPS)
                for start, end in [*pairwise([-gap, near, far]), (far.real, far)]
            )
        best = np.fmin(best, total / np.pi)
    return float(best)


def _margin(f: Filter) -> float:
    """How far left of the imaginary axis a contour may go. Heat has no singularity, but grows there."""
    if isinstance(f, Resolvent):
        return number(f.shift)
    if isinstance(f, Heat):
        return 30 / (number(f.t) or 1)
    raise HypothesisError(f"give `margin`, such that {f} is holomorphic wherever Re z > -margin")


def _dense(graph: Laplacian) -> np.ndarray:
    if graph.num_nodes > MAX_DIRECTED_NODES:
        raise HypothesisError(
            f"a directed graph's spectrum is limited to {MAX_DIRECTED_NODES} nodes; got {graph.num_nodes}"
        )
    return orthonormal(graph.matrix, graph, graph).toarray()
