"""QM7 (Blum and Reymond 2009; Rupp et al. 2012): 7165 molecules with atomization energies."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from crossres.datasets.download import fetch
from crossres.datasets.ladder import Ladder
from crossres.datasets.molecules import Molecules

URLS = (
    "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/qm7.mat",
    "http://quantum-machine.org/data/qm7.mat",
)
# Copies differ in their bytes, so the content is checked: molecules, atoms, heavy atoms; energies' statistics.
COUNTS = (7165, 110_650, 48_691)
ENERGIES = (-2192.0, -404.88, -1538.04, 223.92)  # least, greatest, mean, standard deviation


def load_qm7() -> Ladder:
    return fetch("qm7.mat", URLS, read_qm7)


def read_qm7(path: Path) -> Ladder:
    try:
        arrays = loadmat(path, variable_names=["Z", "R", "T"])
        numbers, energies = arrays["Z"].round().astype(np.int64), arrays["T"].ravel().astype(np.float64)
        positions = arrays["R"][numbers > 0]
    except Exception as error:  # SciPy's reader raises half a dozen types on damaged files
        raise ValueError(f"not a MATLAB file with Z, R and T: {error}") from error
    counts = (len(energies), int((numbers > 0).sum()), int((numbers > 1).sum()))
    if counts != COUNTS:
        raise ValueError(f"it has {counts} molecules, atoms and heavy atoms, where QM7 has {COUNTS}")
    if not np.allclose([energies.min(), energies.max(), energies.mean(), energies.std()], ENERGIES, 0, 0.02):
        raise ValueError("its energies are not QM7's")
    molecules = Molecules.from_atoms(numbers[numbers > 0], positions, (numbers > 0).sum(-1))
    bonds = np.linalg.norm(positions - positions[molecules.hosts], axis=-1)[~molecules.heavy]
    if not (np.isfinite(positions).all() and bonds.min() > 1.5 and bonds.max() < 3):
        raise ValueError("its positions are not QM7's, in Bohr")
    return molecules.ladder("qm7", "kcal/mol", energies)
