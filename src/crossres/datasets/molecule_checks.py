"""Turns records into molecules: settles their hydrogens, and refuses geometries that no molecule has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossres.datasets.geometry import Geometry, H
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import Record
from crossres.datasets.task import equal_sized

BOHR = 0.529177210903  # Angstrom
UNITS = {"Bohr": BOHR, "nm": 10.0, "pm": 0.01}
CAUSES = {
    "overlap": "two atoms share a position",
    "drawn": "its coordinates are a flat 2D drawing, but 3D positions are needed",
    "close": "atoms are impossibly close ({distance:.3g} Angstrom){unit}",
    "far": "its atoms are too far apart to be bonded (the closest by {distance:.3g} Angstrom){unit}",
    "stripped": "its hydrogens seem to have been removed; list them, or count them in a column n_hydrogens "
    "(all zeros if none is missing)",
    "uncounted": "it lacks hydrogens, and {doubt}; list them",
}


def checked_molecules(records: Sequence[Record]) -> Molecules:
    """Raises a ``ValueError`` that starts with ``molecule <n>:`` for the first one at fault."""
    numbers = np.concatenate([record.numbers for record in records])
    positions = np.concatenate([record.positions for record in records])
    sizes = np.array([len(record.numbers) for record in records])
    molecules = Molecules.from_atoms(numbers, positions / BOHR, sizes)
    counted = np.array([record.hydrogens is not None for record in records])
    bonded = np.array([record.implicit is not None for record in records])
    doubted = np.array([bool(record.doubt) for record in records])
    anions = np.array([max(0, -record.charge) for record in records])
    hydrogens = np.concatenate([_claimed_hydrogens(record) for record in records])

    faults = {name: np.zeros(len(records), bool) for name in CAUSES}
    scale, closest = np.empty((2, len(records)))
    for index in equal_sized(molecules, np.arange(len(records))):
        nodes = molecules.nodes(index)
        geometry = Geometry(numbers[nodes], positions[nodes], molecules.distances(nodes) * BOHR)
        scale[index], closest[index] = geometry.scale, geometry.distances.min((1, 2))
        listed, on_carbon = (geometry.numbers == H).any(-1), geometry.has_carbon_hydrogen
        # Radicals and carbenes have a vacancy or two, so listed hydrogens call for more evidence.
        allowed = np.where(on_carbon, 2, listed & ~bonded[index])
        lacking = geometry.vacancies > allowed
        gains = lacking | (~listed & ((hydrogens[nodes] > 0) & ~geometry.saturated).any(-1))
        hydrogens[nodes] *= (gains | counted[index])[:, None]
        light = (geometry.numbers < 10).all(-1) & (nodes.shape[1] > 2)
        faults["overlap"][index] = closest[index] < 1e-6
        faults["drawn"][index] = geometry.drawn
        with np.errstate(invalid="ignore"):
            faults["close"][index] = (geometry.nearest.min(-1) <= 0.5) | (light & (geometry.scale < 0.68))
            faults["far"][index] = geometry.scale > 1.4
        faults["stripped"][index] = (geometry.vacancies > allowed + anions[index]) & ~(bonded | counted)[index]
        faults["uncounted"][index] = gains & doubted[index]

    totals = np.add.reduceat(molecules.counts, molecules.starts, dtype=np.int64)
    _excuse_stretched_frames(faults, totals, scale)
    if (faulty := np.any(list(faults.values()), axis=0)).any():
        first = int(faulty.argmax())
        cause = next(CAUSES[name] for name, found in faults.items() if found[first])
        details = {"distance": closest[first], "unit": _likely_unit(scale[first]), "doubt": records[first].doubt}
        raise ValueError(f"molecule {first + 1}: {cause.format(**details)}")
    counts = molecules.counts.copy()
    counts[:, 0] += hydrogens
    return replace(molecules, counts=counts)


def _claimed_hydrogens(record: Record) -> np.ndarray:
    claimed = record.implicit if record.hydrogens is None else record.hydrogens
    return np.zeros(len(record.numbers), np.int16) if claimed is None else claimed.astype(np.int16)


def _excuse_stretched_frames(faults: dict[str, np.ndarray], totals: np.ndarray, scale: np.ndarray) -> None:
    """A frame of a scan or trajectory may look stripped, or a diatomic unbound, if another of its formula is sound."""
    if not (faults["stripped"] | faults["far"]).any():
        return
    formula = np.unique(totals, axis=0, return_inverse=True)[1].ravel()
    has_sound_frame = np.isin(formula, formula[~np.any(list(faults.values()), axis=0)])
    may_dissociate = (totals.sum(-1) == 2) | (totals[:, 1:].sum(-1) == 0)
    faults["stripped"] &= ~has_sound_frame
    faults["far"] &= ~(has_sound_frame & may_dissociate & (scale < 50))


def _likely_unit(scale: float) -> str:
    fitting = [name for name, size in UNITS.items() if 0.7 < scale * size < 1.25]
    return f"; the positions are probably in {fitting[0]}, but Angstrom are needed" if fitting else ""
