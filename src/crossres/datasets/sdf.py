"""sdf, mol and PDB files. RDKit reads the atoms and bonds; records are split here, as its suppliers can skip some."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

import numpy as np
from rdkit import Chem, rdBase

from crossres.datasets.records import Record, check_size, stated_charge

END = re.compile(r"^M  END.*\n?", re.MULTILINE)
COUNTS = re.compile(r"^[ \d]{6,}V[23]000\s*$", re.MULTILINE)
ATOM = re.compile(r"^(?:ATOM  |HETATM).{10}[ A1]", re.MULTILINE)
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


def read_pdb(file: TextIO) -> Iterator[Record]:
    """A record for each model. Of an atom's alternative positions, the first is taken."""
    for entry in re.split(r"^END *$", file.read(), flags=re.MULTILINE):
        *models, last = re.split(r"^ENDMDL.*$", entry, flags=re.MULTILINE)
        for block in (block for block in [*models, last] if ATOM.search(block)):
            check_size(len(ATOM.findall(block)))
            with rdBase.BlockLogs():  # bonds that follow the last model belong to all
                molecule = Chem.MolFromPDBBlock(
                    block if block is last else block + last, sanitize=False, removeHs=False
                )
                if molecule is None:
                    raise ValueError("RDKit cannot read its ATOM and HETATM lines")
                record = _from_rdkit(molecule, {})
            yield record


def _record(text: str) -> Record:
    block, *rest = END.split(text)
    if len(rest) > 1 or len(COUNTS.findall(text)) > 1:
        raise ValueError("another molecule follows it without a line $$$$ between them")
    molecule = Chem.MolFromMolBlock(f"{block}M  END\n", sanitize=False, removeHs=False) if rest else None
    if molecule is None:
        raise ValueError("RDKit cannot read its three header lines, atoms and bonds, up to the line 'M  END'")
    if molecule.GetNumAtoms() > 1 and not molecule.GetConformer().Is3D() and "2D" in molecule.GetProp("_MolFileInfo"):
        raise ValueError("its coordinates are a 2D drawing, but 3D positions are needed")
    return _from_rdkit(molecule, {name: value.strip() for name, value in FIELD.findall(rest[0])})


def _from_rdkit(molecule: Chem.Mol, properties: dict[str, str]) -> Record:
    size = molecule.GetNumAtoms()
    doubt = "it has no bonds to count them from" if size > 1 and not molecule.GetNumBonds() else ""
    molecule.UpdatePropertyCache(strict=False)
    try:
        Chem.Kekulize(molecule, clearAromaticFlags=True)
    except Chem.MolSanitizeException:
        doubt = "its aromatic bonds leave open which atoms bear them"
    molecule.UpdatePropertyCache(strict=False)
    atoms = [molecule.GetAtomWithIdx(i) for i in range(size)]
    return Record(
        np.array([atom.GetAtomicNum() for atom in atoms]),
        molecule.GetConformer().GetPositions() if size else np.empty((0, 3)),
        properties,
        Chem.GetFormalCharge(molecule) or stated_charge(properties, {}),
        implicit=np.array([atom.GetTotalNumHs() for atom in atoms]),
        doubt=doubt,
    )
