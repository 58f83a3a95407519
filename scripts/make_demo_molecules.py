"""Compute the molecules that ship with the package for ``crossres run experiment=demo``.

They are neutral, closed-shell molecules of H, C, N, O and S with at most seven heavy atoms, of which at
most two are not carbon. Geometries are MMFF94 minima from RDKit. Energies are GFN2-xTB single points
(Bannwarth, Ehlert and Grimme 2019) from tblite, less those of the free atoms. GFN2-xTB has no spin
polarisation, so it binds more strongly than the density functional behind QM7: do not mix the two sets.

Only this script needs the two packages. These versions give the committed file::

    pip install rdkit==2026.9.3 tblite==0.8.0
    python scripts/make_demo_molecules.py
"""

import argparse
import gzip
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations, islice, product, zip_longest
from pathlib import Path

import numpy as np
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolDescriptors
from tblite.interface import Calculator

OUTPUT = Path(__file__).parents[1] / "src/crossres/datasets/demo_molecules.extxyz.gz"
BOHR_PER_ANGSTROM = 1.8897261246
KCAL_PER_HARTREE = 627.5094741
MAX_HEAVY_ATOMS = 7
VALENCE = {7: 3, 8: 2, 16: 2}
UNPAIRED_ELECTRONS = {1: 1, 6: 2, 7: 3, 8: 2, 16: 2}
BONDS = (Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE)
# Motifs that a force field describes badly: cumulated double bonds, triple bonds in rings, double bonds in
# three-rings or at bridgeheads, fused three-rings, cages, and O or S bonded to O or S.
UNSTABLE = [
    Chem.MolFromSmarts(motif)
    for motif in ("*=*=*", "*#;@*", "[r3]=;@*", "*=[x3]", "*12**1*2", "[R{3-}]", "[#8,#16]~[#8,#16]")
]


def stable_smiles(molecules: Iterator[Chem.Mol]) -> set[str]:
    found = set()
    for molecule in molecules:
        Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_SETAROMATICITY)  # motifs name bond orders
        if not any(molecule.HasSubstructMatch(motif) for motif in UNSTABLE):
            Chem.SanitizeMol(molecule)
            found.add(Chem.MolToSmiles(molecule))
    return found


def parse(smiles: str) -> Chem.Mol:
    molecule = Chem.MolFromSmiles(smiles)
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    return molecule


def grown(skeleton: Chem.Mol) -> Iterator[Chem.Mol]:
    """Every hydrocarbon with one more carbon, or one more bond between its carbons."""
    free = [atom.GetTotalNumHs() for atom in skeleton.GetAtoms()]
    carbons = len(free)
    if carbons < MAX_HEAVY_ATOMS:
        free.append(4)
    for (i, j), (order, bond) in product(combinations(range(len(free)), 2), enumerate(BONDS, start=1)):
        if order <= min(free[i], free[j]) and (j == carbons or not skeleton.GetBondBetweenAtoms(i, j)):
            molecule = Chem.RWMol(skeleton)
            if j == carbons:
                molecule.AddAtom(Chem.Atom(6))
            molecule.AddBond(i, j, bond)
            yield molecule


def substituted(skeleton: Chem.Mol) -> Iterator[Chem.Mol]:
    """Every molecule with one carbon replaced by N, O or S."""
    for atom, (element, valence) in product(skeleton.GetAtoms(), VALENCE.items()):
        if atom.GetAtomicNum() == 6 and 4 - atom.GetTotalNumHs() <= valence:
            molecule = Chem.RWMol(skeleton)
            molecule.GetAtomWithIdx(atom.GetIdx()).SetAtomicNum(element)
            yield molecule


def enumerate_smiles() -> Iterator[str]:
    """All molecules, a formula at a time in turn, so that any first few thousand hold many isomers."""
    found, newest = {"C"}, {"C"}
    while newest:
        newest = stable_smiles(child for smiles in newest for child in grown(parse(smiles))) - found
        found |= newest
    for _ in range(2):
        found |= stable_smiles(child for smiles in found for child in substituted(parse(smiles)))
    isomers = defaultdict(list)
    for smiles in sorted(found, key=lambda text: hashlib.sha256(text.encode()).digest()):
        isomers[rdMolDescriptors.CalcMolFormula(Chem.MolFromSmiles(smiles))].append(smiles)
    return (smiles for turn in zip_longest(*isomers.values()) for smiles in turn if smiles)


def total_energy(numbers: list[int], angstrom: np.ndarray, unpaired: int = 0) -> float:
    """The GFN2-xTB energy in kcal/mol."""
    calculator = Calculator("GFN2-xTB", np.array(numbers), angstrom * BOHR_PER_ANGSTROM, uhf=unpaired)
    calculator.set("verbosity", 0)
    return float(calculator.singlepoint().get("energy")) * KCAL_PER_HARTREE


@cache
def atom_energy(number: int) -> float:
    return total_energy([number], np.zeros((1, 3)), UNPAIRED_ELECTRONS[number])


def frame(smiles: str) -> str | None:
    """One molecule as extended XYZ, or ``None`` if the force field finds no minimum for it."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    if AllChem.EmbedMolecule(molecule, randomSeed=1) or AllChem.MMFFOptimizeMolecule(molecule, maxIters=2000):
        return None
    positions = molecule.GetConformer().GetPositions().round(5)
    numbers = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    energy = total_energy(numbers, positions) - sum(map(atom_energy, numbers))
    lines = [str(len(numbers)), f'Properties=species:S:1:pos:R:3 energy={energy:.3f} smiles="{smiles}"']
    for atom, (x, y, z) in zip(molecule.GetAtoms(), positions, strict=True):
        lines.append(f"{atom.GetSymbol()} {x:.5f} {y:.5f} {z:.5f}")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=2000, help="molecules to compute")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    args = parser.parse_args()
    frames = list(islice(filter(None, map(frame, enumerate_smiles())), args.count))
    args.output.write_bytes(gzip.compress("".join(frames).encode(), mtime=0))
    print(f"Wrote {len(frames)} molecules to {args.output}")


if __name__ == "__main__":
    main()
