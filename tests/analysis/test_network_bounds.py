import numpy as np
import pytest
import torch
from scipy.linalg import expm
from torch import nn
from torch_geometric.data import Data

from crossres.analysis import GraphPair, HypothesisError, input_bound, network_bound, readout_bound
from crossres.filters import Heat, Resolvent
from crossres.graph import coarsen
from crossres.nn.filter_conv import FilterConv
from crossres.nn.ltf_conv import LTFConv

FILTERS = [Resolvent(0.5), Heat(0.4)]
ACTIVATIONS = [torch.relu, nn.SiLU(inplace=True), torch.tanh, nn.LeakyReLU(0.1)]


def network(seed, bias=True):
    generator = torch.Generator().manual_seed(seed)
    layers = [LTFConv(5, 5, FILTERS, bias=bias) for _ in range(1 + seed % 3)]
    for parameter in nn.ModuleList(layers).parameters():
        parameter.data = torch.randn(parameter.shape, generator=generator) * (0.2, 2.0)[seed % 2]
    return layers, torch.randn(9, 5, generator=generator).double()


def evaluate(layers, activation, matrix, x):
    operators = np.linalg.inv(matrix + 0.5 * np.eye(len(matrix))), expm(-0.4 * matrix)
    for layer in layers:
        x = np.einsum("kij,jf,kfg->ig", operators, x, layer.weight.detach().double().numpy())
        x = activation(torch.tensor(x if layer.bias is None else x + layer.bias.detach().numpy())).numpy()
    return x


def norm(x, mass):
    return np.sqrt(mass @ (x**2).sum(1))


def check(result, theorem, error):
    assert result.theorem == theorem
    assert result.observed == pytest.approx(error, rel=1e-4, abs=1e-8)
    assert 0 < error <= result.bound


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("seed", range(6))
def test_coarsening_breaks_no_bound(make_case, kind, seed):
    case, (layers, x) = make_case(seed, kind, "coarsen"), network(seed, bias=kind != "out")
    activation = ACTIVATIONS[0 if kind == "out" else seed % 4]
    fine = evaluate(layers, activation, case.source, x.numpy())
    coarse = evaluate(layers, activation, case.target, case.forward @ x.numpy())
    arguments = case.pair, layers, x, activation

    result = network_bound(*arguments)
    check(result, "I.17", norm(fine - case.backward @ coarse, case.mass))
    assert result.bound <= network_bound(*arguments, closed_form=True).bound
    check(
        readout_bound(*arguments),
        "I.19",
        np.linalg.norm(case.mass @ abs(fine) - case.target_mass @ abs(coarse)),
    )

    coarse_x = torch.tensor(case.forward) @ x
    lifted = evaluate(layers, activation, case.source, case.backward @ coarse_x.numpy())
    result = network_bound(case.pair.reversed(), layers, coarse_x, activation, two_way=False)
    check(result, "3.9", norm(case.backward @ coarse - lifted, case.mass))


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("seed", range(6))
def test_perturbations_break_no_bound(make_case, kind, seed):
    case, (layers, x), activation = make_case(seed, kind, "perturb"), network(seed), ACTIVATIONS[seed % 4]
    first, second = (evaluate(layers, activation, matrix, x.numpy()) for matrix in (case.source, case.target))
    arguments = case.pair, layers, x, activation
    check(network_bound(*arguments, two_way=False), "E.1", norm(first - second, case.mass))
    check(
        readout_bound(*arguments, two_way=False),
        "I.18",
        np.linalg.norm(case.mass @ (abs(first) - abs(second))),
    )

    error = norm(first - evaluate(layers, activation, case.source, x.numpy() + 0.1), case.mass)
    for contour in (False, True):
        check(input_bound(case.pair.source, layers, x, x + 0.1, activation, contour=contour), "D.1", error)


def test_one_linear_layer_attains_the_bound_and_breaks_the_printed_constants():
    """On a collapsed edge the filter loses one mode, of gain ``1 / (1 + 2 w / mass)``."""
    edge = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), node_weight=torch.full([2], 8.0), num_nodes=2)
    pair, conv = GraphPair.from_coarsening(edge, coarsen(edge, [0, 0])), FilterConv(1, 1, bias=False)
    nn.init.constant_(conv.weight, 5.0)
    arguments = pair, [(conv, [Resolvent()])], torch.tensor([[1.0], [-1.0]]), [nn.Identity()]
    size, delta = 4, 0.8

    result = network_bound(*arguments, closed_form=True)
    assert (result.observed, result.bound) == pytest.approx((5 * size * delta,) * 2)
    assert result.observed > size * delta  # K C^K W^(K-1) |X| delta, with K = C = 1
    embedding = readout_bound(*arguments)
    assert (embedding.observed, embedding.bound) == pytest.approx((4 * result.observed,) * 2)


def test_the_users_layers_are_left_as_they_are(make_case):
    layers, x = network(0)
    assert network_bound(make_case(0, "in", "coarsen", exact=False).pair, layers, x.float()).estimated
    assert layers[0].weight.dtype == torch.float32 and layers[0].weight.requires_grad


@pytest.mark.parametrize(
    ("kind", "bias", "options", "message"),
    [
        ("undirected", True, {"two_way": False}, "does not commute with the forward map"),
        ("out", True, {}, "Proposition J.6"),
        ("out", False, {"activation": torch.tanh}, "does not commute with the backward map"),
        ("in", True, {"activation": torch.sigmoid}, "0 to 0"),
        ("in", True, {"activation": nn.Softmax(-1)}, "each entry alone"),
    ],
)
def test_hypotheses_are_checked(make_case, kind, bias, options, message):
    with pytest.raises(HypothesisError, match=message):
        network_bound(make_case(0, kind, "coarsen").pair, *network(0, bias), **options)


def test_learnt_times_are_read_and_the_layers_degree_is_respected(make_case):
    pair, x = make_case(0, "in", "perturb").pair, network(0)[1]
    learnt, fixed = LTFConv(5, 5, [Heat(nn.Parameter(torch.tensor(0.5)))]), LTFConv(5, 5, [Heat(0.5)])
    learnt.weight = fixed.weight = nn.Parameter(torch.eye(5)[None])
    results = [input_bound(pair.source, [layer], x, -x, contour=True) for layer in (learnt, fixed)]
    assert (results[0].observed, results[0].bound) == pytest.approx((results[1].observed, results[1].bound))
    with pytest.raises(ValueError, match="degree='out'"):
        network_bound(pair, [LTFConv(5, 5, degree="out")], x)


def test_bad_arguments(make_case):
    pair, (layers, x) = make_case(0, "in", "coarsen").pair, network(0)
    with pytest.raises(HypothesisError, match="finer graph"):
        network_bound(pair.reversed(), layers, x[:3])
    with pytest.raises(HypothesisError, match="must be an LTFConv"):
        network_bound(pair, [nn.Linear(2, 2)], x)
    with pytest.raises(ValueError, match=r"shape \(9, 5\)"):
        network_bound(pair, layers, x[:3])
    with pytest.raises(HypothesisError, match="read-out changes"):
        readout_bound(GraphPair(pair.source, pair.source, 2 * np.eye(9)), *network(1, bias=False), two_way=False)
