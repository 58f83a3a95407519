"""Users' molecules: xyz and extxyz through ASE, sdf through RDKit. Positions are in Angstrom."""

import gzip
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crossres.datasets.molecules import Molecules
from crossres.datasets.task import MAX_NODES

BOHR = 0.529177210903  # Angstrom


@dataclass(frozen=True)
class Record:
    numbers: np.ndarray
    positions: np.ndarray
    hydrogens: np.ndarray
    properties: Mapping[str, Any]


def read_molecules(path: Path, target: str | None = None) -> tuple[Molecules, np.ndarray]:
    """The molecules of a file, in order, and their values of the property ``target`` if one is named."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in READERS:
        raise ValueError(f"{path}: cannot read {suffix or 'this kind of'} files; use {', '.join(READERS)}")
    atoms: list[tuple[np.ndarray, ...]] = []
    values = []
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            for record in READERS[suffix](file):
                _check(record)
                if target is not None:
                    values.append(_value(record.properties, target))
                atoms.append((record.numbers, record.positions, record.hydrogens))
        except (ValueError, OSError, EOFError) as error:
            raise ValueError(f"{path}, molecule {len(atoms) + 1}: {error}") from error
    if not atoms:
        raise ValueError(f"{path} holds no molecules")
    numbers, positions, hydrogens = map(np.concatenate, zip(*atoms, strict=True))
    sizes = np.array([len(molecule[0]) for molecule in atoms])
    molecules = Molecules.from_atoms(numbers, positions / BOHR, sizes, hydrogens.astype(np.int16))
    if (overlap := molecules.first_overlap()) is not None:
        raise ValueError(f"{path}, molecule {overlap + 1}: two atoms share a position")
    return molecules, np.array(values)


def _check(record: Record) -> None:
    if not 1 <= len(record.numbers) <= MAX_NODES:
        raise ValueError(f"it has {len(record.numbers)} atoms; the limits are 1 and {MAX_NODES}")
    if record.numbers.min() < 1:
        raise ValueError("it has a dummy atom")
    if not np.isfinite(record.positions).all():
        raise ValueError("a coordinate is not a finite number")
    if not set(record.hydrogens.tolist()) <= set(range(100)):
        raise ValueError("n_hydrogens must hold whole numbers from 0 to 99")


def _find(properties: Mapping[str, Any], key: str) -> Any:
    """The entry under ``key``, or else under its only spelling in another letter case."""
    names = [key] if key in properties else [name for name in properties if name.lower() == key.lower()]
    return properties[names[0]] if len(names) == 1 else None


def _value(properties: Mapping[str, Any], target: str) -> float:
    value = _find(properties, target)
    if value is None:
        raise ValueError(f"it has no property {target!r}, only: {', '.join(properties) or 'none'}")
    try:
        number = float(str(value))
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(f"its {target!r} is {str(value)[:40]!r}, not a finite number")
    return number


def _read_xyz(file: io.TextIOBase) -> Iterator[Record]:
    from ase.io.extxyz import read_extxyz

    # ASE takes a blank line for the end of the file, so it gets one frame at a time.
    while header := file.readline():
        if not header.strip():
            continue
        if not header.strip().isdigit():
            raise ValueError(f"expected the number of atoms, but found {header.strip()[:40]!r}")
        if int(header) > MAX_NODES:
            raise ValueError(f"it has {int(header)} atoms; the limit is {MAX_NODES}")
        comment, *rows = (file.readline() for _ in range(int(header) + 1))
        if not all(row.strip() for row in rows):
            raise ValueError(f"it has fewer than the {int(header)} atom lines that it announces")
        comment = re.sub(r"(?i)\bproperties=", "Properties=", comment) if "=" in comment else "\n"
        try:
            atoms = next(read_extxyz(io.StringIO("".join([header, comment, *rows])), 0))
        except KeyError as error:
            raise ValueError(f"unknown element {error}") from error
        except (AssertionError, IndexError, TypeError) as error:
            raise ValueError(f"its lines do not fit the xyz format ({error})") from error
        if atoms.pbc.any():
            raise ValueError('it is periodic; mark an isolated molecule in a box with pbc="F F F"')
        hydrogens = _find(atoms.arrays, "n_hydrogens")
        yield Record(
            atoms.numbers,
            atoms.positions,
            np.zeros(len(atoms), int) if hydrogens is None else hydrogens.ravel(),
            atoms.info | (atoms.calc.results if atoms.calc else {}),  # ASE files `energy` under its calculator
        )


def _read_sdf(file: io.TextIOBase) -> Iterator[Record]:
    from rdkit import Chem, rdBase

    text = file.read().rstrip()
    with rdBase.BlockLogs():
        for molecule in Chem.ForwardSDMolSupplier(io.BytesIO(f"{text}\n".encode()), sanitize=False, removeHs=False):
            if molecule is None:
                raise ValueError("RDKit cannot read its atom and bond block")
            if molecule.GetNumAtoms() > 1 and not molecule.GetConformer().Is3D() and _is_drawing(molecule):
                raise ValueError("its coordinates are a 2D drawing, but 3D positions are needed")
            molecule.UpdatePropertyCache(strict=False)
            yield Record(
                np.array([atom.GetAtomicNum() for atom in molecule.GetAtoms()]),
                molecule.GetConformer().GetPositions(),
                np.array([atom.GetTotalNumHs() for atom in molecule.GetAtoms()]),
                {name: molecule.GetProp(name) for name in molecule.GetPropNames()},
            )


def _is_drawing(molecule: Any) -> bool:
    return "2D" in molecule.GetProp("_MolFileInfo")


READERS = {".xyz": _read_xyz, ".extxyz": _read_xyz, ".sdf": _read_sdf, ".mol": _read_sdf}
