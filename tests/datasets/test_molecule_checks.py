"""Real molecules pass with the atoms that they have; corrupted copies of them are refused."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import molecule
from ase.collections import g2, s22
from rdkit import Chem
from rdkit.Chem import AllChem, rdDetermineBonds

from crossres.datasets.molecule_files import from_ase, read_molecules

ORGANIC = ["CH3CH2OH", "CH3OH", "C2H2", "C2H4", "C6H6", "C4H4NH", "CH3CN", "CH3CONH2", "HCOOH", "CH3SH", "H2CO"]


def embedded(smiles):
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(mol, randomSeed=1)
    AllChem.MMFFOptimizeMolecule(mol)
    return mol


def without_hydrogens(mol, on=None):
    """Those on the element ``on``, or all, become implicit."""
    edited = Chem.RWMol(mol)
    for atom in reversed(list(mol.GetAtoms())):
        if atom.GetAtomicNum() == 1 and on in (None, atom.GetNeighbors()[0].GetSymbol()):
            edited.RemoveAtom(atom.GetIdx())
    return edited


def with_single_bonds(atoms):
    lines = "".join(f"{atom.symbol} {atom.x:f} {atom.y:f} {atom.z + 1:f}\n" for atom in atoms)
    mol = Chem.MolFromXYZBlock(f"{len(atoms)}\n\n{lines}")
    rdDetermineBonds.DetermineConnectivity(mol)
    return mol


@pytest.fixture
def through_sdf(tmp_path):
    def through_sdf(mol, **options):
        for atom in mol.GetAtoms():
            atom.SetNoImplicit(False)  # or the file would state valences
        mol.UpdatePropertyCache(strict=False)
        (tmp_path / "one.sdf").write_text(Chem.MolToMolBlock(mol, **options).replace("2D", "  "))
        return read_molecules(tmp_path / "one.sdf").molecules

    return through_sdf


def test_no_real_molecule_is_refused():
    for atoms in [*g2, *s22, molecule("C60"), Atoms("Ar2", [[0, 0, 0], [0, 0, 3.8]])]:
        assert from_ase([atoms]).molecules.counts.sum() == len(atoms)
    bundled = read_molecules(Path(str(files("crossres.datasets") / "demo_molecules.extxyz.gz"))).molecules
    assert len(bundled.sizes) == 2000 and (bundled.counts.sum(-1) == 1).all()


@pytest.mark.parametrize("name", ["C60", "CH3CH2OH", "C6H6"])
def test_hot_frames_pass(name):
    for seed in range(5):
        atoms = molecule(name)
        atoms.rattle(0.04, seed=seed)
        assert from_ase([atoms]).molecules.sizes.tolist() == [len(atoms)]


def test_a_dissociation_curve_passes():
    frames = [Atoms("CO", [[0, 0, 0], [0, 0, length]]) for length in (1.1, 1.5, 3.0, 8.0)]
    assert len(from_ase(frames).charges) == 4


@pytest.mark.parametrize("name", ORGANIC)
def test_stripped_hydrogens_are_refused_unless_counted(name):
    atoms = molecule(name)
    heavy = atoms[atoms.numbers > 1]
    with pytest.raises(ValueError, match="molecule 2: its hydrogens seem to have been removed"):
        from_ase([molecule("N2"), heavy])
    heavy.arrays["n_hydrogens"] = np.arange(len(heavy))
    assert from_ase([heavy]).molecules.counts[:, 0].tolist() == list(range(len(heavy)))


@pytest.mark.parametrize("name", ["CH3CH2OH", "H2O", "N2", "CS2", "C60", "SiH4"])
@pytest.mark.parametrize(("unit", "factor"), [("Bohr", 1.8897), ("nm", 0.1), ("pm", 100)])
def test_other_units_are_named(name, unit, factor):
    atoms = molecule(name)
    atoms.positions *= factor
    with pytest.raises(ValueError, match=f"molecule 1: .* probably in {unit},"):
        from_ase([atoms])


def test_one_impossible_distance_is_refused():
    atoms = molecule("CH3CH2OH")
    atoms.set_distance(0, 1, 0.6)
    with pytest.raises(ValueError, match="impossibly close"):
        from_ase([atoms])


@pytest.mark.parametrize("smiles", ["CC(=O)OCC", "c1ccccc1", "CCCC", "Oc1ccncc1"])
@pytest.mark.parametrize("length", [0.825, 1.0, 1.5, 1.54])
@pytest.mark.parametrize("listed", [True, False])
def test_unmarked_drawings_are_refused(through_sdf, smiles, length, listed):
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles)) if listed else Chem.MolFromSmiles(smiles)
    AllChem.Compute2DCoords(mol)
    mol.GetConformer().SetPositions(mol.GetConformer().GetPositions() * length / 1.5)
    with pytest.raises(ValueError, match=r"2D drawing|impossibly close"):
        through_sdf(mol)


@pytest.mark.parametrize("name", [*ORGANIC, "CH3", "OH", "NH2", "CO", "CO2", "CS2", "N2", "O2", "O3", "NO2", "C60"])
def test_a_record_with_all_its_atoms_gains_none_whatever_its_bonds(through_sdf, name):
    atoms = molecule(name)
    mol = Chem.RWMol(with_single_bonds(atoms))
    assert through_sdf(mol).counts.sum() == len(atoms)
    for bond in list(mol.GetBonds()):
        mol.RemoveBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())
    assert through_sdf(mol).counts.sum() == len(atoms)


@pytest.mark.parametrize("smiles", ["CC(=O)[O-]", "[O-]c1ccccc1", "[O-]C(=O)O", "[O-][N+](=O)[O-]", "C[NH3+]"])
def test_an_ion_without_its_charge_marks_gains_no_hydrogen(through_sdf, smiles):
    mol = embedded(smiles)
    for atom in mol.GetAtoms():
        atom.SetFormalCharge(0)
    assert through_sdf(mol).counts.sum() == mol.GetNumAtoms()


@pytest.mark.parametrize("smiles", ["CCO", "CO", "OC=O", "c1cc[nH]c1", "NCC#C", "CC(=O)[O-]", "C#N", "O", "SC=C"])
@pytest.mark.parametrize("on", [None, "C"])
def test_implicit_hydrogens_are_counted(through_sdf, smiles, on):
    mol = embedded(smiles)
    Chem.Kekulize(mol, clearAromaticFlags=True)
    reduced = without_hydrogens(mol, on)
    found = through_sdf(reduced)
    assert found.sizes.tolist() == [reduced.GetNumAtoms()] and found.counts.sum() == mol.GetNumAtoms()


def test_hydrogens_that_the_bonds_do_not_settle_are_refused(through_sdf):
    assert through_sdf(without_hydrogens(embedded("c1ccncc1")), kekulize=False).counts[:, 0].sum() == 5
    with pytest.raises(ValueError, match="aromatic bonds leave open"):
        through_sdf(without_hydrogens(embedded("c1cc[nH]c1")), kekulize=False)
    with pytest.raises(ValueError, match="bond orders do not fit"):
        through_sdf(without_hydrogens(with_single_bonds(molecule("C6H6"))))
    with pytest.raises(ValueError, match="no bonds to count them from"):
        through_sdf(Chem.MolFromXYZBlock("2\n\nC 0 0 1\nO 0 0 2.43\n"))
