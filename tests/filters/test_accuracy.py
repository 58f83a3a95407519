import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.linalg import expm
from scipy.sparse.csgraph import connected_components

from crossres.filters import Heat, Resolvent, SolverError
from crossres.graph import Laplacian

KINDS = ["undirected", "in", "out"]
TOLERANCE = {torch.float64: 1e-6, torch.float32: 1e-4}


def grid(rows, columns):
    index = np.arange(rows * columns).reshape(rows, columns)
    pairs = [(index[1:], index[:-1]), (index[:, 1:], index[:, :-1])]
    return np.concatenate([np.stack([a.ravel(), b.ravel()]) for a, b in pairs], axis=1)


def assert_accurate(graph, f, reference, backends):
    for backend in backends:
        operator = graph.laplacian(backend=backend)
        for dtype, tol in TOLERANCE.items():
            x = graph.features(dtype)
            y = operator.apply(f, x)
            assert y.dtype == dtype
            assert graph.error(y, reference @ x.double(), x) <= tol, (backend, dtype)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("heavy", [1, 1e2, 1e6, 1e10])
def test_every_back_end_matches_fifty_digits(Graph, kind, heavy):
    graph = Graph.random(10, heavy, kind)
    backends = ["auto", "factor", "iterative"] + ["polynomial"] * (heavy == 1)
    assert_accurate(graph, Resolvent(0.5, 2), graph.resolvent(0.5, 2), backends)
    assert_accurate(graph, Heat(0.7), graph.heat(0.7), backends)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("heavy", [1, 30, 1e10])
def test_heat_on_a_product_graph(Graph, kind, heavy):
    first, second = Graph.random(9, heavy, kind, seed=1), Graph.random(6, heavy, kind, seed=2)
    kernel = second.heat(0.5)
    reference = torch.kron(torch.kron(first.heat(0.5), kernel), kernel)
    backends = ["auto", "iterative"] if kind == "undirected" else ["auto"]
    assert_accurate(first.times(second).times(second), Heat(0.5), reference, backends)


@pytest.mark.parametrize("kind", ["undirected", "in"])
@pytest.mark.parametrize(("shape", "backend"), [("mesh", "factor"), ("path", "factor"), ("expander", "iterative")])
def test_large_stiff_resolvent_recovers_a_planted_solution(Graph, kind, shape, backend):
    size = 6000
    graph = Graph.random(size, 1e10, kind, edges={"mesh": grid(60, 100), "path": grid(1, size)}.get(shape))
    # A solution that is constant on the heavy clusters has a right-hand side free of cancellation.
    source, target = graph.edge_index
    heavy = graph.edge_index[:, graph.edge_weight > 1e5].numpy()
    clusters = connected_components(sp.coo_array((np.ones(heavy.shape[1]), heavy), (size, size)))[1]
    y = graph.features()[torch.from_numpy(clusters)]
    flow = graph.edge_weight[:, None] * (y[target] - y[source]) / graph.node_weight[target, None]
    x = y.index_add(0, target, flow)
    operator = graph.laplacian()
    assert operator.backend(Resolvent()) == backend
    for dtype, tol in TOLERANCE.items():
        assert graph.error(operator.resolvent(x.to(dtype)), y, x) <= tol


def test_mixed_precision_iteration_reaches_a_tight_tolerance(Graph, monkeypatch):
    monkeypatch.setattr("crossres.filters.solver.MIXED_PRECISION_NODES", 0)
    graph = Graph.random(12, 1e3)
    x, operator = graph.features(), graph.laplacian(backend="iterative", tol=1e-10)
    assert graph.error(operator.resolvent(x), graph.resolvent() @ x, x) <= 1e-10
    assert graph.error(operator.heat(x), graph.heat() @ x, x) <= 1e-10


def test_out_degree_iteration_agrees_with_factors(Graph):
    graph = Graph.random(2500, 1e9, "out", edges=grid(50, 50))
    x = graph.features()
    found, expected = (graph.laplacian(backend=name).resolvent(x) for name in ("iterative", "factor"))
    assert graph.error(found, expected, x) <= 1e-6


@pytest.mark.parametrize("backend", ["auto", "factor", "iterative"])
def test_a_small_shift_is_accurate_relative_to_the_input(Graph, backend):
    graph = Graph.random(10, 1e5)
    x = graph.features()
    found = graph.laplacian(backend=backend, tol=1e-6).resolvent(x, shift=1e-4)
    assert graph.error(found, graph.resolvent(1e-4) @ x, x) <= 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_stiffness_from_light_nodes_and_long_times(Graph, kind):
    graph = Graph.random(8, 1.0, kind)
    graph.node_weight[::2] *= 1e-9
    assert_accurate(graph, Resolvent(), graph.resolvent(), ["auto", "factor", "iterative"])
    assert_accurate(graph, Heat(3.0), graph.heat(3.0), ["auto"])
    graph = Graph.random(8, 1.0, kind)
    assert_accurate(graph, Heat(1e9), graph.heat(1e9), ["auto"])


@pytest.mark.parametrize("backend", ["dense", "factor", "iterative"])
@pytest.mark.parametrize("heavy", [1e13, 1e15, 1e17, 1e25])
def test_beyond_float64_the_answer_is_right_or_refused(Graph, backend, heavy):
    graph = Graph.random(8, heavy)
    x = graph.features()
    try:
        found = graph.laplacian(backend=backend).resolvent(x)
    except SolverError:
        assert heavy > 1e13
    else:
        assert graph.error(found, graph.resolvent() @ x, x) <= 1e-6


def test_a_forced_polynomial_refuses_a_stiff_graph(Graph):
    graph = Graph.random(8, 1e12)
    with pytest.raises(SolverError, match="tolerance"):
        graph.laplacian(backend="polynomial").heat(graph.features())


def test_an_iteration_that_runs_out_raises(Graph, monkeypatch):
    monkeypatch.setattr("crossres.filters.krylov.MAX_ITERATIONS", 2)
    graph = Graph.random(100, 1e4)
    with pytest.raises(SolverError, match="missed the tolerance"):
        graph.laplacian(backend="iterative").resolvent(graph.features())


def test_heat_travels_round_a_long_directed_cycle():
    size, t = 3000, 700.0
    nodes = torch.arange(size)
    cycle = Laplacian(torch.stack([nodes, nodes.roll(-1)]))
    poisson = torch.distributions.Poisson(torch.tensor(t).double()).log_prob(nodes.double()).exp()
    assert (cycle.heat((nodes == 0).double(), t) - poisson).norm() <= 1e-6
    with pytest.raises(SolverError, match="at most 2048 nodes"):
        cycle.heat(poisson, 1e8)


def test_the_directed_size_limit_is_per_component(Graph):
    graph, copies = Graph.random(7, 1e9, "out"), 400
    edges = torch.cat([graph.edge_index + 7 * k for k in range(copies)], dim=1)
    batch = Graph(edges, graph.edge_weight.repeat(copies), graph.node_weight.repeat(copies), "out")
    x = batch.features()
    expected = (graph.heat() @ x.view(copies, 7, 3)).flatten(0, 1)
    assert batch.error(batch.laplacian().heat(x), expected, x) <= 1e-6


def test_the_back_end_follows_size_and_stiffness(Graph):
    assert Graph.random(50).laplacian().backend(Heat()) == "dense"
    for heavy, backend in [(1, "polynomial"), (1e6, "factor")]:
        assert Graph.random(5000, heavy, edges=grid(50, 100)).laplacian().backend(Heat()) == backend


@pytest.mark.parametrize("kind", ["undirected", "in"])
def test_renumbering_and_blocks_of_columns_change_nothing(Graph, kind, monkeypatch):
    graph, x = Graph.random(300, 30.0, kind), torch.randn(300, 37, dtype=torch.float64)
    expected = torch.from_numpy(expm(-graph.laplacian().matrix.toarray())) @ x
    monkeypatch.setattr("crossres.filters.system.FAR_APART", 1)
    monkeypatch.setattr("crossres.filters.system.RENUMBERED", 2)
    monkeypatch.setattr("crossres.filters.autograd.BLOCK", 1)
    operator = graph.laplacian(backend="polynomial")
    assert graph.error(operator.heat(x), expected, x) < 1e-6
    assert vars(operator._engine.system)["localised"]
