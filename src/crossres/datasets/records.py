"""One molecule as a file gives it, whatever the format."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

BOHR = 0.529177210903  # Angstrom
MAX_ATOMS = 3000  # a molecule is a complete graph
CHARGE_KEYS = ("charge", "total_charge", "net_charge", "formal_charge", "chrg")
CHARGE_COLUMNS = ("formal_charges", "formal_charge", "initial_charges", "charges", "charge", "partial_charges")


@dataclass(frozen=True)
class Record:
    """Atoms, with positions in Angstrom.

    Attributes:
        hydrogens: How many are merged into each atom, if the file says so.
        implicit: How many each atom lacks by the file's bonds, if the format has bonds.
        doubt: Why ``implicit`` cannot be relied on, if so.
        beads: If some row stands for several heavy atoms, how many of each element are in each row.
    """

    numbers: np.ndarray
    positions: np.ndarray
    properties: dict[str, Any]
    charge: int = 0
    hydrogens: np.ndarray | None = None
    implicit: np.ndarray | None = None
    doubt: str = ""
    beads: dict[int, np.ndarray] | None = None

    def __post_init__(self) -> None:
        check_size(len(self.numbers))
        if self.numbers.min() < 1:
            raise ValueError("it has a dummy atom")
        if not np.isfinite(self.positions).all():
            raise ValueError("a coordinate is not a finite number")
        if self.hydrogens is not None and not set(self.hydrogens.tolist()) <= set(range(100)):
            raise ValueError("n_hydrogens must hold whole numbers from 0 to 99")

    def text(self, key: str) -> str:
        value = find(self.properties, key)
        if value is None or not str(value).strip():
            raise ValueError(f"it has no property {key!r}, only: {', '.join(self.properties) or 'none'}")
        return str(value).strip()

    def number(self, key: str) -> float:
        text = self.text(key)
        if not math.isfinite(value := to_number(text)):
            raise ValueError(f"its {key!r} is {text[:40]!r}, not a finite number")
        return value


def check_size(atoms: int) -> None:
    if not 1 <= atoms <= MAX_ATOMS:
        raise ValueError(f"it has {atoms} atoms; the limit is {MAX_ATOMS}" if atoms else "it has no atoms")


def find(properties: Mapping[str, Any], key: str) -> Any:
    """The entry under ``key``, or else under its only spelling in another letter case."""
    names = [key] if key in properties else [name for name in properties if name.lower() == key.lower()]
    return properties[names[0]] if len(names) == 1 else None


def to_number(text: str) -> float:
    """NaN unless ``text`` is one number. QM9 writes exponents as ``*^``."""
    try:
        return float(text.replace("*^", "e"))
    except ValueError:
        return math.nan


def stated_charge(properties: Mapping[str, Any], columns: Mapping[str, Any]) -> int:
    """The net charge under one of the usual keys, or else the sum of a column of charges if that is whole."""
    totals = [to_number(str(value)) for key, value in properties.items() if key.lower() in CHARGE_KEYS]
    totals += [sum(to_number(str(cell)) for cell in columns[key]) for key in CHARGE_COLUMNS if key in columns]
    return next((round(q) for q in totals if math.isfinite(q) and round(q) and abs(q - round(q)) < 0.1), 0)
