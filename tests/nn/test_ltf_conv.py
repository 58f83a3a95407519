import copy

import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import coalesce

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


def learned_heat(t):
    return [Heat(torch.nn.Parameter(torch.tensor(t)))]


@pytest.mark.parametrize("other", [resolvent_basis(), heat_basis([1.0, 3.0]), heat_basis([2.0, 1.0])])
@pytest.mark.parametrize("strict", [True, False])
def test_weights_do_not_load_into_other_filters(other, strict):
    trained, model = (torch.nn.Sequential(LTFConv(4, 3, filters)) for filters in (heat_basis(), other))
    with pytest.raises(RuntimeError, match=r"0.weight was trained with the filters \[Heat\(t=1\), Heat\(t=2\)\]"):
        copy.deepcopy(model).load_state_dict(trained.state_dict(), strict)


def test_weights_load_into_the_same_filters_with_or_without_their_record(tmp_path):
    graph, trained = random_graph(5, 8), LTFConv(4, 3, [*heat_basis([0.1]), *learned_heat(0.3)])
    torch.save(trained.state_dict(), tmp_path / "conv.pt")
    state = torch.load(tmp_path / "conv.pt", weights_only=True)
    for saved in (state, {key: state[key] for key in ("weight", "bias", "filter1_t")}):
        conv = LTFConv(4, 3, [*heat_basis([0.1]), *learned_heat(2.0)])
        conv.load_state_dict(saved)
        torch.testing.assert_close(run(conv, graph), run(trained, graph))


def test_a_lazy_layer_trains_with_an_earlier_optimiser_and_loads():
    graph, conv, other = random_graph(5, 8), LTFConv(-1, 3), LTFConv(-1, 3)
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.01)
    other.load_state_dict(conv.state_dict())
    with torch.inference_mode():
        before = run(conv, graph).square().sum()
    run(conv, graph).square().sum().backward()
    optimizer.step()
    assert conv.weight.grad.shape == (2, 4, 3) and run(conv, graph).square().sum() < before
    other.load_state_dict(conv.state_dict())
    assert torch.equal(run(other, graph), run(conv, graph))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_other_forms_of_the_edges_give_the_same(layout):
    graph, conv = random_graph(9, 20), LTFConv(4, 3)
    graph.edge_index, graph.edge_weight = coalesce(graph.edge_index, graph.edge_weight)
    adj_t, expected = ToSparseTensor(layout=layout)(graph).adj_t, run(conv, graph)
    torch.testing.assert_close(conv(graph.x, adj_t, node_weight=graph.node_weight), expected)
    graph.edge_index = EdgeIndex(graph.edge_index)
    torch.testing.assert_close(run(conv, graph), expected)


def test_a_reset_restores_learned_scales():
    conv = LTFConv(4, 3, learned_heat(0.5))
    weight = conv.weight.detach().clone()
    torch.nn.init.constant_(conv.filter0_t, 3.0)
    conv.reset_parameters()
    assert conv.filters[0].t == 0.5 and not torch.equal(conv.weight, weight)


def test_compiling_traces_only_the_code_around_the_layer():
    graph, conv, traced = random_graph(5, 8), LTFConv(4, 3), []

    def model(x):
        return conv(x.sin(), graph.edge_index).relu()

    compiled = torch.compile(model, backend=lambda module, inputs: traced.append(module) or module)
    torch.testing.assert_close(compiled(graph.x), model(graph.x))
    assert len(traced) == 2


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
