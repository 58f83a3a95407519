import math

import mpmath
import pytest
import torch

from crossres.filters import Filter, Heat, Resolvent, SolverError, heat_basis, resolvent_basis


class BandPass(Filter):
    def __init__(self, centre=2.0):
        self.centre = centre

    def __call__(self, z):
        return self.centre * z / (z + self.centre) ** 2


class Wavelet(Filter):
    def __call__(self, z):
        return z * torch.exp(-z)


@pytest.mark.parametrize("f", [*resolvent_basis(0.3, [0, 1, 2, 5]), Resolvent(1e6), *heat_basis([0, 0.4])])
def test_a_filter_is_the_laplace_transform_of_its_measure(f):
    for z in (0.0, 0.5, 40.0):
        expected = f(torch.tensor(z, dtype=torch.float64)).item()
        assert f.integrate(lambda t, z=z: math.exp(-t * z)) == pytest.approx(expected, rel=1e-6)
    assert f.total_mass == pytest.approx(f(torch.tensor(0.0, dtype=torch.float64)).item())
    assert f.at_infinity == pytest.approx(f(torch.tensor(1e30, dtype=torch.float64)).item())


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Resolvent(0.0), "shift must be positive"),
        (lambda: Resolvent(math.nan), "shift must be positive"),
        (lambda: Resolvent(torch.ones(2)), "shift must be a single real number"),
        (lambda: Resolvent(power=-1), "power must be a non-negative integer"),
        (lambda: Resolvent(power=0.5), "power must be a non-negative integer"),
        (lambda: Heat(-1.0), "t must be non-negative"),
        (lambda: Heat(math.inf), "t must be non-negative and finite"),
        (lambda: BandPass().total_mass, "does not give its measure"),
    ],
)
def test_bad_parameters_are_named(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize(("heavy", "backend"), [(1, "polynomial"), (1e9, "auto"), (1e9, "factor")])
def test_a_filter_of_ones_own_needs_only_its_function(Graph, kind, heavy, backend):
    graph = Graph.random(8, heavy, kind)
    x = graph.features()
    expected = graph.exact(lambda L: 2 * L * (L + 2 * mpmath.eye(8)) ** -2) @ x
    assert graph.error(BandPass().apply(graph.laplacian(backend=backend), x), expected, x) <= 1e-6


def test_a_narrow_filter_is_not_missed_between_samples(Graph):
    first = Graph.random(8, 1e8)
    x = first.features()
    expected = first.exact(lambda L: L * mpmath.expm(-L)) @ x
    edges = torch.cat([first.edge_index + 8 * k for k in range(40)], dim=1)
    batch = Graph(edges, first.edge_weight.repeat(40), first.node_weight.repeat(40))
    assert first.error(Wavelet().apply(batch.laplacian(), x.repeat(40, 1))[:8], expected, x) <= 1e-6


def test_its_parameters_get_gradients_and_may_change(Graph):
    graph = Graph.random(6, 50.0)
    operator, x, f = graph.laplacian(), graph.features(), BandPass()

    def run(centre):
        f.centre = centre
        return f.apply(operator, x)

    assert torch.autograd.gradcheck(run, torch.tensor(2.0, dtype=torch.float64, requires_grad=True), eps=1e-4)


def test_filters_without_an_expansion_are_refused(Graph):
    class Step(Filter):
        def __call__(self, z):
            return (z < 1).double()

    graph = Graph.random(6)
    with pytest.raises(SolverError, match="no series reaches the tolerance"):
        Step().apply(graph.laplacian(), graph.features())
    with pytest.raises(ValueError, match="not finite on the spectrum"):
        BandPass(0.0).apply(graph.laplacian(), graph.features())
