"""xyz and extended xyz, as ASE, QM9, CREST, ORCA and xtb write them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TextIO

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from crossres.datasets.beads import bead_record, counted
from crossres.datasets.records import Record, check_size, find, stated_charge, to_number

PLAIN = "species:S:1:pos:R:3"
QM9_KEYS = ("index", "A", "B", "C", "mu", "alpha", "homo", "lumo", "gap", "r2", "zpve", "U0", "U", "H", "G", "Cv")
QM9_TRAILER = 3  # lines of frequencies, SMILES and InChI after the atoms
PAIR = re.compile(
    r"""("[^"]*"|[^\s=:,;"]+)(?:\s*=|:)(?:\s+(?![^\s=]+=))?("(?:\\.|[^"\\])*"|'[^']*'|\{[^}]*\}|\[[^]]*\](?!\S)|\S*)"""
)
DECIMAL = r"\d+\.\d*(?:[eE][+-]?\d+)?"
# After E, energy or SCF done; or alone on the line; or first on it and negative.
ENERGY = re.compile(rf"(?i)(?:(?:^|\s)(?:E|energy|SCF done)[\s=:]+|^(?=\S+$|-))([+-]?{DECIMAL})(?![^\s,;])")
CHARGE_AND_MULTIPLICITY = re.compile(r"([+-]?\d)\s+([1-9])")
LABEL = re.compile(r"([A-Za-z]{1,2})([\d_(].*)?")
PROTEIN_NAMES = {"CA", "CD", "CE", "HE", "HG", "HO", "ND", "NE", "NH", "OG", "SG"}


def read_xyz(file: TextIO) -> Iterator[Record]:
    trailer = 0
    for line in file:
        if not (header := line.strip()):
            continue
        if not header.isdecimal():
            if not trailer:
                raise ValueError(f"expected the number of atoms, but found {header[:40]!r}")
            trailer -= 1
            continue
        check_size(size := int(header))
        comment, rows = next(file, "").strip(), [row.replace("*^", "e").split() for row in islice(file, size)]
        if len(rows) < size or not all(rows):
            raise ValueError(f"it has fewer than the {size} atom lines that it announces")
        trailer = QM9_TRAILER if _is_qm9(comment) else 0
        yield _record(comment, rows)


def check_isolated(periodic: bool) -> None:
    if periodic:
        raise ValueError('it is periodic; mark an isolated molecule in a box with pbc="F F F"')


def _record(comment: str, rows: list[list[str]]) -> Record:
    properties = _properties(comment)
    keys = {key.lower(): key for key in properties}
    layout, pbc, lattice = (properties.pop(keys.get(key, ""), "") for key in ("properties", "pbc", "lattice"))
    check_isolated(bool(re.search("[Tt1]", pbc) if pbc else lattice))
    places, width = _layout(layout or PLAIN)
    cells = list(zip(*rows, strict=False))
    if len(cells) < width:
        short = next(" ".join(row) for row in rows if len(row) < width)
        raise ValueError(f"the atom line {short[:60]!r} has fewer than {width} values")
    columns = {name: cells[place] for name, place in places.items()}
    positions = np.array(cells[places["pos"] : places["pos"] + 3], float).T
    if counts := counted(columns):
        return bead_record(counts, positions, properties, stated_charge(properties, columns))
    numbers = np.array([_element(label) for label in columns["z" if "z" in columns else "species"]])
    hydrogens = np.array(columns["n_hydrogens"], float) if "n_hydrogens" in columns else None
    charge = stated_charge(properties, columns)
    if (pair := CHARGE_AND_MULTIPLICITY.fullmatch(comment)) and (numbers.sum() + int(pair[1]) + int(pair[2])) % 2:
        charge = int(pair[1])  # the two numbers fit the count of electrons
    return Record(numbers, positions, properties, charge, hydrogens)


def _is_qm9(comment: str) -> bool:
    return comment.startswith(("gdb ", "gdb\t"))


def _properties(comment: str) -> dict[str, str]:
    if _is_qm9(comment):
        values = comment.split()[1:]
        return dict(zip(QM9_KEYS, values, strict=True)) if len(values) == len(QM9_KEYS) else {}
    properties = {key.strip('"'): value.rstrip(",;").strip("\"'") for key, value in PAIR.findall(comment)}
    if find(properties, "energy") is None and (energy := ENERGY.search(comment)):
        properties["energy"] = energy[1]
    return properties


@lru_cache(maxsize=64)
def _layout(text: str) -> tuple[dict[str, int], int]:
    """Where each column of ``Properties=`` starts, and the number of values in a line."""
    fields = text.lower().split(":")
    widths = [to_number(field) for field in fields[2::3]]
    names = [{"positions": "pos", "symbols": "species", "numbers": "z"}.get(name, name) for name in fields[::3]]
    shapes = dict(zip(names, widths, strict=False))
    if len(fields) % 3 or not all(w >= 1 for w in widths) or shapes.get("pos") != 3 or not {"species", "z"} & {*names}:
        raise ValueError(f"its Properties={text[:60]} must list columns as in {PLAIN}")
    *starts, width = np.cumsum([0, *widths]).astype(int).tolist()
    return dict(zip(names, starts, strict=True)), width


@lru_cache(maxsize=4096)
def _element(label: str) -> int:
    """The atomic number for ``8``, ``O``, ``o`` or ``O1``."""
    if label.isdecimal() and int(label) < len(chemical_symbols):
        return int(label)
    match = LABEL.fullmatch(label)
    if not match or match[1].capitalize() not in atomic_numbers:
        raise ValueError(f"unknown element {label[:20]!r}")
    if match[2] and match[1] in PROTEIN_NAMES:
        raise ValueError(f"the label {label!r} could be {label[0]} or {match[1].capitalize()}; write the element")
    return int(atomic_numbers[match[1].capitalize()])
