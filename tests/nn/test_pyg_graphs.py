"""The public models on PyG's own graphs and batches."""

import numpy as np
import pytest
import torch
from scipy.linalg import expm
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj, to_undirected

from crossres import nn
from crossres.filters import Heat, Resolvent

PUBLIC = {
    "LTFRes": nn.LTFRes,
    "LTFExp": nn.LTFExp,
    "LTFNetwork": lambda **options: nn.LTFNetwork([Heat(0.5), Resolvent()], **options),
}


def graph(size):
    edges = torch.randint(size, (2, 2 * size - 2))
    edges, weights = to_undirected(edges, torch.rand(edges.shape[1]), size)
    return Data(torch.randn(size, 3), edges, edge_weight=weights, node_weight=torch.rand(size) + 0.5)


@pytest.fixture
def graphs():
    """The largest stays sparse."""
    return [graph(size) for size in (5, 1, 600, 3, 5)]


@pytest.mark.parametrize("readout", ["mass", "none"])
@pytest.mark.parametrize("name", PUBLIC)
def test_a_batch_equals_its_graphs_singly(name, readout, graphs):
    model = PUBLIC[name](in_channels=3, out_channels=2, hidden_channels=8, readout=readout)
    together, singly = model(Batch.from_data_list(graphs)), torch.cat([model(graph) for graph in graphs])
    assert together.shape == (5 if readout == "mass" else 614, 2)
    torch.testing.assert_close(together, singly, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_values_and_gradients_are_the_formulas(graphs, dtype):
    """The nodes are shuffled across graphs, and some edges have gone since the batch was collated."""
    batch = Batch.from_data_list(graphs)
    order, kept = torch.randperm(batch.num_nodes), torch.rand(batch.num_edges) < 0.7
    batch.edge_index, batch.edge_weight = order.argsort()[batch.edge_index[:, kept]], batch.edge_weight[kept]
    batch.node_weight, batch.batch = batch.node_weight[order], batch.batch[order]
    x = batch.x = batch.x[order].to(dtype).requires_grad_()
    model = nn.LTFExp([1.0], in_channels=3, out_channels=2, num_layers=1, readout="none", head="none").to(dtype)
    adjacency = to_dense_adj(batch.edge_index, edge_attr=batch.edge_weight.double(), max_num_nodes=len(x))[0].T
    laplacian = (adjacency.sum(1).diag() - adjacency) / batch.node_weight[:, None]
    expected = torch.from_numpy(expm(-np.asarray(laplacian))).to(dtype) @ x @ model.convs[0].weight[0]
    found = [model(batch), expected]
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)
    gradients = (torch.autograd.grad(out.square().sum(), [x, model.convs[0].weight]) for out in found)
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_a_model_on_a_gpu_takes_a_batch_there(graphs, gpu):
    model, batch = nn.LTFRes(in_channels=3, out_channels=2), Batch.from_data_list(graphs)
    expected = model(batch)
    with gpu():
        found = model.cuda()(batch.cuda())
        assert found.is_cuda and batch.x.is_cuda
    torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": None}, "need features x"),
        ({"batch": torch.tensor([0, 1, 1])}, "joins two graphs"),
        ({"batch": torch.tensor([0, 0, 2])}, "graph 1 has no nodes"),
        ({"edge_weight": torch.ones(2, requires_grad=True)}, "LTFConv differentiates them"),
        ({"edge_index": None, "adj_t": torch.eye(3).to_sparse()}, "needs their edge_index"),
    ],
)
def test_faults_are_named(changes, message):
    data = Data(**{"x": torch.ones(3, 3), "edge_index": torch.tensor([[0, 1], [1, 0]])} | changes)
    with pytest.raises(ValueError, match=message):
        nn.LTFRes(in_channels=3, out_channels=1)(data)
