import numpy as np
import pytest
import torch
from scipy.io import savemat

import crossres
from crossres.datasets.molecules import Molecules
from crossres.datasets.qm7 import read_qm7
from crossres.datasets.splits import Split
from crossres.nn import LTFRes
from crossres.training.prepared import prepare


def test_methane_becomes_one_node():
    positions = np.array([[0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 1.19
    methane = Molecules.from_atoms(np.array([6, 1, 1, 1, 1]), positions, np.array([5]))
    assert methane.dense(np.array([0])).adjacency[0, 0, 1] == pytest.approx(6 / (1.19 * 3**0.5))
    merged = methane.merge_hydrogens().dense(np.array([0]))
    assert (merged.node_weight.tolist(), merged.x.tolist()) == ([[10]], [[[0.4, 0.6]]])


def test_the_sum_rule_agrees_only_once_hydrogens_have_arrived(molecules):
    index = np.array([5])
    low, cluster = molecules.merge_hydrogens().pyg(index)[0], molecules.hosts[molecules.nodes(index)[0]]
    at_rest, arrived = (crossres.coarsen(molecules.deflect(f).pyg(index)[0], cluster).graph for f in (0, 1 - 1e-7))
    torch.testing.assert_close((at_rest.x, at_rest.node_weight), (low.x, low.node_weight))
    torch.testing.assert_close(arrived.edge_weight.sort().values, low.edge_weight.sort().values)
    assert abs(at_rest.edge_weight.sum() / low.edge_weight.sum() - 1) > 0.01


def test_merging_the_closest_pair_conserves_atoms(molecules):
    low = molecules.merge_hydrogens()
    merged = low.merge_closest_pair()
    assert merged.sizes.tolist() == np.maximum(low.sizes - 1, 1).tolist()
    assert (np.add.reduceat(merged.counts, merged.starts) == np.add.reduceat(low.counts, low.starts)).all()


def test_one_large_molecule_inflates_no_other():
    sizes = np.array([3] * 500 + [300])
    many = Molecules.from_atoms(np.full(1800, 6), np.random.default_rng(0).normal(0, 9, (1800, 3)), sizes)
    batches = prepare(LTFRes(in_channels=2, out_channels=1), many, np.arange(501), torch.device("cpu"))
    index = np.stack([np.arange(500) + (seed == 0) for seed in range(23)])  # only the first seed has the large one
    assert sum(chunk.inputs.operators.numel() for chunk in batches.chunks(index)) == 2 * (sizes[index] ** 2).sum()


def test_seeds_share_the_test_set_and_not_the_validation_set():
    split = Split.draw(100, 0.2, 0.1, 0)
    (train, val), (_, other) = split.train_val(0), split.train_val(1)
    assert sorted([*split.test, *train, *val]) == list(range(100))
    assert (len(split.test), len(val)) == (20, 8) and set(val) != set(other)


def test_qm7_is_checked_by_content(tmp_path):
    savemat(tmp_path / "qm7.mat", {"Z": np.ones((2, 3)), "R": np.ones((2, 3, 3)), "T": np.ones((1, 2))})
    with pytest.raises(ValueError, match="where QM7 has"):
        read_qm7(tmp_path / "qm7.mat")
    (tmp_path / "qm7.mat").write_text("<html>")
    with pytest.raises(ValueError, match="not a MATLAB file"):
        read_qm7(tmp_path / "qm7.mat")
