import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

from crossres import FGSD, coarsen, spectral_distance
from crossres.fgsd import distance_histograms


def renumbered(graph, rng):
    result = nx.Graph()
    result.add_nodes_from((node, graph.nodes[node]) for node in rng.permutation(len(graph)).tolist())
    result.add_edges_from(graph.edges(data=True))
    return result


def with_weights(graph):
    rng = np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.5, 2) for edge in graph.edges}, "weight")
    nx.set_node_attributes(graph, {node: rng.uniform(0.5, 2) for node in graph}, "node_weight")
    return graph


GRAPHS = {
    "tree": nx.random_labeled_tree(40, seed=0),
    "long path": nx.path_graph(300),
    "ring": nx.cycle_graph(20),
    "grid": nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)),
    "barbell": nx.barbell_graph(5, 4),
    "pieces": nx.disjoint_union_all([nx.cycle_graph(4), nx.path_graph(5), nx.empty_graph(2)]),
    "geometric": nx.random_geometric_graph(200, 0.1, seed=0),
    "weighted": with_weights(nx.petersen_graph()),
}


@pytest.mark.parametrize("name", ["tree", "long path"])
def test_a_trees_features_count_its_path_lengths(name):
    lengths = nx.floyd_warshall_numpy(GRAPHS[name]).astype(int)
    features = FGSD().fit_transform([GRAPHS[name]])
    assert sp.issparse(features)
    assert features.indices.tolist() == (10_000 * np.unique(lengths)).tolist()
    assert features.data.tolist() == np.bincount(lengths.ravel()).tolist()


@pytest.mark.parametrize("normalized", [False, True])
def test_pairs_count_by_their_node_weights(normalized):
    graph = GRAPHS["weighted"]
    mass = np.array([mass for _, mass in graph.nodes(data="node_weight")])
    distances = spectral_distance(graph, "biharmonic", normalized=normalized).numpy()
    hard = FGSD("biharmonic", 0.1, normalized=normalized).fit_transform([graph]).toarray()[0]
    expected, _ = np.histogram(distances, 0.1 * np.arange(len(hard) + 1), weights=np.outer(mass, mass))
    np.testing.assert_allclose(hard, expected, atol=1e-10)
    soft = FGSD("biharmonic", 0.1, normalized=normalized, soft=True).fit_transform([graph]).toarray()[0]
    hats = [np.maximum(0, 1 - np.abs(distances / 0.1 - k)) for k in range(len(soft))]
    np.testing.assert_allclose(soft, [mass @ hat @ mass for hat in hats], atol=1e-10)


@pytest.mark.parametrize(("f", "width"), [("harmonic", 0.5), ("harmonic", 1e-4), ("biharmonic", 1e-4), ("heat", 1e-4)])
@pytest.mark.parametrize("name", GRAPHS)
def test_renumbering_changes_no_feature(name, f, width):
    rng = np.random.default_rng(0)
    features = FGSD(f, width).fit_transform([renumbered(GRAPHS[name], rng) for _ in range(3)])
    for row in (1, 2):
        assert np.array_equal(features[[row]].indices, features[[0]].indices)
        assert np.array_equal(features[[row]].data, features[[0]].data)


@pytest.mark.parametrize("name", [name for name in GRAPHS if name != "long path"])
def test_renumbering_changes_no_feature_even_if_rounding_spans_bins(name):
    rng = np.random.default_rng(1)
    features = distance_histograms([renumbered(GRAPHS[name], rng) for _ in range(3)], bin_width=1e-13)
    assert len({row.tobytes() for row in np.split(features.indices, features.indptr[1:-1])}) == 1


@pytest.mark.parametrize("soft", [False, True])
def test_a_collection_equals_its_graphs_singly(soft):
    graphs = [*GRAPHS.values(), nx.empty_graph(1)]
    fgsd = FGSD(bin_width=0.1, soft=soft)
    together = fgsd.fit_transform(graphs).toarray()
    np.testing.assert_array_equal(together, sp.vstack([fgsd.transform([graph]) for graph in graphs]).toarray())
    assert len(fgsd.get_feature_names_out()) == together.shape[1]
    assert together[-1, 0] == together[-1].sum() == 1


def test_distances_beyond_the_fitted_range_land_in_the_last_column():
    fgsd = FGSD(bin_width=1.0).fit([nx.path_graph(3)])
    assert fgsd.transform([nx.path_graph(6)]).toarray().tolist() == [[6, 10, 8, 12]]
    assert fgsd.n_bins_ == 3


def test_a_pyg_batch_is_a_collection():
    batch = Batch.from_data_list([from_networkx(nx.path_graph(size)) for size in (2, 3)])
    assert FGSD(bin_width=1.0).fit_transform(batch).toarray().tolist() == [[2, 2, 0, 0], [3, 4, 2, 0]]


def test_grid_search_over_mixed_graphs():
    graphs = [make(size) for size in range(6, 18) for make in (nx.cycle_graph, nx.path_graph)]
    graphs[::3] = [from_networkx(graph) for graph in graphs[::3]]
    grid = {"fgsd__bin_width": [0.1, 1000.0], "fgsd__f": ["harmonic", "biharmonic"]}
    search = GridSearchCV(make_pipeline(FGSD(), SVC(kernel="linear")), grid, cv=3, error_score="raise")
    search.fit(graphs, [0, 1] * 12)
    assert search.best_params_["fgsd__bin_width"] == 0.1
    assert search.predict([nx.cycle_graph(10), nx.path_graph(30)]).tolist() == [0, 1]


@pytest.mark.parametrize("f", ["harmonic", "biharmonic", "heat"])
def test_soft_features_converge_as_strong_edges_merge_nodes(f):
    generator = torch.Generator().manual_seed(0)
    cluster = torch.tensor([0, 0, 0, 1, 1, 2, 3, 3])
    weights = torch.rand(8, 8, generator=generator, dtype=torch.float64).triu(1)
    weights, mass = weights + weights.T, 0.5 + torch.rand(8, generator=generator, dtype=torch.float64)
    edges = weights.nonzero().T
    errors = []
    for strength in (1e3, 1e4, 1e5, 1e6):
        scaled = weights * torch.where(cluster[:, None] == cluster, strength, 1.0)
        fine = Data(edge_index=edges, edge_weight=scaled[*edges], node_weight=mass, num_nodes=8)
        features = FGSD(f, 0.1, soft=True).fit_transform([fine, coarsen(fine, cluster).graph]).toarray()
        errors.append(np.abs(features[0] - features[1]).sum() / features[1].sum())
    np.testing.assert_allclose(np.diff(np.log10(errors)), -1, atol=0.05)
    assert errors[-1] < 1e-4


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        ([], {}, "at least one"),
        (nx.path_graph(3), {}, "list of graphs"),
        (Data(num_nodes=2), {}, "list of graphs"),
        ([nx.path_graph(3), nx.DiGraph([(0, 1)])], {}, "graph 1: .* directed"),
        (
            [Data(edge_index=torch.tensor([[0, 2], [2, 0]]), num_nodes=2), nx.path_graph(3)],
            {},
            "graph 0: edge",
        ),
        ([Data(node_weight=torch.ones(3), num_nodes=2)], {}, "node_weight must have shape"),
        ([nx.path_graph(3)], {"bin_width": 0}, "positive"),
        ([nx.path_graph(3)], {"bin_width": 1e-30}, "rounding"),
        ([nx.path_graph(3)], {"max_nodes": 2}, "max_nodes"),
    ],
)
def test_bad_input_is_refused(graphs, options, message):
    with pytest.raises(ValueError, match=message):
        FGSD(**options).fit(graphs)


def test_transform_needs_fit():
    with pytest.raises(NotFittedError):
        FGSD().transform([nx.path_graph(2)])
