"""All distances of one graph, from a Cholesky inverse where ``f`` allows and eigenpairs elsewhere."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import squareform

from crossres.fgsd.banded import BandedCholesky, band_cuts
from crossres.fgsd.blocks import Block
from crossres.fgsd.functions import Polyharmonic, SpectralFunction, evaluate

MAX_CONDITION = 1e12
"""Relative errors grow as 1e-16 times the ratio of the largest to the smallest non-zero eigenvalue."""


def pair_distances(graph: Block, f: SpectralFunction, normalized: bool = False) -> np.ndarray:
    """``S_f(x, y)`` for ``x < y``, in the order of ``scipy.spatial.distance.pdist``."""
    if isinstance(f, Polyharmonic) and f.power % 1 == 0:
        gram = _inverse_power(graph, int(f.power), normalized)
    else:
        points = embed(graph, f, normalized)
        gram = points @ points.T
    half = gram.diagonal() / 2
    gram -= half
    gram -= half[:, None]
    distances = squareform(gram, checks=False)
    distances *= -2
    return np.maximum(distances, 0, out=distances)


def embed(graph: Block, f: SpectralFunction, normalized: bool = False) -> np.ndarray:
    """``Phi sqrt(f(Lambda))``, without the kernel's columns."""
    values, vectors = eigenpairs(graph, normalized)
    return vectors * np.sqrt(evaluate(f, values))


def eigenpairs(graph: Block, normalized: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The non-zero eigenvalues in rising order, and their eigenvectors.

    Those of ``M^-1 (D - A)`` are orthonormal for the node weights, those of the normalised Laplacian plainly.
    """
    matrix = graph.laplacian()
    root = np.sqrt(_degrees(matrix) if normalized else graph.mass)
    matrix /= root
    matrix /= root[:, None]
    values, vectors = np.linalg.eigh(matrix)
    kernel = len(graph.roots())  # counted, since no threshold tells a small eigenvalue from a rounded zero
    values, vectors = values[kernel:], vectors[:, kernel:]
    if len(values) and not values[0] * MAX_CONDITION > values[-1]:
        raise _too_stiff()
    return values, vectors if normalized else vectors / root[:, None]


def _inverse_power(graph: Block, power: int, normalized: bool) -> np.ndarray:
    """A Gram matrix that gives the same distances as ``Phi Lambda^-power Phi^T``."""
    matrix = graph.laplacian()
    degrees, roots = _degrees(matrix), graph.roots()
    # Tying one node of each component to the ground makes the matrix definite and changes no resistance.
    matrix[roots, roots] += degrees[roots]
    try:
        cholesky = BandedCholesky(matrix, band_cuts(graph))
    except np.linalg.LinAlgError:
        raise _too_stiff() from None
    gram = cholesky.inverse(out=matrix)
    if not gram.diagonal() @ degrees < MAX_CONDITION * len(degrees):
        raise _too_stiff()
    mass = degrees if normalized else graph.mass
    centre = centring(mass, graph.component)
    for _ in range(power - 1):
        cholesky.solve_symmetric(np.multiply(centre(gram), mass[:, None], out=gram))
    if normalized or len(roots) > 1:  # else centring moves all points alike
        centre(centre(gram).T)
    if normalized:
        gram *= np.sqrt(mass)
        gram *= np.sqrt(mass)[:, None]
    return gram


def centring(mass: np.ndarray, component: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that takes the weighted column means off each diagonal block of a matrix, in place."""
    component = component - component.min()
    share = mass / np.bincount(component, mass)[component]
    together = component[:, None] == component if component.any() else True
    return lambda matrix: np.subtract(matrix, share @ matrix, out=matrix, where=together)


def _degrees(laplacian: np.ndarray) -> np.ndarray:
    """Weighted degrees, with 1 for an isolated node."""
    degrees = laplacian.diagonal()
    return degrees + (degrees == 0)


def _too_stiff() -> ValueError:
    return ValueError(
        f"the graph's eigenvalues span more than a factor of {MAX_CONDITION:.0e}, which float64 cannot "
        "resolve: merge the most strongly joined nodes with crossres.coarsen"
    )
