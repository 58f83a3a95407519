import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.utils import from_networkx

import crossres
from crossres.fgsd import distance_histograms
from crossres.graph import Laplacian

GRAPH = nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": 5}), (2, 3, {"weight": 3})])


def test_weights_from_networkx_are_used():
    data, expected = from_networkx(GRAPH), nx.laplacian_matrix(GRAPH).toarray()
    np.testing.assert_array_equal(Laplacian.from_data(data).matrix.toarray(), expected)
    np.testing.assert_array_equal(
        Laplacian.from_data(Batch.from_data_list([data] * 2)).matrix[4:, 4:].toarray(), expected
    )
    assert crossres.coarsen(data, torch.tensor([0, 0, 1, 1])).graph.edge_weight.tolist() == [5, 5]
    assert (distance_histograms([data]) != distance_histograms([GRAPH])).nnz == 0


@pytest.mark.parametrize("use", [Laplacian.from_data, lambda data: distance_histograms([data])])
def test_ambiguous_weights_are_refused(use):
    with pytest.raises(ValueError, match="one column in edge_attr"):
        use(from_networkx(GRAPH, group_edge_attrs=["weight"]))
    pair = nx.path_graph(2)
    nx.set_node_attributes(pair, 3.0, "weight")
    with pytest.raises(ValueError, match="could belong to the nodes or to the edges"):
        use(from_networkx(pair))


def test_wider_attributes_are_not_weights():
    data = from_networkx(nx.path_graph(3))
    data.edge_attr = torch.rand(4, 2)
    assert Laplacian.from_data(data).matrix.diagonal().tolist() == [1, 2, 1]
