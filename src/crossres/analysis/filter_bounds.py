"""Bounds on one filter's error between two graphs: Theorems 3.5, 3.7 and E.2 of Koke et al. 2024."""

import math

import numpy as np
from scipy.sparse.linalg import aslinearoperator
from scipy.sparse.linalg import norm as sparse_norm

from crossres.analysis.distances import diffusion_distance, filter_distance, resolvent_distance
from crossres.analysis.norms import Estimate, evaluate
from crossres.analysis.pair import GraphPair
from crossres.analysis.spectrum import (
    Spectrum,
    contour_integral,
    eigenvector_condition,
    fastest_rate,
)
from crossres.analysis.verdicts import Bound
from crossres.filters import Filter


def diffusion_bound(pair: GraphPair, f: Filter, *, two_way: bool = True) -> Bound:
    """Theorem 3.5: graphs that diffuse alike filter alike.

    Two ways, the bound is the integral of ``eta(t)`` against the filter's measure. One way, it is that
    measure's total mass times the diffusion distance.
    """
    if not two_way:
        return _one_way("3.5", pair, f, f.total_mass, diffusion_distance(pair))
    early = 1e-3 / (fastest_rate(pair.source, pair.target) or 1.0)
    atoms = [t for t, _ in f.atoms()]

    def eta(t: float) -> float:
        """The curve, or a cheaper value just above it: a quadrature has hundreds of nodes."""
        if t in atoms or (pair.exact and t >= early):
            return pair.eta(t)
        if t < early:  # the norm of a nearly linear function lies below its chord
            return pair.eta(0.0) + (pair.eta(early) - pair.eta(0.0)) * t / early
        step = math.floor(2 * math.log10(t / early))
        return max(pair.eta(early * 10 ** (k / 2)) for k in (step, step + 1))

    return Bound("3.5", float(filter_distance(pair, f)), f.integrate(eta), not pair.exact)


def resolvent_bound(pair: GraphPair, f: Filter, shift: float = 1.0, margin: float | None = None) -> Bound:
    """Theorem 3.7: the one-way error is at most a constant times the one-way resolvent distance.

    Args:
        pair: The graphs; if directed, of up to 2000 nodes.
        f: The filter.
        shift: That of the resolvent distance.
        margin: For a filter of your own: it must be holomorphic wherever ``Re z > -margin``.
    """
    spectra = Spectrum(pair.source), Spectrum(pair.target)

    def integrand(z: np.ndarray) -> np.ndarray:
        first, second = (1 + np.abs(z + shift) * spectrum.resolvent_norm(z) for spectrum in spectra)
        return abs(evaluate(f, z)) * first * second

    constant = contour_integral(integrand, spectra, [f], margin)
    return _one_way("3.7", pair, f, constant, resolvent_distance(pair, shift, two_way=False))


def perturbation_bound(pair: GraphPair, f: Filter, margin: float | None = None) -> Bound:
    """Theorem E.2: the one-way error is at most a contour integral times ``|J L - L~ J|``.

    The paper has ``J = 1``, and its proof holds for any ``J``. ``margin`` is as in ``resolvent_bound``.
    """
    spectra = first, second = Spectrum(pair.source), Spectrum(pair.target)
    constant = contour_integral(
        lambda z: abs(evaluate(f, z)) * first.resolvent_norm(z) * second.resolvent_norm(z), spectra, [f], margin
    )
    return _one_way("E.2", pair, f, constant, pair.norm(aslinearoperator(pair.commutator())))


def frobenius_bound(pair: GraphPair, f: Filter) -> Bound:
    """Theorem E.2 for diagonalisable Laplacians: ``kappa kappa~ Lip(f) |J L - L~ J|_F``.

    In the right half-plane, the first moment of the filter's measure is a Lipschitz constant.
    """
    condition = eigenvector_condition(pair.source) * eigenvector_condition(pair.target)
    lipschitz = f.integrate(lambda t: t)
    return _one_way("E.2 (Frobenius)", pair, f, condition * lipschitz, sparse_norm(pair.commutator()))


def _one_way(theorem: str, pair: GraphPair, f: Filter, constant: float, distance: float) -> Bound:
    bound = float(constant * distance) if distance else 0.0  # an overflowed constant is still finite
    estimated = not pair.exact or isinstance(distance, Estimate)
    return Bound(theorem, float(filter_distance(pair, f, two_way=False)), bound, estimated)
