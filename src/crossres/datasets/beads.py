"""Beads: rows that each stand for several atoms, which a column for each element counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ase.data import atomic_numbers
from scipy.spatial.distance import pdist

from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR, Record

CLOSEST = 0.5  # Angstrom between two beads
REACH = 1.9  # Angstrom for each heavy atom: a straight chain of long bonds


def counted(columns: Mapping[str, Any]) -> dict[int, np.ndarray]:
    """The columns such as ``n_C``, by atomic number, if any counts a heavy element."""
    symbols = {name: name.lower().replace("hydrogens", "h").partition("n_") for name in columns}
    numbers = {name: atomic_numbers.get(rest.capitalize()) for name, (lead, _, rest) in symbols.items() if not lead}
    counts = {number: np.array(columns[name], float).ravel() for name, number in numbers.items() if number}
    return counts if set(counts) - {1} else {}


def bead_record(
    counts: dict[int, np.ndarray], positions: np.ndarray, properties: dict[str, Any], charge: int
) -> Record:
    """Rows of one heavy atom at most are ordinary atoms, and are checked as those."""
    if 1 not in counts:
        raise ValueError("it has no column n_H; count each bead's hydrogens there, with zeros if there are none")
    table, elements = np.stack(list(counts.values()), 1), np.array(list(counts))
    if not np.isin(table, range(100)).all() or not table.any(1).all():
        raise ValueError("each bead needs at least one atom, and whole counts from 0 to 99")
    heavy, numbers = table[:, elements > 1].sum(1), ((table > 0) * elements).max(1)
    if heavy.max() <= 1:
        return Record(numbers, positions, properties, charge, table.sum(1) - 1)
    record = Record(numbers, positions, properties, charge, beads=counts)
    if len(heavy) > 1:
        distances, sizes = pdist(positions), np.add.outer(heavy, heavy)[np.triu_indices(len(heavy), 1)]
        if distances.min() < CLOSEST or (distances > REACH * sizes / 2).all():
            raise ValueError(f"its closest beads are {distances.min():.3g} apart, which is impossible in Angstrom")
    return record


def with_beads(molecules: Molecules, records: Sequence[Record]) -> Molecules:
    """``molecules`` has a stand-in for each record of beads, which this replaces."""
    elements = np.union1d(molecules.elements, [number for record in records for number in record.beads or ()])
    counts = np.split(molecules.with_elements(elements.tolist()).counts, molecules.starts[1:])
    for place, record in enumerate(records):
        if record.beads:
            absent = np.zeros(len(record.numbers))
            counts[place] = np.stack([record.beads.get(number, absent) for number in elements], 1)
    positions = np.concatenate([record.positions for record in records]) / BOHR
    return Molecules(elements, np.concatenate(counts).astype(np.int16), positions, np.array(list(map(len, counts))))
