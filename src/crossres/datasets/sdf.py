"""sdf and mol files. RDKit reads the atoms and bonds; records are split here, as its suppliers can skip some."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

import numpy as np
from rdkit import Chem, rdBase

from crossres.datasets.records import Record, stated_charge

END = re.compile(r"^M  END.*\n?", re.MULTILINE)
COUNTS = re.compile(r"^[ \d]{6,}V[23]000\s*$", re.MULTILINE)
FIELD = re.compile(r"^>[^<\n]*<(.*)>.*\n((?:(?!>.*<).*\S.*\n?)*)", re.MULTILINE)


def read_sdf(file: TextIO) -> Iterator[Record]:
    lines: list[str] = []
    for line in chain(file, ["$$$$"]):
        if not line.startswith("$$$$"):
            lines.append(line)
            continue
        if (text := "".join(lines)).strip():
            with rdBase.BlockLogs():
                record = _record(text)
            yield record
        lines = []


def _record(text: str) -> Record:
    block, *rest = END.split(text)
    if len(rest) > 1 or len(COUNTS.findall(text)) > 1:
        raise ValueError("another molecule follows it without a line $$$$ between them")
    molecule = Chem.MolFromMolBlock(f"{block}M  END\n", sanitize=False, removeHs=False) if rest else None
    if molecule is None:
        raise ValueError("RDKit cannot read its three header lines, atoms and bonds, up to the line 'M  END'")
    size = molecule.GetNumAtoms()
    if size > 1 and not molecule.GetConformer().Is3D() and "2D" in molecule.GetProp("_MolFileInfo"):
        raise ValueError("its coordinates are a 2D drawing, but 3D positions are needed")
    doubt = "it has no bonds to count them from" if size > 1 and not molecule.GetNumBonds() else ""
    molecule.UpdatePropertyCache(strict=False)
    try:
        Chem.Kekulize(molecule, clearAromaticFlags=True)
    except Chem.MolSanitizeException:
        doubt = "its aromatic bonds leave open which atoms bear them"
    molecule.UpdatePropertyCache(strict=False)
    atoms = [molecule.GetAtomWithIdx(i) for i in range(size)]
    properties = {name: value.strip() for name, value in FIELD.findall(rest[0])}
    return Record(
        np.array([atom.GetAtomicNum() for atom in atoms]),
        molecule.GetConformer().GetPositions() if size else np.empty((0, 3)),
        properties,
        Chem.GetFormalCharge(molecule) or stated_charge(properties, {}),
        implicit=np.array([atom.GetTotalNumHs() for atom in atoms]),
        doubt=doubt,
    )
