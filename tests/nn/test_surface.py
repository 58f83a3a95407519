"""LTF-Surface, on a shape without symmetry."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from crossres import coarsen, from_mesh
from crossres.datasets.shapes import fish
from crossres.nn.graphs import Graphs
from crossres.nn.shape_features import triple
from crossres.nn.surface import LTFSurface

POS, FACE, _ = fish(600, seed=0)
CPU = torch.device("cpu")


def graph_of(pos=POS, face=FACE):
    return from_mesh(pos, face).update({"x": torch.ones(len(pos), 1)})


def network_for(graph):
    """The same weights for any graph, with the scales that suit it."""
    options = {"in_channels": 1, "out_channels": 4, "hidden_channels": 32, "num_layers": 3, "readout": "none"}
    scales = LTFSurface(**options).scale_for(Graphs.large(graph))
    torch.manual_seed(0)
    return LTFSurface(**options, **scales)


@torch.no_grad()
def outputs(graph, network=None):
    network = network or network_for(graph)
    return network(network.prepare(Graphs.large(graph)).to(CPU))


def gap(found, expected):
    """Relative to how much the outputs vary over the shape."""
    return (found - expected).norm() / (expected - expected.mean(0)).norm()


def test_pose_and_numbering_change_nothing_but_a_mirror_does():
    network, order = network_for(graph_of()), np.random.default_rng(0).permutation(len(POS))
    expected, moved = outputs(graph_of(), network), Rotation.from_rotvec([1, 2, 3]).apply(POS) + np.array([50, -20, 7])
    assert gap(outputs(graph_of(moved[order], order.argsort()[FACE]), network), expected[order]) < 1e-4
    assert gap(outputs(graph_of(POS * [1, 1, -1]), network), expected) > 1e-2


@pytest.mark.parametrize("unit", [1e-9, 1e4])
def test_scales_from_the_data_make_any_unit_work(unit):
    assert gap(outputs(graph_of(unit * POS)), outputs(graph_of())) < 1e-4


def test_dense_operators_and_sparse_features_give_the_same():
    graph = graph_of()
    network = network_for(graph)
    expected = outputs(graph, network)
    assert gap(network(network.prepare(Graphs.batch([graph])).to(CPU))[0], expected) < 1e-3
    assert gap(outputs(graph.update({"x": graph.x.to_sparse()}), network), expected) < 1e-3


def test_the_flux_rule_keeps_coarse_outputs_near_the_fine_ones():
    fine = graph_of(*fish(4000, seed=0)[:2])
    levels = [coarsen(fine, keep=0.2, rule=rule) for rule in ("flux", "sum")]
    network = network_for(levels[0].graph)
    flux, summed = (gap(outputs(level.graph, network), level.down(outputs(fine, network))) for level in levels)
    assert flux < summed / 2


def test_triple_products_are_determinants():
    vectors = torch.randn(3, 5, 3, 2)
    torch.testing.assert_close(triple(*vectors), vectors.permute(1, 3, 0, 2).det())
