"""The formats: what is read from a file, and which files are refused."""

import gzip

import ase.io
import numpy as np
import pytest
from ase.build import molecule
from ase.calculators.singlepoint import SinglePointCalculator
from rdkit import Chem

from crossres.datasets.molecule_files import from_ase, read_molecules
from crossres.datasets.records import BOHR

ATOMS = "O 0 0 0\nH 0.96 0 0\nH -0.24 0.93 0\n"
WATER = f"3\nenergy=-1.5\n{ATOMS}"
MOL = Chem.MolToMolBlock(Chem.MolFromXYZBlock(WATER)).replace("2D", "3D")
QM9 = (
    "3\ngdb 3\t799.5\t437.9\t282.9\t1.85\t6.31\t-0.29\t0.06\t0.36\t19.0\t0.02\t-1.5\t-1.4\t-1.3\t-1.6\t6.0\t\n"
    "O\t0\t0\t0\t-0.58\nH\t9.6*^-1\t0\t0\t0.29\nH\t-0.24\t0.93\t0\t0.29\n1671.4\t3803.6\t3907.6\nO\tO\t\n"
    "InChI=1S/H2O/h1H2\tInChI=1S/H2O/h1H2\n"
)


@pytest.fixture
def read(tmp_path):
    def read(name, text, *arguments):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
        return read_molecules(tmp_path / name, *arguments)

    return read


def assert_two_waters(file):
    assert file.targets.tolist() == [[-1.5], [-1.5]] and file.charges.tolist() == [0, 0]
    assert file.molecules.elements.tolist() == [1, 8] and file.molecules.counts[:, 1].tolist() == [1, 0, 0] * 2
    assert file.molecules.counts.sum() == 6
    np.testing.assert_allclose(file.molecules.positions[3:] * BOHR, [[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("blank.xyz", f"\n{WATER}\n\n{WATER}\n"),
        ("WINDOWS.XYZ", "\ufeff" + (2 * WATER).replace("\n", "\r\n")),
        ("case.extxyz", (2 * WATER).replace("energy", "Energy").replace("O ", "o\t")),
        ("packed.xyz.gz", 2 * WATER),
        ("numbers.xyz", (2 * WATER).replace("O ", "8 ").replace("H ", "1 ")),
        ("labels.xyz", (2 * WATER).replace("O ", "O1 ").replace("H ", "H12 ")),
        ("plain.sdf", 2 * f"{MOL}>  <energy>  (1) \n-1.5\n\n$$$$\n"),
        ("tight.sdf", 2 * f"{MOL}> <note>\nmine\n> <energy>\n-1.5\n$$$$\n"),
        ("open.sdf", f"{MOL}> <energy>\n-1.5\n\n$$$$\n{MOL}> <energy>\n-1.5"),
        ("windows.sdf", (2 * f"{MOL}> <Energy>\n-1.5\n\n$$$$\n" + "\n\n").replace("\n", "\r\n")),
    ],
)
def test_files_as_users_save_them(read, name, text):
    assert_two_waters(read(name, text, ["energy"]))


@pytest.mark.parametrize(
    "comment",
    [
        "      -1.50000000",
        " -1.5 0.83 !CONF1",
        "Coordinates from ORCA-job run_2.5 E -1.500000",
        " energy: -1.5 gnorm: 0.0004 xtb: 6.6.1 (8d0f1dd)",
        " SCF done   -1.5  0.0004",
        " i =  3, time =  1.500, E =  -1.5",
    ],
)
def test_the_energy_on_a_comment_line(read, comment):
    assert_two_waters(read("tool.xyz", 2 * f"3\n{comment}\n{ATOMS}", ["energy"]))


@pytest.mark.parametrize("comment", ["", "17", "0 1", "frame 2.5", "Coordinates from ORCA-job run"])
def test_other_numbers_are_not_taken_for_the_energy(read, comment):
    with pytest.raises(ValueError, match="molecule 1: it has no property 'energy'"):
        read("tool.xyz", f"3\n{comment}\n{ATOMS}", ["energy"])


def test_the_files_of_qm9(read):
    assert_two_waters(read("qm9.xyz", 2 * QM9, ["U0"]))
    assert read("qm9.xyz", QM9, ["gap", "Cv"]).targets.tolist() == [[0.36, 6.0]]


def test_what_ase_writes_is_read_as_ase_holds_it(tmp_path):
    frames = [molecule(name) for name in ("CH3CH2OH", "NH3", "CH3CH2OH")]
    for k, atoms in enumerate(frames):
        atoms.center(vacuum=4)
        atoms.info = {"note": 'a "gap=9" b', "run": atoms.get_chemical_formula(), "axis": np.ones(3), "gap": k / 4}
        atoms.calc = SinglePointCalculator(atoms, energy=-k - 0.5, forces=atoms.positions)
    frames[1].set_initial_charges([0.4, 0.2, 0.2, 0.2])
    ase.io.write(tmp_path / "frames.xyz", frames)
    file = read_molecules(tmp_path / "frames.xyz", ["gap", "energy"], "run")
    assert file.targets.tolist() == [[0, -0.5], [0.25, -1.5], [0.5, -2.5]] and file.groups.tolist() == [0, 1, 0]
    for found in (file, from_ase(frames)):
        assert found.charges.tolist() == [0, 1, 0]
        assert (found.molecules.counts @ found.molecules.elements).tolist() == [z for a in frames for z in a.numbers]
        expected = np.concatenate([atoms.positions for atoms in frames])
        np.testing.assert_allclose(found.molecules.positions * BOHR, expected, atol=1e-7)
    assert from_ase(frames).groups.tolist() == [0, 1, 2]


def test_atoms_from_ase_are_checked():
    ethanol = molecule("CH3CH2OH")
    with pytest.raises(ValueError, match="molecule 2: its hydrogens seem to have been removed"):
        from_ase([ethanol, ethanol[:3]])
    ethanol.pbc = True
    with pytest.raises(ValueError, match="molecule 1: it is periodic"):
        from_ase([ethanol])


@pytest.mark.parametrize(
    ("name", "text", "charge"),
    [
        ("key.xyz", f"3\ncharge=1\n{ATOMS}", 1),
        ("key.xyz", f"3\nTotal_Charge = -2, spin = 0\n{ATOMS}", -2),
        ("gaussian.xyz", f"3\n1 2\n{ATOMS}", 1),
        ("gaussian.xyz", f"3\n0 1\n{ATOMS}", 0),
        ("marked.mol", MOL.replace("M  END", "M  CHG  1   1   1\nM  END"), 1),
        ("field.sdf", f"{MOL}> <charge>\n-1\n\n$$$$\n", -1),
    ],
)
def test_a_stated_charge(read, name, text, charge):
    assert read(name, text).charges.tolist() == [charge]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (WATER[:-15], "fewer than the 3"),
        (WATER.replace("0.96 0", "0 0"), "share a position"),
        (WATER.replace("0.96 0 0", "0.96 0"), "fewer than 4 values"),
        (WATER.replace("0.96", "inf"), "a coordinate is not a finite number"),
        (WATER.replace("-1.5", "nan"), "not a finite number"),
        (WATER.replace("O ", "Qq "), "unknown element"),
        (WATER.replace("O ", "X "), "dummy atom"),
        (WATER.replace("H 0.96", "HG1 0.96"), "could be H or Hg"),
        (WATER.replace("energy", 'Lattice="9 0 0 0 9 0 0 0 9" energy'), "periodic"),
        ("H 1 1 1\n", "expected the number of atoms"),
        ("5000\n", "the limit is 3000"),
    ],
)
def test_bad_molecules_are_named(read, second, message):
    with pytest.raises(ValueError, match=f"bad.xyz, molecule 2: .*{message}"):
        read("bad.xyz", WATER + second, ["energy"])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (MOL + MOL, "another molecule follows it"),
        (MOL.replace("M  END\n", "") + MOL, "another molecule follows it"),
        (MOL[:-40], "RDKit cannot read"),
        (MOL.replace("3D", "2D"), "2D drawing"),
    ],
)
def test_no_record_of_an_sdf_is_skipped(read, second, message):
    with pytest.raises(ValueError, match=f"bad.sdf, molecule 2: .*{message}"):
        read("bad.sdf", f"{MOL}$$$$\n{second}\n$$$$\n{MOL}$$$$\n")
