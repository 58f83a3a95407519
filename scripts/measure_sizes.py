"""Whether LTF-Sharp's energies add over distant molecules, and hold on molecules larger than any in training.

Each model trains on molecules of up to 7 heavy atoms, from QM7 or from QM9, and predicts those of QM9.
"""

from collections.abc import Iterator
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from measuring import Row, command, record

import crossres
from crossres.datasets.ladder import Level
from crossres.datasets.molecules import Molecules
from crossres.datasets.qm9 import load_qm9
from crossres.datasets.records import BOHR
from crossres.training.checkpoint import Checkpoint

WORK = Path("outputs/sizes")
MODELS = [("ltf_sharp", "signed_mass"), ("ltf_sharp", "null"), ("ltf_sharp_large", "null")]  # null is the default
SMALL, SCORED, PAIRS, APART = 7, 500, 200, 50.0  # heavy atoms; molecules of each size; pairs; Angstrom


def frames(level: Level, index: np.ndarray) -> list[Atoms]:
    molecules = level.graphs
    assert isinstance(molecules, Molecules)
    return [
        Atoms(molecules.counts[own] @ molecules.elements, BOHR * molecules.positions[own], info={"U0": energy})
        for number, energy in zip(index, level.targets[index, 0].tolist(), strict=True)
        for own in molecules.nodes(number[None])
    ]


def trained(name: str, *settings: str) -> Path:
    command("run", "experiment=table1", "protocol=low", "seed=0", "logger=none", *settings, f"output_dir={WORK / name}")
    return max((WORK / name).glob("checkpoints/*/seed-0.ckpt"), key=lambda path: path.stat().st_mtime)


def worst_gap(checkpoint: Path, molecules: list[Atoms]) -> float:
    """Between the energy of two distant molecules and the sum of theirs, at either resolution."""
    first, second = molecules[:PAIRS], molecules[PAIRS : 2 * PAIRS]
    pairs = [
        one + Atoms(other.numbers, other.positions + np.array([APART, 0, 0]))
        for one, other in zip(first, second, strict=True)
    ]
    gaps = []
    for resolution in ("given", "low"):
        a, b, both = crossres.predict(checkpoint, first + second + pairs, resolution).reshape(3, -1)
        gaps.append(abs(both - a - b).max())
    return max(gaps)


def residuals(checkpoint: Path, molecules: list[Atoms]) -> tuple[np.ndarray, np.ndarray]:
    """The errors, and each molecule's atoms by element."""
    errors = crossres.predict(checkpoint, molecules) - [molecule.info["U0"] for molecule in molecules]
    return errors, np.array([np.bincount(molecule.numbers, minlength=9) for molecule in molecules])


def rows() -> Iterator[Row]:
    level = load_qm9().original
    order = np.random.default_rng(0).permutation(len(level.targets))
    order = order[level.graphs.totals[order, -1] == 0]  # QM7 has no fluorine
    sizes = level.graphs.heavy_atoms[order].clip(min=SMALL)
    scored = {size: frames(level, order[sizes == size][:SCORED]) for size in np.unique(sizes)}
    known = frames(level, order[sizes == SMALL][SCORED:])
    WORK.mkdir(parents=True, exist_ok=True)
    ase.io.write(file := WORK / "small.extxyz", known)
    sources = {"QM7": [], "QM9": ["data=molecules", f"data.path={file}", "data.target=U0", "data.test_size=10"]}
    for source, data in sources.items():
        for model, readout in MODELS:
            settings = f"model={model}", f"model.readout={readout}", "++model.members=1"
            checkpoint = trained(f"{source}-{model}-{readout}", *settings, *data)
            errors, counts = residuals(checkpoint, known)
            shifts = np.linalg.lstsq(counts, errors)[0]  # the two data sets come from different functionals
            row = {"data": source, "model": model, "readout": Checkpoint.load(checkpoint).blueprint.model["readout"]}
            row["pair_gap"] = worst_gap(checkpoint, scored[SMALL])
            for size, molecules in scored.items():
                errors, counts = residuals(checkpoint, molecules)
                row[f"error_{size}"] = (abs(errors - counts @ shifts) / counts.sum(1)).mean()
            yield row


if __name__ == "__main__":
    record("sizes", ["data", "model", "readout"], rows())
