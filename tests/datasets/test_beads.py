"""Beads, PDB files and QM9's tables."""

import ase.io
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem
from scipy.cluster.hierarchy import cut_tree, linkage

import crossres
from crossres.datasets import qm9
from crossres.datasets.molecule_files import from_ase, read_molecules
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR
from crossres.datasets.splits import Split
from crossres.experiments.ladders import load_ladder


def test_beads_are_wards_clusters_at_their_centres():
    points = np.random.default_rng(0).normal(0, 3, (2, 10, 3))
    beads = Molecules.from_atoms(np.full(20, 6), points.reshape(-1, 3), np.array([10, 10])).beads(0.3)
    assert beads.sizes.tolist() == [3, 3]
    for own, found in zip(points, beads.positions.reshape(2, 3, 3), strict=True):
        cluster = cut_tree(linkage(own, "ward"), 3)[:, 0]
        np.testing.assert_allclose(found, [own[cluster == label].mean(0) for label in range(3)])


def test_training_sees_other_beads_in_each_epoch_and_testing_sees_wards(run, undrawn, monkeypatch):
    drawn, beads = {}, Molecules.beads

    def spy(self, keep, jitter=0, seed=0):
        drawn[jitter, seed] = beads(self, keep, jitter, seed)
        return drawn[jitter, seed]

    monkeypatch.setattr(Molecules, "beads", spy)
    settings = "experiment=ladder", "model=ltf_res", "coarsening=beads", "coarsening.keep=[]", "protocol.train=0.45"
    results = run("-m", *settings, "trainer.max_epochs=2", "coarsening.jitter=0,0.5")
    assert results.query("infer == '0.45' and metric == 'mae'")["value"].nunique() == 2
    plain, first, second = (drawn[key] for key in [(0, 0), (0.5, 0), (0.5, 1)])
    assert first.sizes.tolist() == plain.sizes.tolist() and first.totals.equal(plain.totals)
    assert len({each.counts.tobytes() for each in (plain, first, second)}) == 3


def as_frames(beads):
    frames = []
    for start, size in zip(beads.starts, beads.sizes, strict=True):
        frames.append(ase.Atoms(f"X{size}", BOHR * beads.positions[start : start + size]))
        for number, counts in zip(beads.elements, beads.counts[start : start + size].T, strict=True):
            frames[-1].new_array(f"n_{ase.data.chemical_symbols[number]}", counts.astype(int))
    return frames


def test_a_mixture_predicts_its_bead_levels_and_no_others(run, small_file, tmp_path):
    results = run("experiment=ladder", "model=ltf_sharp", "coarsening=beads", "protocol.train=[low,0.7,0.5]")
    checkpoint = next(tmp_path.rglob("*.ckpt"))
    level = load_ladder({"kind": "molecules", "path": str(small_file), "target": "energy", "unit": ""}).levels["low"]
    ase.io.write(tmp_path / "beads.extxyz", as_frames(level.graphs.beads(0.5)))
    errors = np.abs(crossres.predict(checkpoint, tmp_path / "beads.extxyz") - level.targets[:, 0].numpy())
    stored = results.query("infer == '0.5' and metric == 'mae'")["value"].item()
    assert errors[Split.draw(60, 0.2, 0.1, 0).test].mean() == pytest.approx(stored, rel=1e-4)
    with pytest.raises(ValueError, match=r"shown to handle only \d at 0\.7 or \d at 0\.5; .* and 0\.\d+ in"):
        crossres.predict(checkpoint, as_frames(level.graphs.beads(0.2)))
    (bare, *_) = as_frames(level.graphs.beads(0.5))
    del bare.arrays["n_H"]
    with pytest.raises(ValueError, match="no column n_H"):
        crossres.predict(checkpoint, bare)
    with pytest.raises(ValueError, match="impossible in Angstrom"):
        from_ase(frame for frame in as_frames(level.graphs.beads(0.7)) if not frame.set_positions(frame.positions / 10))


@pytest.mark.parametrize("build", [lambda: Chem.MolFromSequence("GFW"), lambda: Chem.MolFromSmiles("OCc1ccccc1C#N")])
def test_pdb_models_with_and_without_hydrogens(tmp_path, build):
    whole = Chem.AddHs(build(), addResidueInfo=True)
    AllChem.EmbedMultipleConfs(whole, 2, randomSeed=0)
    AllChem.MMFFOptimizeMoleculeConfs(whole)
    Chem.MolToPDBFile(whole, tmp_path / "whole.pdb")
    Chem.MolToPDBFile(Chem.RemoveHs(whole), tmp_path / "heavy.pdb")
    full, heavy = (read_molecules(tmp_path / name).molecules for name in ("whole.pdb", "heavy.pdb"))
    assert full.sizes.tolist() == [whole.GetNumAtoms()] * 2
    np.testing.assert_allclose(BOHR * full.positions[full.starts[1] :], whole.GetConformer(1).GetPositions(), atol=1e-3)
    np.testing.assert_array_equal(heavy.counts, full.merge_hydrogens().counts)


def test_qm9s_energies_become_those_of_atomization(tmp_path):
    from torch_geometric.datasets.qm9 import HAR2EV, atomrefs

    row = {column: 0.25 for column, *_ in qm9.PROPERTIES.values()} | {"InternalEnergy_0K_au": -76.4}
    row |= {"Elements": "['O','H','H']", "XYZ_Ang": "[[0.,0.,1.*^-6],[0.96,0.,0.],[-0.24,0.93,0.]]"}
    pd.DataFrame([row]).to_csv(tmp_path / "part.csv")
    arrays = qm9.read_qm9([tmp_path / "part.csv"] * 2)
    energy, gap = (qm9.qm9_ladder(arrays, target) for target in ("U0", "gap"))
    in_ev = -76.4 * HAR2EV - atomrefs[7][3] - 2 * atomrefs[7][0]
    assert energy.original.targets[1].item() == pytest.approx(23.060548 * in_ev, abs=1e-3)
    assert (gap.unit, gap.original.targets[0].item()) == ("eV", pytest.approx(0.25 * HAR2EV))
    assert energy.original.graphs.positions[4, 0] * BOHR == pytest.approx(0.96)
