"""What the positions of atoms say about their bonds, their unit and missing hydrogens."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ase.data import covalent_radii

H, C, N, OXYGEN = 1, 6, 7, 8
NOBLE = (2, 10, 18, 36, 54, 86)
VALENCES = np.zeros(len(covalent_radii), int)  # of the elements that bind hydrogen covalently
VALENCES[[1, 9, 17, 35, 53]], VALENCES[[8, 16, 34, 52]], VALENCES[[5, 7, 15, 33]], VALENCES[[6, 14, 32]] = 1, 2, 3, 4
RADII = np.where(np.arange(len(covalent_radii)) == H, 0.37, covalent_radii)  # hydrogen's as in H2
BONDED = 1.25  # the longest bond, in sums of radii
PAULING = 0.3  # a bond's order grows e-fold as it shortens by this many Angstrom


@dataclass(frozen=True)
class Geometry:
    """``B`` molecules of ``n`` atoms, in Angstrom. ``distances`` is ``(B, n, n)`` and infinite on the diagonal."""

    numbers: np.ndarray
    positions: np.ndarray
    distances: np.ndarray

    @cached_property
    def stretch(self) -> np.ndarray:
        """Distances in lengths of a single bond."""
        radii = RADII[self.numbers]
        return self.distances / (radii[:, :, None] + radii[:, None, :])

    @cached_property
    def nearest(self) -> np.ndarray:
        """Each atom's least stretch."""
        return self.stretch.min(-1)

    @cached_property
    def scale(self) -> np.ndarray:
        """The median of ``nearest`` without noble gases: near 1 in Angstrom, and NaN if no bond is expected."""
        reactive = ~np.isin(self.numbers, NOBLE)
        ranked, count = np.sort(np.where(reactive, self.nearest, np.inf)), reactive.sum(-1)
        return np.where(count > 1, ranked[np.arange(len(count)), (count - 1) // 2], np.nan)

    @property
    def squeezed(self) -> np.ndarray:
        """Whether two atoms are impossibly close, or most of a light molecule's bonds too short."""
        light = (self.numbers <= 18).all(-1) & (self.numbers.shape[1] > 2)
        return (self.nearest.min(-1) <= 0.5) | (light & (self.scale < 0.72))

    @property
    def unbonded(self) -> np.ndarray:
        return self.scale > 1.4

    @cached_property
    def drawn(self) -> np.ndarray:
        """Whether a molecule lies in a coordinate plane, in a shape that only a drawing has."""
        drawn = np.zeros(len(self.numbers), bool)
        flat = (np.ptp(self.positions, axis=1) < 1e-4).any(-1)
        size = self.numbers.shape[1]
        if size < 3 or not flat.any():
            return drawn
        distances, numbers = self.distances[flat], self.numbers[flat]
        length = np.sort(distances.min(-1))[:, size // 2]
        equal = _agree(distances, length[:, None, None])
        bonds, pairs = equal.sum((1, 2)) // 2, numbers[:, :, None] * numbers[:, None, :]
        # Bonds between different elements agree by chance only if they are few, and then at no round length.
        unlike = pairs.max((1, 2), where=equal, initial=0) > pairs.min((1, 2), where=equal, initial=2**20)
        unlike &= (bonds > 5) | _agree(length, np.round(length / 0.005) * 0.005)
        # RDKit draws bonds 1.5 long, and others draw single bonds at 120 degrees.
        hexagonal = _agree(distances, 3**0.5 * length[:, None, None]).any((1, 2)) & (abs(length - 1.55) < 0.05)
        usual = (_agree(length, 1.5) | hexagonal) & (numbers == C).any(-1)
        uniform = (bonds >= 0.6 * (size - 1)) & (unlike | usual)
        neighbours = ((distances < 1.6) & (numbers[:, None, :] < 10)).sum(-1)
        drawn[flat] = uniform | ((numbers == C) & (neighbours > 3)).any(-1)
        return drawn

    @cached_property
    def _bonds(self) -> tuple[np.ndarray, ...]:
        """The molecule and both atoms of each bond, in both directions. Squeezed molecules are given none."""
        limit = np.where((self.nearest.min(-1) > 0.5), BONDED, 0)
        return (self.stretch < limit[:, None, None]).nonzero()

    def _total(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each atom, the sum over its bonds."""
        molecule, atom, _ = self._bonds
        shape = self.numbers.shape
        return np.bincount(molecule * shape[1] + atom, values, self.numbers.size).reshape(shape)

    @cached_property
    def _partners(self) -> np.ndarray:
        return self.numbers[self._bonds[0], self._bonds[2]]

    @cached_property
    def _orders(self) -> np.ndarray:
        """The order of each bond by Pauling's rule, and at least one."""
        shortening = self.distances[self._bonds] * (1 / self.stretch[self._bonds] - 1)
        return np.where(self._partners == H, 1, np.exp(shortening / PAULING).clip(1))

    @cached_property
    def _valence(self) -> np.ndarray:
        return self._total(self._orders)

    @cached_property
    def _sure_valence(self) -> np.ndarray:
        """Without the longest bonds, which may be the diagonals of a small ring."""
        return self._total(self._orders * (self.stretch[self._bonds] < 1.15))

    @cached_property
    def _sole_partner(self) -> np.ndarray:
        """The element that an atom with one bond is bound to, and 0 for other atoms."""
        return np.where(self._total() == 1, self._total(self._partners), 0).astype(int)

    @cached_property
    def _bears_hydrogen(self) -> np.ndarray:
        return self._total(self._partners == H) > 0

    @cached_property
    def has_carbon_hydrogen(self) -> np.ndarray:
        return ((self.numbers == C) & self._bears_hydrogen).any(-1)

    @cached_property
    def vacancies(self) -> np.ndarray:
        """About how many hydrogens a molecule plainly lacks, on atoms that bear none."""
        molecule, atom, other = self._bonds
        steps = self.positions[molecule, other] - self.positions[molecule, atom]
        steps /= self.distances[self._bonds][:, None]
        lopsided = np.linalg.norm([self._total(step) for step in steps.T], axis=0) > 0.75
        valence, partner = self._valence, self._sole_partner
        # A carbon may end a chain with a short bond, as in CO, isocyanides and C3, but not with an alkyne's.
        capped = (partner > 0) & (valence > 2.1) & ((partner != C) | (valence < 2.7))
        on_metal = self._total(VALENCES[self._partners] == 0) > 0
        carbon = (self.numbers == C) & (valence < 3.4) & lopsided & ~capped & ~on_metal
        amine = (self.numbers == N) & np.isin(partner, (C, N, OXYGEN)) & (valence < 1.6)
        amine &= (self.numbers.shape[1] > 2) | (partner != N)  # force fields give N2 a single bond's length
        single = np.where(partner == C, valence < 1.35, np.isin(partner, (N, OXYGEN)) & (valence == 1))
        hydroxyl = (self.numbers == OXYGEN) & single
        polar = (amine | hydroxyl) & (self.numbers != H).all(-1, keepdims=True)  # polar ones are stripped last
        return np.where(carbon & ~self._bears_hydrogen, (4 - valence).round(), polar).sum(-1)

    @cached_property
    def saturated(self) -> np.ndarray:
        """The atoms that plainly bear no further hydrogen."""
        valence, partner, usual = self._sure_valence, self._sole_partner, VALENCES[self.numbers]
        carbon = valence > np.where(VALENCES[partner] == 2, 2.3, 3.5)  # CO and CS end in a carbon
        oxygen = valence > np.select([partner == C, partner == N, partner == OXYGEN], [1.4, 1.3, 1.05], 1.75)
        nitrogen = valence > np.where(partner > 0, 2.1, 2.99)
        others = (self._total() >= usual) | ((usual == 2) & (valence > 1.6))
        return np.select([self.numbers == element for element in (C, OXYGEN, N)], [carbon, oxygen, nitrogen], others)

    def overfilled(self, hydrogens: np.ndarray) -> np.ndarray:
        """Whether these further hydrogens would give some carbon a fifth bond."""
        limit = np.where(hydrogens > 1, 4.8, 5.0)  # small rings have short single bonds
        return ((self.numbers == C) & (hydrogens > 0) & (self._sure_valence + hydrogens > limit)).any(-1)


def _agree(lengths: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    """Whether they are equal to the four decimals of a mol file."""
    return np.abs(lengths - others) < 3e-4
