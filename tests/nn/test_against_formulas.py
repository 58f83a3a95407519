"""The models that PyG lacks, against their formulas in NumPy and SciPy."""

from math import comb

import numpy as np
import pytest
import torch
from numpy.linalg import inv, matrix_power
from scipy.integrate import quad
from scipy.linalg import expm
from torch_geometric.data import Data

from crossres.filters import heat_basis, resolvent_basis
from crossres.nn import Graphs, LTFConv, LTFExp, LTFRes, baselines
from crossres.nn.mpnn import MPNN
from crossres.nn.sparse import dropout

SIZES = {"in_channels": 4, "out_channels": 1, "hidden_channels": 6}


class Case:
    """24 nodes, more than Lanczos keeps, with weights that leave the spectrum wide."""

    def __init__(self):
        rng = np.random.default_rng(0)
        upper = np.triu(rng.random((24, 24)) * (rng.random((24, 24)) < 0.3), 1)
        self.A, self.mu, self.X, self.I = upper + upper.T, rng.uniform(1, 3, 24), rng.normal(size=(24, 4)), np.eye(24)
        self.L = (np.diag(self.A.sum(1)) - self.A) / self.mu[:, None]
        self.S, self.Ahat = (M / np.sqrt(np.outer(M.sum(1), M.sum(1))) for M in (self.A, self.A + self.I))

    def graphs(self):
        return Graphs(*(torch.tensor(value)[None] for value in (self.X, self.A, self.mu)))

    def check(self, model, expected, sparse=True):
        graphs = self.graphs()
        np.testing.assert_allclose(array(model.embed(model.prepare(graphs))[0]), expected, atol=1e-6)
        if sparse:
            edges, x = graphs.adjacency[0].T.to_sparse(), graphs.x[0].to_sparse()
            graph = Data(x, edges.indices(), edge_weight=edges.values(), node_weight=graphs.node_weight[0])
            inputs = model.prepare(Graphs.large(graph)).to(torch.device("cpu"))
            np.testing.assert_allclose(array(model.float().embed(inputs)), expected, atol=2e-4, rtol=1e-4)


def array(tensor):
    return tensor.detach().numpy()


def build(network, **options):
    model = network(**SIZES, **options).double()
    for parameter in model.parameters():
        parameter.data.normal_(0.1, 0.4)
    return model


def layer(conv, operators, X):
    return sum(P @ X @ W for P, W in zip(operators, array(conv.weight), strict=True)) + array(conv.bias)


def layers(model, operators, X):
    for conv in model.convs:
        X = np.maximum(layer(conv, operators(conv) if callable(operators) else operators, X), 0)
    return X


@pytest.mark.parametrize("directed", [False, True])
def test_ltf(directed):
    c = Case()
    if directed:
        c.A = np.triu(c.A) + 0.2 * np.tril(c.A)
        c.L = (np.diag(c.A.sum(1)) - c.A) / c.mu[:, None]
    R = inv(c.L + c.I)
    for network, operators in [(LTFRes, [R, R @ R]), (LTFExp, [expm(-c.L), expm(-2 * c.L)])]:
        model = build(network)
        c.check(model, c.mu @ np.abs(layers(model, operators, c.X)))


@pytest.mark.parametrize("stiffness", [1, 1e4, 1e9])
@pytest.mark.parametrize(("network", "basis"), [(LTFRes, resolvent_basis(1, [1, 2])), (LTFExp, heat_basis([1, 2]))])
def test_the_pipelines_models_agree_with_the_librarys_layer(network, basis, stiffness):
    c, model, conv = Case(), build(network), LTFConv(4, 6, basis).double()
    c.A[:8, :8] *= stiffness
    conv.load_state_dict(conv.state_dict() | model.convs[0].state_dict())
    graphs = c.graphs()
    edges = graphs.adjacency[0].T.to_sparse()
    graph = Data(graphs.x[0], edges.indices(), edge_weight=edges.values(), node_weight=graphs.node_weight[0])
    expected = conv(graph.x, graph.edge_index, graph.edge_weight, graph.node_weight)
    for each in (graphs, Graphs.large(graph)):
        found = model.convs[0](each.x, model.operators(each)).reshape(expected.shape)
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)


def test_bernnet():
    c, model = Case(), build(baselines.BernNet)
    basis = [comb(3, k) / 8 * matrix_power(c.I + c.S, 3 - k) @ matrix_power(c.I - c.S, k) for k in range(4)]
    c.check(model, layers(model, lambda conv: [np.tensordot(array(conv.theta.relu()), basis, 1)], c.X).mean(0))


def test_pushnet():
    c, model = Case(), build(baselines.PushNet, threshold=0.01)
    ranks = [alpha * inv(c.I - (1 - alpha) * c.Ahat) for alpha in (0.05, 0.1, 0.2)]
    cut = [np.where(P < 0.01, 0, P) for P in ranks]
    c.check(model, layers(model, [sum(P / P.sum(1, keepdims=True) for P in cut)], c.X).mean(0))


def test_ufgnet():
    c, model = Case(), build(baselines.UFGNet, readout="sum")
    scaled = (c.I - c.S) / np.linalg.eigvalsh(c.I - c.S).max()

    def haar(mask, level):
        def coefficient(k):
            return 2 / np.pi * quad(lambda t: np.cos(k * t) * mask(np.pi * (np.cos(t) + 1) / 4), 0, np.pi)[0]

        return coefficient(0) / 2 * c.I + coefficient(1) * (level * scaled - c.I)

    bands = [haar(np.cos, 2) @ haar(np.cos, 1), haar(np.sin, 1), haar(np.sin, 2) @ haar(np.cos, 1)]
    c.check(model, np.concatenate([(band @ layers(model, [c.Ahat], c.X)).sum(0) for band in bands]))


def test_lanczos():
    c, model = Case(), build(baselines.LanczosNet)
    values, vectors = np.linalg.eigh(c.Ahat)
    kept = np.argsort(-np.abs(values))[:20]
    powers, V, X = torch.tensor(values[kept, None] ** [1, 2, 3, 5, 7, 10, 20, 30]), vectors[:, kept], c.X
    for conv in model.convs:
        filters = [V @ np.diag(gain) @ V.T for gain in array(conv.response(powers)).T]
        long = sum(P @ X @ W for P, W in zip(filters, np.split(array(conv.long.weight[0]), 8), strict=True))
        X = np.maximum(layer(conv.short, [c.Ahat], X) + long, 0)
    c.check(model, X.mean(0))


@pytest.mark.parametrize("basis", ["resolvent", "heat"])
def test_mpnn(basis):
    c, model = Case(), build(MPNN, basis=basis)
    P = inv(c.L + c.I) if basis == "resolvent" else expm(-c.L)
    h, phi = torch.tensor(np.maximum(layer(model.convs[0], [P], c.X), 0)), model.convs[1]
    passed = [
        sum(P[v, u] * phi.out((phi.target(h[v]) + phi.source(h[u])).relu()) for u in range(24)) for v in range(24)
    ]
    c.check(model, c.mu @ array(torch.stack(passed).relu()), sparse=False)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = dropout(torch.ones(100_000), 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
