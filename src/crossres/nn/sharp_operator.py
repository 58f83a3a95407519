"""Laplacians on a Coulomb graph for which hydrogens are light and fast, at either resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from crossres.nn.graphs import Graphs

HYDROGEN_MASS = 1e-9  # beside 1 for any other atom
HYDROGEN_COUPLING = 1e-3  # so a hydrogen follows its neighbours a million times faster, and barely pulls
BOND = 2.9  # Bohr: a single bond between carbons has weight one
CONTACT = 1.5  # Bohr: closer nodes count as one, in every operator
FARTHEST = 6.0  # Bohr: a hydrogen so far from every heavy atom belongs to none
EXPONENT = 24
CAP = 1e5  # on weights, which keeps float64 sound


@dataclass(frozen=True)
class Geometry:
    """What a Coulomb graph ``(A, mu, X)`` says about its nodes. All but ``distances`` add when nodes merge.

    Attributes:
        distances: ``mu_i mu_j / A_ij``, infinite on the diagonal.
        counts: Atoms of each element in each node.
        masses: The operators' node weights.
        couplings: An edge weighs the product of its ends' couplings, times a function of their distance.
    """

    distances: Tensor
    counts: Tensor
    masses: Tensor
    couplings: Tensor

    @classmethod
    def read(cls, graphs: Graphs, elements: Sequence[int]) -> "Geometry":
        numbers, weight = torch.tensor(elements, dtype=torch.float64), graphs.node_weight.unsqueeze(-1)
        counts = weight * graphs.x / numbers
        ones = torch.ones_like(numbers)
        masses, couplings = (counts @ ones.where(numbers > 1, share) for share in (HYDROGEN_MASS, HYDROGEN_COUPLING))
        return cls(weight * weight.mT / graphs.adjacency, counts, masses, couplings)

    def _weights(self, kernel: Tensor) -> Tensor:
        return self.couplings.unsqueeze(-1) * self.couplings.unsqueeze(-2) * kernel

    def _steep(self, length: float) -> Tensor:
        return 1 / ((self.distances / length) ** EXPONENT + 1 / CAP)

    def bonds(self) -> Tensor:
        """Weights that fall so steeply that only bonds count, and short bonds far more."""
        return self._weights(self._steep(BOND))

    def hosts(self) -> Tensor:
        """``(B, n, n)``: where each node's atoms end up once the fast modes of the bonds have died away.

        A hydrogen divides itself among the heavy nodes as its bonds' weights do, and all others stay.
        """
        heavy = self.masses > 0.5
        pull = (FARTHEST / self.distances.clamp(min=CONTACT)) ** EXPONENT * (~heavy).unsqueeze(-1) * heavy.unsqueeze(-2)
        pull = pull + torch.eye(heavy.shape[-1])
        return pull / pull.sum(-1, keepdim=True)

    def shell(self, radius: float, width: float) -> Tensor:
        """Weights that join nodes about ``radius`` apart, which sees angles, torsions and contacts."""
        return self._weights(torch.exp(-0.5 * ((self.distances - radius) / width) ** 2) + self._steep(CONTACT))
