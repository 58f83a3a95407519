import pytest
import torch
from torch_geometric.data import Batch, Data

from crossres.filters import Heat, heat_basis, resolvent_basis
from crossres.graph import Laplacian
from crossres.nn.ltf_conv import LTFConv


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def random_graph(size, edges):
    weights = {"edge_weight": 10 ** (4 * torch.rand(edges)), "node_weight": 1 + torch.rand(size)}
    return Data(torch.randn(size, 4), torch.randint(size, (2, edges)), **weights)


def run(conv, graph):
    return conv(graph.x, graph.edge_index, graph.edge_weight, graph.node_weight)


@pytest.mark.parametrize("out_channels", [2, 6])
@pytest.mark.parametrize("degree", ["in", "out"])
def test_the_layer_is_its_formula(out_channels, degree):
    graph, conv = random_graph(7, 15), LTFConv(4, out_channels, degree=degree)
    torch.nn.init.normal_(conv.bias)
    adjacency = torch.zeros(7, 7).double()
    adjacency.index_put_(tuple(graph.edge_index.flip(0)), graph.edge_weight.double(), accumulate=True)
    degrees = adjacency.sum(1 if degree == "in" else 0)
    resolvent = ((degrees.diag() - adjacency) / graph.node_weight[:, None] + torch.eye(7)).inverse().float()
    expected = resolvent @ graph.x @ conv.weight[0] + resolvent @ resolvent @ graph.x @ conv.weight[1]
    torch.testing.assert_close(run(conv, graph), expected + conv.bias, atol=1e-4, rtol=0)


@pytest.mark.parametrize("filters", [resolvent_basis(), heat_basis()])
def test_a_batch_equals_its_graphs_singly(filters):
    graphs = [random_graph(size, edges) for size, edges in [(5, 9), (1, 0), (150, 300), (120, 200), (3, 0)]]
    conv, batch = LTFConv(4, 3, filters), Batch.from_data_list(graphs)
    expected = torch.cat([run(conv, graph) for graph in graphs])
    torch.testing.assert_close(run(conv, batch), expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(conv(batch.x, Laplacian.from_data(batch)), run(conv, batch))


@pytest.mark.parametrize(("powers", "transfers"), [((1, 2), True), ((0, 1), False)])
def test_a_heavy_edge_acts_as_a_merged_node(powers, transfers):
    conv, x = LTFConv(4, 3, resolvent_basis(powers=powers)), torch.randn(3, 4)
    path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    fine = conv(x, path, torch.tensor([1e9, 1e9, 2, 2]), torch.tensor([1.0, 3.0, 1.0]))
    merged = torch.stack([(x[0] + 3 * x[1]) / 4, x[2]])
    coarse = conv(merged, path[:, :2], torch.tensor([2.0, 2.0]), torch.tensor([4.0, 1.0]))
    assert torch.allclose(fine, coarse[[0, 0, 1]], atol=1e-4) == transfers


def test_a_time_is_learned_with_the_layer():
    nodes = torch.arange(20)
    ring = Laplacian(torch.stack([nodes.repeat(2), torch.cat([nodes.roll(1), nodes.roll(-1)])]))
    conv, x = LTFConv(1, 1, [Heat(torch.nn.Parameter(torch.tensor(0.5)))], bias=False), torch.randn(20, 1)
    torch.nn.init.ones_(conv.weight)
    optimizer, target = torch.optim.LBFGS(conv.parameters()), ring.heat(x, 1.0)

    def closure():
        optimizer.zero_grad()
        loss = (conv(x, ring) - target).square().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert conv.state_dict()["filter0_t"].item() == pytest.approx(1.0, abs=0.01)


def test_bad_arguments_are_named():
    graph, conv = random_graph(5, 8), LTFConv(4, 3)
    with pytest.raises(ValueError, match=r"x must have shape \(n, 4\)"):
        conv(graph.x[:, :2], graph.edge_index)
    with pytest.raises(ValueError, match="out of range for 2 nodes"):
        conv(graph.x[:2], graph.edge_index)
    with pytest.raises(ValueError, match="has its own weights"):
        conv(graph.x, Laplacian.from_data(graph), graph.edge_weight)
    with pytest.raises(ValueError, match="non-empty list"):
        LTFConv(4, 3, [])
