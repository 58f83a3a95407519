"""Both LTF-Sharp networks: their symmetries, their read-outs, and what they see of hydrogens."""

from dataclasses import replace

import ase.io
import numpy as np
import pytest
import torch
from ase.build import molecule
from scipy.spatial.transform import Rotation
from scipy.special import eval_legendre
from torch_geometric.data import Batch

import crossres
from crossres.datasets.molecule_files import from_ase
from crossres.experiments.grid import Grid
from crossres.experiments.trained import Setup
from crossres.nn.sharp_mixture import SharpMixture
from crossres.nn.sharp_moments import MomentInputs, SharpMoments
from crossres.nn.sharp_operator import Geometry
from crossres.nn.shell_moments import harmonics
from crossres.training.checkpoint import Checkpoint

ETHANOL = molecule("CH3CH2OH")


@torch.no_grad()
def outputs(molecules, training=False, architecture=SharpMoments, **options):
    torch.manual_seed(0)
    network = architecture([1, 6, 7, 8], 4, out_channels=2, hidden_channels=16, num_layers=3, **options).double()
    network.train(training)
    return network(Batch.from_data_list(molecules.with_elements([1, 6, 7, 8]).pyg(np.arange(len(molecules.sizes)))))


def apart(first, second):
    moved = second.copy()
    moved.translate([50, 0, 0])
    return first + moved


def test_harmonics_obey_the_addition_theorem():
    directions = torch.nn.functional.normalize(torch.randn(3, 20, dtype=torch.float64), dim=0)
    for degree, rows in enumerate(harmonics(directions).split([3, 5]), 1):
        np.testing.assert_allclose(rows.T @ rows, eval_legendre(degree, (directions.T @ directions).numpy()))


def test_hydrogens_settle_on_their_nearest_heavy_atoms(molecules):
    for number in range(len(molecules.sizes)):
        geometry = Geometry.read(molecules.dense(np.array([number])), molecules.elements)
        settled = (geometry.hosts().mT @ geometry.counts)[geometry.masses > 0.5]
        merged = molecules.merge_hydrogens()
        np.testing.assert_allclose(settled, merged.counts[merged.nodes(np.array([number]))[0]], atol=0.01)


@pytest.mark.parametrize("readout", ["additive", "softmax", "extent", "dipole"])
def test_pose_mirror_and_resolution_change_nothing_but_a_stretch_does(readout):
    fine = from_ase([ETHANOL, molecule("CH3CONH2"), molecule("C5H5N")]).molecules
    expected = outputs(fine, readout=readout)
    moved = replace(fine, positions=-Rotation.from_rotvec([1, 2, 3]).apply(fine.positions) + 7)
    for view in (moved, fine.merge_hydrogens()):
        torch.testing.assert_close(outputs(view, readout=readout), expected, atol=1e-5, rtol=1e-4)
    assert (outputs(replace(fine, positions=1.02 * fine.positions), readout=readout) - expected).abs().max() > 1e-3


@pytest.mark.parametrize("readout", ["additive", "softmax", "extent", "dipole"])
def test_skipping_the_hydrogens_changes_no_output(readout, monkeypatch):
    molecules = from_ase([ETHANOL, molecule("CH3CONH2"), molecule("H2O")]).molecules
    skipped = outputs(molecules, readout=readout)
    monkeypatch.setattr(MomentInputs, "heaviest", lambda inputs: inputs)
    torch.testing.assert_close(skipped, outputs(molecules, readout=readout), atol=1e-6, rtol=1e-6)


def test_noise_acts_in_training_only_and_in_proportion():
    molecules = from_ase([ETHANOL, molecule("C5H5N")]).molecules
    still = outputs(molecules)
    assert torch.equal(outputs(molecules, noise=0.1), still)
    small, large = (outputs(molecules, training=True, noise=noise) - still for noise in (1e-5, 2e-5))
    assert small.abs().min() > 1e-9
    torch.testing.assert_close(large, 2 * small, rtol=0.01, atol=0)


def test_distant_copies_double_a_sum_and_keep_a_maximum():
    opposite = ETHANOL.copy()
    opposite.positions *= -1
    both = from_ase([ETHANOL, apart(ETHANOL, opposite)]).molecules
    for readout, factor in [("additive", 2), ("softmax", 1)]:
        one, two = outputs(both, readout=readout)
        assert one.abs().min() > 1e-3
        torch.testing.assert_close(two, factor * one, atol=2e-4, rtol=0)
    one, two = outputs(both, readout="extent")
    assert (two.abs() > 100 * one.abs()).all()


def test_only_molecules_that_list_hydrogens_take_the_mixtures_second_layers_even_beside_others():
    carbon_dioxide = molecule("CO2")
    fine = from_ase([ETHANOL, carbon_dioxide, apart(ETHANOL, carbon_dioxide)]).molecules
    for molecules, same in [(fine, [False, True, False]), (fine.merge_hydrogens(), [True] * 3)]:
        found = outputs(molecules, architecture=SharpMixture)
        assert torch.isclose(found, outputs(molecules, hydrogen_mass=0.5)).all(1).tolist() == same
        torch.testing.assert_close(found[2], found[0] + found[1])


def test_the_mixture_refuses_to_train_on_all_atoms_alone(run, capsys):
    assert run("experiment=beads", "protocol.train=high", status=1) is None
    assert "needs a training level without hydrogens" in capsys.readouterr().err


def test_a_lone_heavy_atom_can_have_a_dipole_and_distant_dipoles_add_as_vectors():
    water, methane = outputs(from_ase([molecule("H2O"), molecule("CH4")]).molecules, readout="dipole")
    assert min(water.min(), (water - methane).abs().max()) > 1e-3
    opposite = ETHANOL.copy()
    opposite.positions *= -1
    molecules = from_ase([ETHANOL, apart(ETHANOL, ETHANOL), apart(ETHANOL, opposite)]).molecules
    one, along, against = outputs(molecules, readout="dipole")
    torch.testing.assert_close(along, 2 * one, atol=2e-4, rtol=1e-3)
    assert (against < along - 1e-4).all()


@pytest.mark.parametrize("model", ["ltf_sharp", "ltf_sharp_moments", "ltf_sharp_beads", "ltf_sharp_mixture"])
def test_trained_energies_add_up_and_only_the_bead_models_see_a_hydroxyl_turn(model, run, undrawn, tmp_path):
    run("experiment=beads", f"model={model}", "protocol.train=[high,low]", "model.readout=null")
    checkpoint, other, turned = next(tmp_path.rglob("*.ckpt")), molecule("CH3CONH2"), ETHANOL.copy()
    turned.rotate_dihedral(0, 1, 2, 3, 120, indices=[3])
    assert turned.get_distance(2, 3) == pytest.approx(ETHANOL.get_distance(2, 3)) and turned.numbers[3] == 1
    for resolution in ("low", "given"):
        a, b, both, twisted = crossres.predict(checkpoint, [ETHANOL, other, apart(ETHANOL, other), turned], resolution)
        assert both == pytest.approx(a + b, abs=1e-3)
        hydrogen, mixed = crossres.predict(checkpoint, [molecule("H2"), apart(ETHANOL, molecule("H2"))], resolution)
        assert mixed == pytest.approx(a + hydrogen, abs=1e-3)
    assert abs(twisted - a) > 1e-2 if model.endswith(("beads", "mixture")) else abs(twisted - a) < 1e-3


@pytest.mark.parametrize(
    ("change", "readout"),
    [
        (lambda energy: energy, "additive"),
        (lambda energy: energy + 1e4, "signed_mass"),
        (lambda energy: np.sin(energy), "signed_mass"),
    ],
)
def test_an_open_readout_is_additive_only_for_targets_that_add_up(change, readout, run, undrawn, small_file, tmp_path):
    frames = ase.io.read(small_file, ":")
    for frame in frames:
        frame.info["value"] = change(frame.get_potential_energy())
    ase.io.write(tmp_path / "changed.extxyz", frames)
    run("model=ltf_sharp_moments", "protocol=low", f"data.path={tmp_path / 'changed.extxyz'}", "data.target=value")
    assert Checkpoint.load(next(tmp_path.rglob("*.ckpt"))).blueprint.model["readout"] == readout


def test_the_energies_of_conformers_add_up_and_the_report_says_so(run, undrawn, tmp_path, capsys):
    frames = [ETHANOL.copy() for _ in range(60)]
    for seed, frame in enumerate(frames):
        frame.rattle(0.03, seed)
        frame.info["value"] = 100 * (frame.get_distance(0, 1) - 1.5) ** 2 - 700
    ase.io.write(path := tmp_path / "conformers.extxyz", frames)
    run("model=ltf_sharp", "protocol=low", f"data.path={path}", "data.target=value", "data.test_size=10")
    assert "readout=additive" in capsys.readouterr().out
    one, two = crossres.predict(next(tmp_path.rglob("*.ckpt")), [ETHANOL, apart(ETHANOL, ETHANOL)])
    assert one == pytest.approx(-700, abs=1) and two == pytest.approx(2 * one, abs=1e-3)


class OwnReadout(torch.nn.Module):
    def __init__(self, in_channels, out_channels, readout):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x):
        return self.linear(x)


def test_a_users_own_setting_named_readout_is_left_alone(quick):
    own = {"name": "own", "_target_": f"{__name__}.OwnReadout", "readout": None}
    ((training, _),) = Setup(Grid(quick).config(quick) | {"model": own}).trainings()
    assert training.blueprint.model == own
