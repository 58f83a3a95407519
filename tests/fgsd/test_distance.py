import math

import mpmath
import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.spatial.distance import cdist
from torch_geometric.data import Data

from crossres import Laplacian, spectral_distance
from crossres.fgsd import (
    Polyharmonic,
    concentration_bound,
    perturbation_bound,
    recover_graph,
    spectral_embedding,
)
from crossres.filters import Heat, Resolvent

FUNCTIONS = {
    "harmonic": ("harmonic", lambda z: 1 / z),
    "biharmonic": ("biharmonic", lambda z: z**-2),
    "cubic": (Polyharmonic(3), lambda z: z**-3),
    "fractional": (Polyharmonic(0.5), lambda z: z**-0.5),
    "heat": ("heat", lambda z: np.exp(-z)),
    "short heat": (Heat(0.1), lambda z: np.exp(-0.1 * z)),
    "resolvent": ("resolvent", lambda z: 1 / (z + 1)),
    "squared resolvent": (Resolvent(2.0, 2), lambda z: (z + 2) ** -2),
    "rising": (torch.log1p, np.log1p),
}
every_f = pytest.mark.parametrize("f", [f for f, _ in FUNCTIONS.values()], ids=list(FUNCTIONS))


def weighted(graph, seed=0):
    rng = np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.5, 2) for edge in graph.edges}, "weight")
    return graph


def connected(size=9, seed=0):
    return weighted(nx.connected_watts_strogatz_graph(size, 4, 0.3, seed=seed), seed)


def scattered(size=9):
    return nx.disjoint_union_all([nx.empty_graph(1), connected(size), nx.path_graph(3), nx.empty_graph(1)])


def by_definition(graph, f, mass=None, normalized=False):
    if normalized:
        values, vectors = scipy.linalg.eigh(nx.normalized_laplacian_matrix(graph).toarray())
    else:
        mass = np.ones(len(graph)) if mass is None else mass
        values, vectors = scipy.linalg.eigh(nx.laplacian_matrix(graph).toarray(), np.diag(mass))
    kept = values > 1e-9
    return cdist(vectors[:, kept], vectors[:, kept], "sqeuclidean", w=f(values[kept]))


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("graph", [connected(), scattered(), connected(150), scattered(150)], ids=len)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_distances_follow_the_definition(name, graph, normalized):
    f, scalar = FUNCTIONS[name]
    mass = np.random.default_rng(0).uniform(0.5, 3, len(graph))
    nx.set_node_attributes(graph, dict(enumerate(mass)), "node_weight")
    expected = by_definition(graph, scalar, mass, normalized)
    np.testing.assert_allclose(spectral_distance(graph, f, normalized=normalized), expected, atol=1e-8, rtol=1e-8)


@pytest.mark.parametrize("graph", [connected(), connected(140), nx.star_graph(140), nx.complete_graph(130)], ids=len)
def test_harmonic_distance_is_effective_resistance(graph):
    resistance = nx.resistance_distance(graph, weight="weight", invert_weight=False)
    expected = [[resistance[x][y] for y in graph] for x in graph]
    np.testing.assert_allclose(spectral_distance(graph), expected, atol=1e-10)


def test_strong_edges_cost_no_more_accuracy_than_stated():
    graph = connected(8)
    graph.add_weighted_edges_from([(0, 1, 1e8), (4, 5, 1e8)])
    with mpmath.workdps(40):
        adjacency = mpmath.matrix(nx.to_numpy_array(graph).tolist())
        green = (mpmath.diag(adjacency * mpmath.ones(8, 1)) - adjacency + mpmath.ones(8)) ** -1
        expected = [[float(green[x, x] + green[y, y] - 2 * green[x, y]) for y in graph] for x in graph]
    np.testing.assert_allclose(spectral_distance(graph), expected, atol=1e-7)


def test_all_kinds_of_graph_agree():
    edge_index = torch.tensor([[0, 1, 1, 2, 2], [1, 0, 2, 1, 2]])
    weight = torch.tensor([2.0, 2.0, 4.0, 4.0, 7.0], requires_grad=True)
    graphs = [
        Laplacian(edge_index, weight),
        Data(edge_index=edge_index, edge_weight=weight, num_nodes=3),
        nx.MultiGraph([("a", "b"), ("a", "b"), ("b", "c", {"weight": 4}), ("c", "c")]),
        nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": 4})]).to_directed(),
    ]
    for graph in graphs:
        np.testing.assert_allclose(spectral_distance(graph)[0], [0, 0.5, 0.75])


@every_f
@pytest.mark.parametrize("normalized", [False, True])
def test_nodes_without_edges_lie_at_the_origin(f, normalized):
    assert spectral_distance(Data(num_nodes=1), f, normalized=normalized).tolist() == [[0]]
    assert spectral_distance(nx.empty_graph(3), f, normalized=normalized).abs().max() < 1e-15


def test_components_are_centred_on_the_origin():
    graph = nx.disjoint_union_all([nx.path_graph(2), nx.path_graph(2), nx.empty_graph(1)])
    np.testing.assert_allclose(spectral_distance(graph)[0], [0, 1, 0.5, 0.5, 0.25])


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (nx.DiGraph([(0, 1)]), {}, "directed"),
        (Laplacian(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 2.0])), {}, "directed"),
        (nx.Graph([(0, 1, {"weight": -1})]), {}, "edge_weight"),
        (nx.Graph([(0, 1, {"weight": math.nan})]), {}, "edge_weight"),
        (nx.Graph(), {}, "no nodes"),
        (np.eye(3), {}, "got ndarray"),
        (Data(num_nodes=10**9), {}, "max_nodes"),
        (nx.path_graph(3), {"f": "polyharmonic"}, r"Polyharmonic\(3\)"),
        (nx.path_graph(3), {"f": torch.neg}, "non-negative"),
        (nx.Graph([(0, 1), (1, 2, {"weight": 1e15}), (2, 3)]), {}, "float64"),
        (nx.Graph([(0, 1), (1, 2, {"weight": 1e20}), (2, 3)]), {}, "float64"),
        (nx.Graph([(0, 1), (1, 2, {"weight": 1e15}), (2, 3)]), {"f": "heat"}, "float64"),
    ],
)
def test_bad_input_is_refused(graph, options, message):
    with pytest.raises(ValueError, match=message):
        spectral_distance(graph, **options)


@every_f
@pytest.mark.parametrize("graph", [connected(), scattered(), nx.empty_graph(1)], ids=len)
def test_theorem_1_distances_determine_the_graph(f, graph):
    mass = np.random.default_rng(1).uniform(1, 2, len(graph))
    nx.set_node_attributes(graph, dict(enumerate(mass)), "node_weight")
    recovered = recover_graph(spectral_distance(graph, f), f, torch.from_numpy(mass))
    np.testing.assert_allclose(recovered.adjacency.toarray(), nx.to_numpy_array(graph), atol=1e-7)
    assert recovered.adjacency.nnz == 2 * graph.number_of_edges()


def test_distances_of_no_graph_are_refused():
    with pytest.raises(ValueError, match="found no graph"):  # resistances obey the triangle inequality
        recover_graph(torch.tensor([[0.0, 1, 3], [1, 0, 1], [3, 1, 0]]))
    with pytest.raises(ValueError, match="symmetric square"):
        recover_graph(torch.ones(2, 3))


def test_equation_6_needs_a_transposed_projector():
    graph = connected()
    distances = spectral_distance(graph, normalized=True).numpy()
    expected = np.linalg.pinv(nx.normalized_laplacian_matrix(graph).toarray(), hermitian=True, rcond=1e-10)
    root = np.sqrt(nx.to_numpy_array(graph).sum(axis=1))
    projector = np.eye(9) - np.outer(root, np.ones(9)) / root.sum()
    np.testing.assert_allclose(-projector.T @ distances @ projector / 2, expected, atol=1e-10)
    assert np.abs(-projector @ distances @ projector / 2 - expected).max() > 0.01


@pytest.mark.parametrize("seed", range(10))
def test_theorem_2_an_added_edge_lowers_resistances_by_the_parallel_law(seed):
    graph, rng = connected(seed=seed), np.random.default_rng(seed)
    before = spectral_distance(graph).numpy()
    (x, y), weight = rng.choice(list(nx.non_edges(graph))), rng.uniform(0.1, 5)
    graph.add_edge(x, y, weight=weight)
    after = spectral_distance(graph).numpy()
    assert np.all(after <= before + 1e-12)
    assert after[x, y] == pytest.approx(before[x, y] / (1 + weight * before[x, y]))


@every_f
@pytest.mark.parametrize("normalized", [False, True])
def test_theorem_3_the_embedding_is_isometric(f, normalized):
    points = spectral_embedding(scattered(), f, normalized=normalized)
    assert points.shape == (14, 10)
    expected = spectral_distance(scattered(), f, normalized=normalized)
    np.testing.assert_allclose(cdist(points, points, "sqeuclidean"), expected, atol=1e-9)


@every_f
def test_theorem_4_one_edge_moves_no_distance_beyond_the_bound(f):
    rng = np.random.default_rng(0)
    for seed in range(15):
        graph = connected(seed=seed)
        (x, y), increase = rng.choice(9, 2, replace=False), 10 ** rng.uniform(-2, 2)
        before, bound = spectral_distance(graph, f), perturbation_bound(graph, increase, f)
        graph.add_edge(x, y, weight=graph.get_edge_data(x, y, {"weight": 0})["weight"] + increase)
        assert 0 < (spectral_distance(graph, f) - before).abs().max() <= bound


def test_theorem_4_is_attained_on_a_complete_graph():
    graph = nx.complete_graph(5)
    before, bound = spectral_distance(graph), perturbation_bound(graph, 3.0)
    graph.add_edge(0, 1, weight=4.0)
    assert (before - spectral_distance(graph)).max().item() == pytest.approx(bound)


def test_theorem_4_fails_for_the_normalised_laplacian():
    graph = nx.complete_graph(5)
    nx.set_edge_attributes(graph, 0.01, "weight")
    before = spectral_distance(graph, normalized=True)
    graph.add_edge(0, 1, weight=0.02)
    claimed = 2 * (1 / 1.25 - 1 / (1.25 + 2 * 0.01))
    assert (spectral_distance(graph, normalized=True) - before).abs().max() > 2 * claimed


@pytest.mark.parametrize(("f", "theta"), [("harmonic", 2 / 3), (torch.sqrt, 2 * math.sqrt(28))])
def test_theorem_5_distances_concentrate(f, theta):
    bound = concentration_bound(6, 0.5, 2.0, 0.1, f)
    assert bound == pytest.approx(theta / 2 * math.sqrt(30 * math.log(10)))
    samples = np.array([spectral_distance(weighted(nx.complete_graph(6), i), f)[0, 1] for i in range(50)])
    assert np.abs(samples - samples.mean()).max() <= bound


def test_bounds_check_their_hypotheses():
    with pytest.raises(ValueError, match="connected"):
        perturbation_bound(scattered(), 1.0)
    with pytest.raises(ValueError, match="at least 0"):
        perturbation_bound(connected(), -1.0)
    with pytest.raises(ValueError, match="monotone"):
        perturbation_bound(connected(), 1.0, lambda z: z.sin() ** 2)
    with pytest.raises(ValueError, match="low <= high"):
        concentration_bound(5, 0.0, 1.0, 0.1)
