import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from crossres.nn.closed_form import Descriptors
from crossres.nn.fgsd_ridge import FGSDRidge
from crossres.nn.graphs import Graphs

ELEMENTS = [1, 6, 8]


def molecule(counts, positions):
    """The Coulomb graph of nodes that hold these numbers of H, C and O atoms."""
    charges = torch.tensor(counts, dtype=torch.float64) * torch.tensor(ELEMENTS)
    weight, points = charges.sum(1), torch.tensor(positions, dtype=torch.float64)
    adjacency = (weight[:, None] * weight / torch.cdist(points, points)).fill_diagonal_(0)
    return Graphs((charges / weight[:, None])[None], adjacency[None], weight[None])


def descriptor(graphs, operator):
    return FGSDRidge(ELEMENTS, 3, 1, operator).prepare(graphs).values[0]


def formaldehyde(reach, stretch=1.0):
    positions = [[0, 0], [2.3 * stretch, 0], [-reach / 2, 0.87 * reach], [-reach / 2, -0.87 * reach]]
    return molecule([[0, 1, 0], [0, 0, 1], [1, 0, 0], [1, 0, 0]], positions)


MERGED = molecule([[2, 1, 0], [0, 0, 1]], [[0, 0], [2.3, 0]])


def test_two_nodes_fill_the_bins_of_zero_and_of_their_resistance():
    histogram = descriptor(MERGED, "coulomb")
    assert histogram[0] == pytest.approx(2 * 8**2)
    assert histogram[1:].sum() == pytest.approx(2 * 8 * 8)
    place = (histogram * torch.arange(128)).sum() / histogram[1:].sum()
    assert 1e-4 * (10_001 ** (place / 127) - 1) == pytest.approx(2.3 / 64, rel=1e-4)


def test_the_coulomb_descriptor_converges_as_hydrogens_reach_their_atom():
    errors = [
        (descriptor(formaldehyde(reach), "coulomb") - descriptor(MERGED, "coulomb")).abs().sum()
        for reach in (1e-4, 1e-5)
    ]
    assert errors[1] / errors[0] == pytest.approx(0.1, rel=0.05)


def test_the_sharp_descriptor_ignores_resolution_and_sees_bonds():
    merged = descriptor(MERGED, "sharp")
    assert (descriptor(formaldehyde(2.05), "sharp") - merged).norm() < 0.02 * merged.norm()
    assert (descriptor(formaldehyde(2.05, stretch=1.02), "sharp") - merged).norm() > 0.5 * merged.norm()


@pytest.mark.parametrize("operator", ["coulomb", "sharp"])
@pytest.mark.parametrize("positions", [[[0, 0]], [[0, 0], [2.9, 0], [500, 0]]], ids=["one node", "fragments"])
def test_no_pair_is_lost(operator, positions):
    histogram = descriptor(molecule([[0, 1, 0]] * len(positions), positions), operator)
    assert histogram.sum() == pytest.approx((len(positions) * (6 if operator == "coulomb" else 1)) ** 2)


def test_the_fit_is_kernel_ridge_regression_with_the_best_validation_error():
    x = np.random.default_rng(0).normal(size=(62, 4))
    y = np.sin(x[:, :1]) + x[:, 1:2] ** 2
    model = FGSDRidge(ELEMENTS, 3, 1, num_bins=4, widths=[0.1, 1, 3], ridges=[1e-3, 10])
    train, val = torch.from_numpy(x[:42]), torch.from_numpy(x[42:])
    model.fit(train, torch.from_numpy(y[:42]), val, torch.from_numpy(y[42:]))

    scale, mean = np.median(torch.pdist(train)), y[:42].mean()
    oracles = [
        KernelRidge(ridge, kernel="rbf", gamma=0.5 / (scale * width) ** 2).fit(x[:42], y[:42] - mean)
        for width in model.widths
        for ridge in model.ridges
    ]
    best = min((oracle.predict(x[42:]) + mean for oracle in oracles), key=lambda p: np.abs(p - y[42:]).mean())
    restored = FGSDRidge(ELEMENTS, 3, 1, num_bins=4)
    restored.load_state_dict(model.state_dict())
    np.testing.assert_allclose(restored(Descriptors(val)), best, atol=1e-6)


def test_added_counts_explain_what_the_histogram_cannot():
    counts = torch.from_numpy(np.random.default_rng(0).normal(size=(20, 3)))
    inputs, y = torch.cat([torch.ones(20, 4), counts], 1), 3 * counts[:, :1]
    model = FGSDRidge(ELEMENTS, 3, 1, num_bins=4, add_counts=True)
    model.fit(inputs, y, inputs, y)
    np.testing.assert_allclose(model(Descriptors(inputs)), y, atol=1e-8)
