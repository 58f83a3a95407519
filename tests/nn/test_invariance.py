"""What must hold for every model that has a config."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from crossres.datasets.molecules import Molecules
from crossres.experiments import family
from crossres.experiments.grid import Grid
from crossres.nn.closed_form import ClosedForm
from crossres.training.checkpoint import Blueprint
from crossres.training.dense_store import DenseStore
from crossres.training.predictor import Predictor

MODELS = sorted(path.name.removesuffix(".yaml") for path in (files("crossres.configs") / "model").glob("*.yaml"))
CPU = torch.device("cpu")
GRID = Grid(["experiment=demo"])


def build(name, molecules):
    config = GRID.config(["experiment=demo", f"model={name}"])["model"]
    predictor = Blueprint(config, molecules.num_features, 1, molecules.elements.tolist()).build()
    if isinstance(predictor.network, ClosedForm):
        index = np.arange(len(molecules.sizes))
        fitted = (
            DenseStore(predictor.network, molecules, index, CPU).take(index).values,
            torch.randn(len(index), 1).double(),
        )
        predictor.network.fit(*fitted, *fitted)
    else:  # non-zero biases give the padding features
        for parameter in predictor.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
    return predictor


def outputs(predictor, molecules, index, device=CPU, embed=False):
    output = Predictor.embed if embed else Predictor.predict
    return family.outputs([predictor.to(device)], molecules, index, output)[0]


@pytest.mark.parametrize("name", MODELS)
def test_batching_padding_node_order_and_device_change_nothing(name, molecules, gpu):
    predictor, index = build(name, molecules), np.array([5, 0, 6, 3, 1, 4, 2])
    singly = torch.cat([outputs(predictor, molecules, index[[i]]) for i in range(len(index))])
    assert singly.isfinite().all() and singly.std() > 0
    padded = predictor.network(DenseStore(predictor.network, molecules, index, CPU).take(index)).double()
    torch.testing.assert_close(padded, singly, atol=1e-4, rtol=1e-4)
    collated = predictor.network(Batch.from_data_list(molecules.pyg(index))).double()
    torch.testing.assert_close(collated, singly, atol=1e-4, rtol=1e-4)
    rng = np.random.default_rng(0)
    order = np.concatenate([s + rng.permutation(n) for s, n in zip(molecules.starts, molecules.sizes, strict=True)])
    shuffled = replace(molecules, counts=molecules.counts[order], positions=molecules.positions[order])
    torch.testing.assert_close(outputs(predictor, shuffled, index), singly, atol=1e-4, rtol=1e-4)
    with gpu():
        elsewhere = outputs(predictor, molecules, index[:2], torch.device("cuda"))
    torch.testing.assert_close(elsewhere, singly[:2], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "converges"),
    [(name, True) for name in ("ltf_res", "ltf_exp", "ltf_sharp", "mpnn_res")]
    + [("gcn", False), ("ltf_res_k0", False)],
)
def test_embeddings_meet_as_hydrogens_reach_their_atoms(name, converges, molecules):
    predictor, index = build(name, molecules), np.arange(1, 7)
    coarse = outputs(predictor, molecules.merge_hydrogens(), index, embed=True)
    error = (outputs(predictor, molecules.deflect(0.9999), index, embed=True) - coarse).norm() / coarse.norm()
    assert error < 1e-3 if converges else error > 1e-2


def test_sharp_transfers_at_rest_without_coarsening(molecules):
    """It is given only ``(X, A, mu)``, keeps every node, and still tells a stretched molecule from the original."""
    predictor, index = build("ltf_sharp", molecules), np.array([5])
    inputs = predictor.network.prepare(molecules.dense(index))
    assert inputs.operators.shape[-1] == inputs.x.shape[-2] == molecules.sizes[5]
    stretched = replace(molecules, positions=1.02 * molecules.positions)
    fine, coarse, other = (
        outputs(predictor, view, index, embed=True) for view in (molecules, molecules.merge_hydrogens(), stretched)
    )
    assert (fine - coarse).norm() < 0.05 * (fine - other).norm()


@pytest.mark.parametrize(("element", "bond"), [(6, 2.06), (16, 2.53), (14, 2.8), (53, 3.04)])
def test_sharp_transfers_for_long_bonds_to_hydrogen(element, bond):
    positions = np.array([[0, 0, 0], [bond, 0, 0], [-1.0, 3.3, 0]])
    molecule = Molecules.from_atoms(np.array([element, 1, 7]), positions, np.array([3]))
    predictor, views = build("ltf_sharp", molecule), (molecule, molecule.merge_hydrogens())
    fine, coarse = (outputs(predictor, view, np.array([0]), embed=True) for view in views)
    assert (fine - coarse).norm() < 1e-3 * coarse.norm()
