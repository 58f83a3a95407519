"""QM9 (Ramakrishnan et al. 2014): 130,831 molecules, as its first author's package ``qm9pack`` holds them."""

import json
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import pandas as pd

from crossres.datasets.cache import cached
from crossres.datasets.ladder import Ladder
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR
from crossres.nn.checks import check_choice

COUNT = 130_831
NUMBERS = {"H": 1, "C": 6, "N": 7, "O": 8, "F": 9}
KCAL, EV = 627.509474, 27.211386  # in one Hartree
PROPERTIES = {  # the package's column, the factor to the customary unit, and that unit
    "U0": ("InternalEnergy_0K_au", KCAL, "kcal/mol"),
    "U": ("InternalEnergy_298K_au", KCAL, "kcal/mol"),
    "H": ("Enthalphy_298K_au", KCAL, "kcal/mol"),
    "G": ("GibbsFreeEnergy_298K_au", KCAL, "kcal/mol"),
    "zpve": ("ZPVE_au", KCAL, "kcal/mol"),
    "Cv": ("Heatcapacity_Cv_cal_mol_K", 1, "cal/(mol K)"),
    "alpha": ("Polarizability_bohr3", 1, "Bohr^3"),
    "homo": ("HOMO_au", EV, "eV"),
    "lumo": ("LUMO_au", EV, "eV"),
    "gap": ("HOMO_LUMO_gap_au", EV, "eV"),
    "mu": ("Dipole_debye", 1, "Debye"),
    "r2": ("R2_bohr2", 1, "Bohr^2"),
}
READOUTS = {"homo": "softmax", "lumo": "softmax", "gap": "softmax", "mu": "dipole", "r2": "extent"}  # others add
FREE_ATOMS = {  # in Hartree, for H, C, N, O and F; they are subtracted, which leaves energies of atomization
    "U0": (-0.500273, -37.846772, -54.583861, -75.064579, -99.718730),
    "U": (-0.498857, -37.845355, -54.582445, -75.063163, -99.717314),
    "H": (-0.497912, -37.844411, -54.581501, -75.062219, -99.716370),
    "G": (-0.510927, -37.861317, -54.598897, -75.079532, -99.733544),
}


def load_qm9(target: str = "U0") -> Ladder:
    if isinstance(target, list):
        raise ValueError("data=qm9 takes one target at a time; sweep several with -m data.target=gap,mu")
    check_choice("data.target", target, PROPERTIES)
    try:
        package = distribution("qm9pack")  # its files are read without importing it
    except PackageNotFoundError:
        raise ValueError("data=qm9 needs the package qm9pack: pip install qm9pack") from None
    files = [Path(str(package.locate_file(f"qm9pack/data/qm9_part{part}.csv"))) for part in (1, 2, 3)]
    arrays = cached(f"qm9-{package.version}", lambda: read_qm9(files))
    if len(arrays["sizes"]) != COUNT:
        raise ValueError(f"qm9pack {package.version} holds {len(arrays['sizes'])} molecules, where QM9 has {COUNT}")
    return qm9_ladder(arrays, target)


def read_qm9(files: list[Path]) -> dict[str, np.ndarray]:
    columns = {column: name for name, (column, *_) in PROPERTIES.items()}
    table = pd.concat([pd.read_csv(file, usecols=["Elements", "XYZ_Ang", *columns]) for file in files])
    symbols = [json.loads(text.replace("'", '"')) for text in table["Elements"]]
    coordinates = ",".join(table["XYZ_Ang"]).replace("[", "").replace("]", "").replace("*^", "e")
    molecules = Molecules.from_atoms(
        np.array([NUMBERS[symbol] for own in symbols for symbol in own]),
        np.fromstring(coordinates, sep=",").reshape(-1, 3) / BOHR,
        np.array(list(map(len, symbols))),
    )
    return asdict(molecules) | {name: table[column].to_numpy(float) for column, name in columns.items()}


def qm9_ladder(arrays: dict[str, np.ndarray], target: str) -> Ladder:
    molecules = Molecules(*(arrays[name] for name in ("elements", "counts", "positions", "sizes")))
    molecules = molecules.with_elements(list(NUMBERS.values()))
    _, factor, unit = PROPERTIES[target]
    free = np.add.reduceat(molecules.counts, molecules.starts) @ np.array(FREE_ATOMS.get(target, [0.0] * 5))
    ladder = molecules.ladder("qm9" if target == "U0" else f"qm9:{target}", unit, factor * (arrays[target] - free))
    return replace(ladder, readout=READOUTS.get(target, "additive"))
