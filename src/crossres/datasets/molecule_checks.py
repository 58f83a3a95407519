"""Turns records into molecules: settles their hydrogens, and refuses geometries that no molecule has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossres.datasets.beads import with_beads
from crossres.datasets.geometry import Geometry, H
from crossres.datasets.graph_set import equal_sized
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR, Record

UNITS = {"Bohr": BOHR, "nm": 10.0, "pm": 0.01}
CAUSES = {
    "overlap": "two atoms share a position",
    "drawn": "its coordinates are a flat 2D drawing, but 3D positions are needed",
    "close": "its atoms are impossibly close ({distance:.3g} Angstrom){unit}",
    "far": "its atoms are too far apart to be bonded (the closest by {distance:.3g} Angstrom){unit}",
    "stripped": "its hydrogens seem to have been removed; list them, or count them in a column n_hydrogens "
    "(all zeros if none is missing)",
    "uncounted": "it lacks hydrogens, and {doubt}; list them",
    "misbonded": "it lacks hydrogens, and its bond orders do not fit its bond lengths; correct them, or list all atoms",
}
Faults = dict[str, np.ndarray]


def checked_molecules(records: Sequence[Record]) -> Molecules:
    """Raises a ``ValueError`` that starts with ``molecule <n>:`` for the first one at fault."""
    if any(record.beads for record in records):
        stand_ins = [
            Record(r.numbers[:1], r.positions[:1], {}, hydrogens=np.zeros(1)) if r.beads else r for r in records
        ]
        return with_beads(checked_molecules(stand_ins), records)
    molecules, faults = examine(records)
    faulty = np.any(list(faults.values()), axis=0)
    if faults["stripped"].any() or faults["far"].any():
        faulty &= ~_stretched_frames(molecules, faults, ~faulty)
    if not faulty.any():
        return molecules
    first = int(faulty.argmax())
    geometry = _geometry(molecules, np.array([first]))
    units = [name for name, size in UNITS.items() if 0.65 < geometry.scale[0] * size < 1.3]
    unit = f"; the positions are probably in {units[0]}, but Angstrom are needed" if units else ""
    cause = next(CAUSES[name] for name, found in faults.items() if found[first])
    details = {"distance": geometry.distances.min(), "unit": unit, "doubt": records[first].doubt}
    raise ValueError(f"molecule {first + 1}: {cause.format(**details)}")


def examine(records: Sequence[Record]) -> tuple[Molecules, Faults]:
    """The molecules with their hydrogens, and for each of the ``CAUSES`` which of them, taken alone, show it."""
    numbers = np.concatenate([record.numbers for record in records])
    positions = np.concatenate([record.positions for record in records])
    molecules = Molecules.from_atoms(numbers, positions / BOHR, np.array([len(record.numbers) for record in records]))
    hydrogens = np.concatenate([_claimed_hydrogens(record) for record in records])
    counted = np.array([record.hydrogens is not None for record in records])
    has_bonds = np.array([record.implicit is not None for record in records])
    doubted = np.array([bool(record.doubt) for record in records])
    lost_protons = np.array([max(0, -record.charge) for record in records])

    faults = {name: np.zeros(len(records), bool) for name in CAUSES}
    for index in equal_sized(molecules, np.arange(len(records))):
        nodes, geometry = molecules.nodes(index), _geometry(molecules, index)
        listed = (geometry.numbers == H).any(-1)
        # Radicals and carbenes have a vacancy or two, and so may a hot frame of a large molecule.
        allowed = np.where(geometry.has_carbon_hydrogen, 2, listed & ~has_bonds[index])
        allowed += nodes.shape[1] // 20 * (geometry.has_carbon_hydrogen | ~listed)
        has_room = ((hydrogens[nodes] > 0) & ~geometry.saturated).any(-1)
        gains = (geometry.vacancies > allowed) | (has_room & ~listed)
        hydrogens[nodes] *= (gains | counted[index])[:, None]
        stripped = geometry.vacancies > allowed + lost_protons[index]
        faults["overlap"][index] = geometry.distances.min((1, 2)) < 1e-6
        faults["drawn"][index] = geometry.drawn
        faults["close"][index] = geometry.squeezed
        faults["far"][index] = geometry.unbonded
        faults["stripped"][index] = stripped & ~has_bonds[index] & ~counted[index]
        faults["uncounted"][index] = gains & doubted[index]
        faults["misbonded"][index] = geometry.overfilled(hydrogens[nodes]) & has_bonds[index]
    counts = molecules.counts.copy()
    counts[:, 0] += hydrogens
    return replace(molecules, counts=counts), faults


def _geometry(molecules: Molecules, index: np.ndarray) -> Geometry:
    nodes = molecules.nodes(index)
    numbers = ((molecules.counts[nodes] > 0) * molecules.elements).max(-1)
    return Geometry(numbers, molecules.positions[nodes] * BOHR, molecules.distances(nodes) * BOHR)


def _claimed_hydrogens(record: Record) -> np.ndarray:
    claimed = record.implicit if record.hydrogens is None else record.hydrogens
    return np.zeros(len(record.numbers), np.int16) if claimed is None else claimed.astype(np.int16)


def _stretched_frames(molecules: Molecules, faults: Faults, sound: np.ndarray) -> np.ndarray:
    """Frames of a scan may look stripped, and a diatomic's unbound. A sound frame of their formula vouches for them."""
    totals = np.add.reduceat(molecules.counts, molecules.starts, dtype=np.int64)
    formula = np.unique(totals, axis=0, return_inverse=True)[1].ravel()
    highest, lowest = (bound.reduceat(molecules.positions, molecules.starts) for bound in (np.maximum, np.minimum))
    may_dissociate = ((totals.sum(-1) == 2) | ~totals[:, 1:].any(-1)) & ((highest - lowest).max(-1) * BOHR < 30)
    others = np.any([found for name, found in faults.items() if name not in ("stripped", "far")], axis=0)
    return np.isin(formula, formula[sound]) & ~others & (may_dissociate | ~faults["far"])
