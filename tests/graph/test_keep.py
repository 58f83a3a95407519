"""Finding clusters, the flux rule, and labels on the way down."""

import random

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_networkx, to_undirected

from crossres import analysis, coarsen
from crossres.datasets.synthetic import torus


def undirected(edges, nodes):
    return Data(edge_index=to_undirected(torch.tensor(np.array(edges)).long().T), num_nodes=nodes)


def plain(graph):
    return undirected(nx.convert_node_labels_to_integers(graph).edges, len(graph))


def neighbours(nodes, dimension=2):
    points = np.random.default_rng(0).random((nodes, dimension))
    nearest = KDTree(points).query(points, 9)[1][:, 1:]
    return undirected(np.stack([np.arange(nodes).repeat(8), nearest.ravel()], 1), nodes)


def tightened(data, cluster, weight):
    inside = cluster[data.edge_index[0]] == cluster[data.edge_index[1]]
    return data.clone().update({"edge_weight": torch.where(inside, weight, 1.0).double()})


def resolvent(data, time, x):
    """``(I + time L)^-1 x`` by SciPy alone."""
    weight = np.ones(data.num_edges) if data.edge_weight is None else data.edge_weight.double().numpy()
    mass = data.node_weight.double().numpy() if "node_weight" in data else np.ones(data.num_nodes)
    adjacency = sp.csc_array((weight, tuple(data.edge_index.numpy())), (len(mass), len(mass)))
    system = sp.diags_array(mass + time * adjacency.sum(axis=0)) - time * adjacency
    return torch.from_numpy(splu(system.tocsc()).solve(mass[:, None] * x.numpy()))


def response_error(data, merge, time, x):
    start, wanted = merge.down(x), merge.down(resolvent(data, time, x))
    root = merge.graph.node_weight.sqrt()[:, None]
    return (root * (resolvent(merge.graph, time, start) - wanted)).norm() / (root * (start - wanted)).norm()


@pytest.mark.parametrize("keep", [0.05, 0.5, 1.0])
@pytest.mark.parametrize(
    "graph",
    [nx.path_graph(400), nx.grid_2d_graph(20, 20), nx.star_graph(399), nx.barabasi_albert_graph(400, 2, seed=0)],
    ids=["path", "grid", "star", "power law"],
)
def test_clusters_are_connected_and_as_many_as_asked(graph, keep):
    data = plain(graph)
    merge, whole = coarsen(data, keep=keep), to_networkx(data, to_undirected=True)
    assert merge.graph.num_nodes == 400 * keep
    assert nx.is_connected(to_networkx(merge.graph, to_undirected=True))
    for label in range(merge.graph.num_nodes):
        assert nx.is_connected(whole.subgraph(np.flatnonzero(merge.cluster == label)))


@pytest.mark.parametrize("data", [neighbours(1000), plain(nx.gnp_random_graph(200, 0.9, seed=0))])
def test_clusters_have_similar_mass(data):
    mass = coarsen(data, keep=0.05).graph.node_weight
    assert mass.std() < 0.5 * mass.mean()


def test_heavy_nodes_form_smaller_clusters():
    path = plain(nx.path_graph(400))
    path.node_weight = torch.tensor([1.0, 4.0]).repeat_interleave(200)
    cluster = coarsen(path, keep=0.1).cluster
    assert len(cluster[200:].unique()) > 2 * len(cluster[:200].unique())


def test_components_stay_apart():
    data = undirected([(0, 1), (1, 2), (3, 4), (2, 3)], 6)
    data.edge_weight = (data.edge_index.sum(0) != 5).float()  # the edge 2 - 3 weighs nothing
    assert coarsen(data, keep=0.01).cluster.tolist() == [0, 0, 0, 1, 1, 2]
    assert coarsen(Data(num_nodes=3), keep=0.5).graph.num_nodes == 3


def test_tight_clusters_are_found_and_get_the_summed_weights():
    data = neighbours(1000)
    cells = nx.voronoi_cells(to_networkx(data, to_undirected=True), range(50))
    planted = torch.empty(1000, dtype=torch.long)
    for centre, members in cells.items():
        planted[list(members)] = centre
    data = tightened(data, planted, 1e5)
    found = coarsen(data, keep=0.05)
    assert torch.stack([found.cluster, planted]).unique(dim=1).shape == (2, 50)
    torch.testing.assert_close(
        found.graph.edge_weight, coarsen(data, found.cluster).graph.edge_weight, rtol=0.01, atol=0
    )


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_flux_rule_keeps_a_filters_response(dimension):
    data = neighbours(3000, dimension)
    flux = coarsen(data, keep=0.05)
    summed = coarsen(data, flux.cluster)
    scale = 3000 / float(summed.graph.edge_weight.sum())
    x = torch.from_numpy(np.random.default_rng(0).normal(size=(3000, 8)))
    for _ in range(3):
        x = resolvent(data, 30 * scale, x)
    assert response_error(data, flux, 100 * scale, x) < 0.08
    assert response_error(data, summed, 100 * scale, x) > 0.2
    for merge in (flux, summed):
        measured = analysis.response_error(analysis.GraphPair.from_coarsening(data, merge))
        assert measured == pytest.approx(float(response_error(data, merge, 100 * scale, x)), rel=1e-3)


def test_a_ring_of_resistors_gets_their_series_conductance():
    merge = coarsen(plain(nx.cycle_graph(1000)), torch.arange(1000) // 5, rule="flux")
    torch.testing.assert_close(merge.graph.edge_weight, torch.full([400], 1 / 5), rtol=0.05, atol=0)


def test_the_torus_converges_under_the_flux_rule_alone():
    errors = {"flux": [], "sum": []}
    for side in (16, 32, 64):
        grid, cell = torus(side), torch.cartesian_prod(torch.arange(side), torch.arange(side))
        x = torch.sin(2 * torch.pi * cell.double() / side)
        for rule, found in errors.items():
            merge = coarsen(grid, cell[:, 0] // 2 * side + cell[:, 1] // 2, rule=rule)
            wanted = resolvent(grid, 1.0, x)
            found.append((merge.up(resolvent(merge.graph, 1.0, merge.down(x))) - wanted).norm() / wanted.norm())
    assert np.diff(np.log2(errors["flux"])) == pytest.approx(-1, abs=0.1)
    assert min(errors["sum"]) > 0.3


def test_the_seed_alone_decides():
    data = neighbours(300)

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2], torch.get_rng_state()

    *before, torch_before = states()
    first, again, other = (coarsen(data, keep=0.1, seed=seed) for seed in (3, 3, 4))
    *after, torch_after = states()
    assert before == after and torch.equal(torch_before, torch_after)
    assert torch.equal(first.cluster, again.cluster) and torch.equal(first.graph.edge_weight, again.graph.edge_weight)
    assert not torch.equal(first.cluster, other.cluster)


def test_units_do_not_matter():
    data = neighbours(300)
    scaled = data.clone().update(
        {"edge_weight": torch.full([data.num_edges], 1e-6), "node_weight": torch.ones(300) * 1e5}
    )
    first, second = coarsen(data, keep=0.1), coarsen(scaled, keep=0.1)
    assert torch.equal(first.cluster, second.cluster)
    torch.testing.assert_close(first.graph.edge_weight, second.graph.edge_weight * 1e6, rtol=1e-3, atol=0)


def test_a_batch_equals_its_graphs_singly():
    graphs = [neighbours(60), plain(nx.path_graph(2)), plain(nx.star_graph(19)), neighbours(30, 3)]
    for graph in graphs:
        graph.x, graph.pos = torch.arange(4.0 * graph.num_nodes).view(-1, 4).split([1, 3], dim=1)
    together = coarsen(Batch.from_data_list(graphs), keep=0.2).graph
    singly = Batch.from_data_list([coarsen(graph, keep=0.2).graph for graph in graphs])
    assert together.batch.tolist() == [0] * 12 + [1] + [2] * 4 + [3] * 6
    for key in ("edge_index", "edge_weight", "node_weight", "x", "pos"):
        torch.testing.assert_close(together[key], singly[key], rtol=1e-3, atol=0)


def test_directed_graphs_need_the_sum_rule():
    cycle = Data(edge_index=torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]]), num_nodes=4)
    for arguments in ({"keep": 0.5}, {"cluster": [0, 0, 1, 1], "rule": "flux"}):
        with pytest.raises(ValueError, match="needs an undirected graph"):
            coarsen(cycle, **arguments)
    assert coarsen(cycle, keep=0.5, rule="sum").graph.num_nodes == 2


def test_positions_and_labels_go_down_by_mass():
    data = Data(pos=torch.tensor([[0.0], [4], [8], [1]]), node_weight=torch.tensor([1.0, 1, 2, 5]), num_nodes=4)
    merge, y, known = coarsen(data, [0, 0, 0, 1]), torch.tensor([0, 2, 2, 1]), torch.tensor([True, True, False, False])
    assert merge.graph.pos.tolist() == [[5], [1]]
    assert merge.histogram(y).tolist() == [[0.25, 0, 0.75], [0, 1, 0]]
    assert merge.histogram(y.where(known, -1), 4, known).tolist() == [[0.5, 0, 0.5, 0], [0, 0, 0, 0]]
    assert merge.mean(torch.tensor([1.0, 2, torch.nan, 9]), known).tolist() == [1.5, 0]
    with pytest.raises(ValueError, match="class -1"):
        merge.histogram(y - 1)
    with pytest.raises(ValueError, match="integer class"):
        merge.histogram(y.float())
    with pytest.raises(ValueError, match="mask needs a boolean"):
        merge.mean(y, known.long())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"keep": keep}, "share of nodes") for keep in (0, 5, float("nan"), True, "0.5")),
        ({"keep": 0.5, "threshold": 1}, "only one"),
        ({"keep": 0.5, "rule": "mean"}, "'flux' or 'sum'"),
        ({"keep": 0.5, "seed": -1}, "seed"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        coarsen(plain(nx.path_graph(4)), **arguments)
