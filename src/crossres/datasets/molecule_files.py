"""Users' molecules, from files or from ASE. Positions are in Angstrom. See ``docs/molecule-files.md``."""

import gzip
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crossres.datasets.beads import bead_record, counted
from crossres.datasets.molecule_checks import checked_molecules
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import Record, find, stated_charge
from crossres.datasets.sdf import read_pdb, read_sdf
from crossres.datasets.xyz import check_isolated, read_xyz

if TYPE_CHECKING:
    from ase import Atoms

READER_REVISION = 2  # raise it when a file's molecules would be read differently
READERS = {".xyz": read_xyz, ".extxyz": read_xyz, ".sdf": read_sdf, ".mol": read_sdf, ".pdb": read_pdb}


@dataclass(frozen=True)
class MoleculeFile:
    """Molecules in the order of their file.

    Attributes:
        charges: ``(N,)``: the net charge that the file states, or else 0.
        targets: ``(N, number of targets)``, in float64.
        groups: ``(N,)``: equal labels for equal values of the grouping property; all differ if there is none.
    """

    molecules: Molecules
    charges: np.ndarray
    targets: np.ndarray
    groups: np.ndarray


def read_molecules(path: Path, targets: Sequence[str] = (), group: str | None = None) -> MoleculeFile:
    """The molecules of a file, with their values of the properties ``targets``, grouped by the property ``group``."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in READERS:
        raise ValueError(f"{path}: cannot read {suffix or 'this kind of'} files; use {', '.join(READERS)}")
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        return _collect(str(path), READERS[suffix](file), targets, group)


def from_ase(frames: Iterable["Atoms"]) -> MoleculeFile:
    """ASE's ``Atoms``, checked as a file's molecules are."""
    return _collect("the list of Atoms", map(_from_atoms, frames), (), None)


def _from_atoms(atoms: "Atoms") -> Record:
    from ase import Atoms

    if not isinstance(atoms, Atoms):
        raise ValueError(f"expected ASE Atoms, got {type(atoms).__name__}")
    check_isolated(bool(atoms.pbc.any()))
    results = getattr(atoms.calc, "results", {})  # ASE files a column of charges under its calculator
    charge = stated_charge(atoms.info, atoms.arrays | {key: results[key] for key in results.keys() & {"charges"}})
    if counts := counted(atoms.arrays):
        return bead_record(counts, atoms.positions.copy(), {}, charge)
    hydrogens = find(atoms.arrays, "n_hydrogens")
    merged = None if hydrogens is None else hydrogens.flatten()
    return Record(atoms.numbers.copy(), atoms.positions.copy(), {}, charge, merged)


def _collect(source: str, stream: Iterable[Record], targets: Sequence[str], group: str | None) -> MoleculeFile:
    records: list[Record] = []
    values, groups = [], []
    labels: dict[str, int] = {}
    try:
        for record in stream:
            values.append([record.number(target) for target in targets])
            groups.append(len(records) if group is None else labels.setdefault(record.text(group), len(labels)))
            record.properties.clear()  # they can outweigh the atoms
            records.append(record)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{source}, molecule {len(records) + 1}: {error}") from error
    if not records:
        raise ValueError(f"{source} holds no molecules")
    try:
        molecules = checked_molecules(records)
    except ValueError as error:
        raise ValueError(f"{source}, {error}") from error
    charges = np.array([record.charge for record in records])
    return MoleculeFile(molecules, charges, np.array(values, np.float64), np.array(groups))
