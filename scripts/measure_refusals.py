"""How many real molecules the readers refuse, and how many corrupted copies of them: docs/molecule-files.md.

Each molecule is judged alone. Further files of all-atom molecules may be named::

    python scripts/measure_refusals.py qm9.xyz
"""

import argparse
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
from ase.collections import g2, s22

from crossres.datasets.molecule_checks import examine
from crossres.datasets.molecule_files import from_ase, read_molecules
from crossres.datasets.molecules import Molecules
from crossres.datasets.qm7 import load_qm7
from crossres.datasets.records import BOHR, Record

Atoms = tuple[np.ndarray, np.ndarray]
RNG = np.random.default_rng(0)


def strip(numbers: np.ndarray, positions: np.ndarray) -> Atoms | None:
    heavy = numbers > 1
    return (numbers[heavy], positions[heavy]) if 0 < heavy.sum() < len(heavy) else None


def flatten(numbers: np.ndarray, positions: np.ndarray) -> Atoms | None:
    """Sets z to zero, unless the molecule is nearly planar anyway."""
    thickness = np.linalg.svd(positions - positions.mean(0), compute_uv=False)[-1]
    return (numbers, positions * [1, 1, 0]) if len(numbers) > 3 and thickness > 0.3 else None


def rescale(factor: float) -> Callable[..., Atoms | None]:
    return lambda numbers, positions: (numbers, positions * factor) if len(numbers) > 1 else None


CHANGES = {
    "Unchanged": lambda numbers, positions: (numbers, positions),
    "Shaken": lambda numbers, positions: (numbers, RNG.normal(positions, 0.05)),
    "Stripped": strip,
    "Bohr": rescale(1 / BOHR),
    "nm": rescale(0.1),
    "pm": rescale(100),
    "Flattened": flatten,
}


def refusals(molecules: Molecules) -> list[str]:
    columns = molecules.counts @ molecules.elements, molecules.positions * BOHR
    frames = list(zip(*(np.split(column, molecules.starts[1:]) for column in columns), strict=True))
    cells = []
    for change in CHANGES.values():
        records = [Record(*atoms, {}) for frame in frames if (atoms := change(*frame))]
        refused = np.any(list(examine(records)[1].values()), axis=0)
        cells.append(f"{refused.sum()} of {len(records)}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    paths = [Path(str(files("crossres.datasets") / "demo_molecules.extxyz.gz")), *parser.parse_args().paths]
    sets = {"QM7": load_qm7().original.graphs, "G2 and S22": from_ase([*g2, *s22]).molecules}
    sets |= {path.name: read_molecules(path).molecules for path in paths}
    print("| Set |", " | ".join(CHANGES), "|")
    for name, molecules in sets.items():
        print(f"| {name} |", " | ".join(refusals(molecules)), "|", flush=True)


if __name__ == "__main__":
    main()
