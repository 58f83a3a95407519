"""Each layer that PyG has equals ours, given the same weights."""

import numpy as np
import pytest
import torch
from scipy.stats import binom
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from crossres.experiments.grid import Grid
from crossres.nn import Graphs, baselines
from crossres.training.checkpoint import Blueprint


@pytest.fixture(params=["molecule", "one node", "sparse"])
def graph(request, molecules):
    if request.param != "sparse":
        graph = molecules.pyg(np.array([5 if request.param == "molecule" else 0]))[0]
    else:  # node 8 is isolated
        weights = (torch.rand(9, 9) * (torch.rand(9, 9) < 0.5)).triu(1).index_fill(1, torch.tensor(8), 0)
        edges = (weights + weights.T).to_sparse()
        graph = Data(torch.ones(9, 4), edges.indices(), edge_weight=edges.values())
    graph.x = torch.randn(graph.num_nodes, 4)
    return graph


def randomised(model):
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    return model


def prepared(model, graph):
    return model.prepare(Graphs.batch([graph])).to(torch.device("cpu"))


def load(layer, **values):
    with torch.no_grad():
        for name, value in values.items():
            parameter = layer.get_parameter(name.replace("__", "."))
            parameter.copy_(value.reshape(parameter.shape))
    return layer


def gcn(ours):
    return load(pyg.GCNConv(*ours.weight.shape[1:]), lin__weight=ours.weight[0].T, bias=ours.bias)


def cheb(ours):
    weights = {f"lins__{k}__weight": ours.weight[k].T for k in range(2)}
    return load(pyg.ChebConv(4, 8, K=2), **weights, bias=ours.bias)


def arma(ours):
    propagated, root = (torch.stack(weight.chunk(2, dim=-1)) for weight in ours.weight)
    return load(pyg.ARMAConv(4, 8, 2, 1), init_weight=propagated, root_weight=root, bias=ours.bias)


def sage(ours):
    root, mean = ours.weight
    layer = load(pyg.SAGEConv(4, 8), lin_l__weight=mean.T, lin_l__bias=ours.bias, lin_r__weight=root.T)
    return lambda x, edge_index, _: layer(x, edge_index)


def gat(ours):
    values = {"lin__weight": ours.lin.weight[0].T, "att_src": ours.source, "att_dst": ours.target, "bias": ours.bias}
    layer = load(pyg.GATConv(4, 4, heads=2), **values)
    return lambda x, edge_index, _: layer(x, edge_index)


def gatv2(ours):
    return load(
        pyg.GATv2Conv(4, 8, edge_dim=1),
        lin_l__weight=ours.source.weight[0].T,
        lin_l__bias=ours.source.bias,
        lin_r__weight=ours.target.weight[0].T,
        lin_r__bias=ours.target.bias,
        lin_edge__weight=ours.edge,
        att=ours.attention,
        bias=ours.bias,
    )


def gin(ours):
    layer = pyg.GINConv(torch.nn.Identity())
    return lambda x, edge_index, _: ours.rest(layer(x, edge_index) @ ours.first.weight[0] + ours.first.bias)


@pytest.mark.parametrize(
    ("network", "oracle"),
    [("GCN", gcn), ("ChebNet", cheb), ("ARMA", arma), ("SAGE", sage), ("GAT", gat), ("GATv2", gatv2), ("GIN", gin)],
)
def test_layer_and_gradient(network, oracle, graph):
    options = {"heads": 2} if network == "GAT" else {}
    model = randomised(getattr(baselines, network)(in_channels=4, out_channels=1, hidden_channels=8, **options))
    if network == "GIN":  # PyG's has no edge weights
        graph.edge_weight = torch.ones_like(graph.edge_weight)
    x = graph.x.clone().requires_grad_()
    expected = oracle(model.convs[0])(x, graph.edge_index, graph.edge_weight)
    outputs = [model.convs[0](x[None], prepared(model, graph).operators)[0]]
    outputs.append(model.convs[0](x, model.operators(Graphs.large(graph))))
    gradient = torch.autograd.grad(expected.square().sum(), x)
    for out in outputs:
        torch.testing.assert_close(out, expected, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(torch.autograd.grad(out.square().sum(), x), gradient, atol=1e-3, rtol=1e-3)


def gat_as_configured(**options):
    config = Grid(["experiment=demo"]).config(["experiment=demo", "model=gat"])["model"]
    config |= {"heads": 2, "hidden_channels": 8, **options}
    return randomised(Blueprint(config, 4, 1).build().network)


def test_gat_applies_elu(graph):
    model = gat_as_configured(num_layers=1)
    expected = torch.nn.functional.elu(gat(model.convs[0])(graph.x, graph.edge_index, None))
    torch.testing.assert_close(model.encode(prepared(model, graph))[0], expected, atol=1e-4, rtol=1e-4)


def test_gat_keeps_relu_for_a_checkpoint_that_names_no_nonlinearity(graph):
    model = randomised(Blueprint({"name": "gat", "architecture": "GAT"}, 4, 1).build().network)
    assert model.encode(prepared(model, graph)).min() == 0


@pytest.mark.parametrize("form", [Graphs.large, lambda graph: Graphs.batch([graph])], ids=["sparse", "dense"])
def test_gat_drops_attention_coefficients_in_training(form):
    """On a cycle of equal nodes each of three coefficients is a third, so the kept ones can be counted."""
    model, ring = gat_as_configured(dropout=0.25), torch.arange(400)
    conv = model.convs[0]
    inputs = model.prepare(form(Data(torch.ones(400, 4), to_undirected(torch.stack([ring, ring.roll(1)])))))
    inputs = inputs.to(torch.device("cpu"))
    whole, dropped = (conv.train(mode)(inputs.x, inputs.operators) - conv.bias for mode in (False, True))
    torch.testing.assert_close(whole, conv.lin(inputs.x))
    kept = (3 * 0.75 * dropped / whole).detach()[..., ::4].flatten()
    torch.testing.assert_close(kept, kept.round(), atol=1e-3, rtol=0)
    np.testing.assert_allclose(kept.round().long().bincount() / len(kept), binom.pmf(range(4), 3, 0.75), atol=0.05)


@pytest.mark.parametrize("multiscale", [False, True])
def test_sag(graph, multiscale):
    model = randomised(baselines.SAG(multiscale=multiscale, in_channels=4, out_channels=1, hidden_channels=8))
    pools = [None] * (not multiscale) + list(model.pools)
    state, expected = Data(graph.x, graph.edge_index, graph.edge_weight), []
    for conv, pool in zip(model.convs, pools, strict=True):
        state.x = gcn(conv)(state.x, state.edge_index, state.edge_attr).relu()
        if pool:
            message, own = pool.scorer.weight
            values = {"gnn__lin_rel__weight": message, "gnn__lin_root__weight": own, "select__weight": torch.ones(1)}
            oracle = load(pyg.SAGPooling(8, 0.5), **values, gnn__lin_rel__bias=pool.scorer.bias[0])
            state = Data(*oracle(state.x, state.edge_index, state.edge_attr)[:3])
            expected.append(state.x.mean(0))
    torch.testing.assert_close(model.embed(prepared(model, graph))[0], torch.cat(expected), atol=1e-5, rtol=1e-4)
