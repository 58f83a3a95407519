import numpy as np
import pytest
import torch
from scipy.linalg import expm

from crossres.analysis import (
    Estimate,
    GraphPair,
    HypothesisError,
    departure_from_normality,
    diffusion_curve,
    diffusion_distance,
    diffusion_times,
    resolvent_distance,
)
from crossres.graph import Laplacian


def undirected(edges, weights):
    index = torch.tensor(edges).T
    return Laplacian(torch.cat([index, index.flip(0)], 1), torch.tensor(weights * 2, dtype=torch.float64))


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("two_way", [False, True])
@pytest.mark.parametrize("exact", [False, True])
def test_distances_match_dense_algebra(make_case, kind, two_way, exact):
    case = make_case(0, kind, "coarsen", exact, size=60)
    values = (
        resolvent_distance(case.pair, 0.5, two_way=two_way),
        *diffusion_curve(case.pair, [0.01], two_way=two_way),
    )
    functions = lambda a: np.linalg.inv(a + 0.5 * np.eye(len(a))), lambda a: expm(-0.01 * a)
    expected = [case.distance(function, two_way) for function in functions]
    assert values == pytest.approx(expected, rel=1e-6 if exact else 1e-2)
    assert all(isinstance(value, Estimate) != exact for value in values)


@pytest.mark.parametrize("exact", [False, True])
def test_equal_graphs_are_at_distance_zero(make_case, exact):
    graph = make_case(1, "in", "perturb").pair.source
    assert diffusion_distance(GraphPair(graph, graph, exact=exact)) < 1e-12


def test_the_supremum_is_found_on_a_slow_scale():
    """The graphs differ only in an edge that acts a million times later than the other."""
    pair = GraphPair(*(undirected([[0, 1], [2, 3]], [1e3, weight]) for weight in (1e-3, 2e-3)))
    assert diffusion_distance(pair) == pytest.approx(0.25, rel=1e-6)  # the peak of u - u^2
    assert diffusion_distance(pair, after=1e3) == pytest.approx(np.exp(-2) - np.exp(-4), rel=1e-6)


def test_a_search_that_ends_too_early_is_labelled():
    pair = GraphPair(*(undirected([[0, 1], [2, 3]], [1e12, weight]) for weight in (1.0, 2.0)))
    assert isinstance(diffusion_distance(pair), Estimate)


def test_the_supremum_may_lie_at_infinity():
    pair = GraphPair(undirected([[0, 1]], [1.0]), undirected([[0, 1]], [0.0]))
    assert diffusion_distance(pair) == pytest.approx(1, abs=1e-4)


def test_the_two_way_curve_of_a_coarsening_falls_from_one_to_zero(make_case):
    pair = make_case(2, "undirected", "coarsen").pair
    start, end = diffusion_curve(pair, [0, diffusion_times(pair)[-1]])
    assert (start, end) == pytest.approx((1, 0), abs=1e-4)


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
def test_departure_from_normality_matches_its_definition(make_case, kind):
    case = make_case(3, kind, "perturb")
    frobenius = np.linalg.norm(case.mass[:, None] ** 0.5 * case.source / case.mass**0.5)
    squared = frobenius**2 - np.sum(np.abs(np.linalg.eigvals(case.source)) ** 2)
    assert departure_from_normality(case.pair.source) ** 2 == pytest.approx(squared, abs=1e-9)


def test_a_directed_cycle_is_normal_and_a_large_one_is_refused():
    def cycle(n):
        return Laplacian(torch.stack([torch.arange(n), torch.arange(n).roll(1)]))

    assert departure_from_normality(cycle(7)) < 1e-12
    with pytest.raises(HypothesisError, match="limited to 2000 nodes"):
        departure_from_normality(cycle(2001))


def test_bad_pairs():
    small, large = undirected([[0, 1]], [1.0]), undirected([[0, 2]], [1.0])
    with pytest.raises(ValueError, match="give the map `forward`"):
        GraphPair(small, large)
    with pytest.raises(ValueError, match=r"forward must have shape \(3, 2\)"):
        GraphPair(small, large, np.ones((2, 3)))
    with pytest.raises(ValueError, match="NaN"):
        GraphPair(small, large, np.full((3, 2), np.nan))
    with pytest.raises(HypothesisError, match="needs the map `backward`"):
        resolvent_distance(GraphPair(small, large, torch.ones(3, 2)))
