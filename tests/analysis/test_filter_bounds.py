import numpy as np
import pytest
import torch
from scipy.linalg import expm
from torch_geometric.data import Data

from crossres.analysis import (
    GraphPair,
    HypothesisError,
    diffusion_bound,
    frobenius_bound,
    perturbation_bound,
    resolvent_bound,
)
from crossres.analysis.spectrum import Spectrum, contour_integral
from crossres.filters import Filter, Heat, Resolvent
from crossres.graph import Laplacian, coarsen

FILTERS = [
    (Resolvent(0.7, 2), lambda a: np.linalg.matrix_power(a + 0.7 * np.eye(len(a)), -2)),
    (Heat(0.3), lambda a: expm(-0.3 * a)),
    (Resolvent(20.0, 1), lambda a: np.linalg.inv(a + 20 * np.eye(len(a)))),
]


def edge(weight):
    weights = torch.full([2], weight, dtype=torch.float64)
    return Data(edge_index=torch.tensor([[0, 1], [1, 0]]), edge_weight=weights, num_nodes=2)


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("change", ["coarsen", "perturb"])
@pytest.mark.parametrize("seed", range(3))
def test_no_bound_is_broken(make_case, kind, change, seed):
    case, (f, oracle) = make_case(seed, kind, change), FILTERS[seed]
    checks = resolvent_bound, perturbation_bound, frobenius_bound
    one_way = [diffusion_bound(case.pair, f, two_way=False), *(check(case.pair, f) for check in checks)]
    for two_way, results in ((False, one_way), (True, [diffusion_bound(case.pair, f)])):
        error = case.distance(oracle, two_way)
        for result in results:
            assert result.observed == pytest.approx(error, rel=1e-5)
            assert error <= result.bound * (1 + 1e-6), result
            assert result.holds and not result.estimated
            assert kind != "undirected" or np.isfinite(result.bound)


@pytest.mark.parametrize("f", [Resolvent(2.0, 1), Resolvent(0.5, 3), Heat(0.2)])
def test_the_two_way_bound_is_attained_by_a_collapsed_edge(f):
    result = diffusion_bound(GraphPair.from_coarsening(edge(3.0), coarsen(edge(3.0), [0, 0])), f)
    assert result.bound == pytest.approx(float(f(torch.tensor(6.0))), rel=1e-5)


@pytest.mark.parametrize("weight", [1e-3, 1.0, 1e9])
def test_the_estimated_two_way_bound_errs_upwards(weight):
    pair = GraphPair.from_coarsening(edge(weight), coarsen(edge(weight), [0, 0]), exact=False)
    result = diffusion_bound(pair, Resolvent())
    assert result.estimated and 1 <= result.bound * (1 + 2 * weight) < 2


def test_the_contour_integral_matches_the_length_of_its_wedge():
    spectrum, gap, width = Spectrum(Laplacian.from_data(edge(1.0))), 0.003, 4
    upper_half = gap + np.sqrt(2) * (width + 2 * gap) + (width + 3 * gap)
    integral = contour_integral(lambda z: np.ones(len(z)), [spectrum], [], margin=1)
    assert integral == pytest.approx(upper_half / np.pi)


def test_the_printed_lemma_d2_fails_where_the_corrected_one_holds():
    path = Laplacian(torch.stack([torch.arange(19), torch.arange(1, 20)]))
    spectrum, z = Spectrum(path), np.array([0.75 + 0j])
    true = np.linalg.norm(np.linalg.inv(path.matrix.toarray() - z * np.eye(20)), 2)
    printed = np.exp(0.5 + 0.5 * spectrum.departure / 0.25) / 0.25
    assert printed < true <= spectrum.resolvent_norm(z)[0]


def test_the_printed_theorem_e2_fails_on_a_wide_contour():
    result = perturbation_bound(GraphPair(edge(0.5), edge(0.6)), Heat(0.01))
    z = 100 * np.exp(2j * np.pi * np.arange(1000) / 1000)
    distances = [np.minimum(np.abs(z), np.abs(z - eigenvalue)) for eigenvalue in (1.0, 1.2)]
    printed = 100 * np.mean(np.e * np.abs(np.exp(-0.01 * z) / z) / np.prod(distances, 0)) * 0.2
    assert printed < result.observed <= result.bound < 2 * result.observed


def test_hypotheses_are_checked():
    class Custom(Filter):
        def __call__(self, z):
            return torch.exp(-2 * z)

    pair = GraphPair(edge(1.0), edge(2.0), exact=False)
    with pytest.raises(HypothesisError, match="give `margin`"):
        resolvent_bound(pair, Custom())
    assert str(resolvent_bound(pair, Custom(), margin=1)).endswith("(estimate)")
    path = Laplacian(torch.tensor([[0, 1], [1, 2]]))
    with pytest.raises(HypothesisError, match="not diagonalisable"):
        frobenius_bound(GraphPair(path, path), Heat())
