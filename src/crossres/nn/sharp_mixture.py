"""The network with moments, for training on levels with and without the hydrogens' positions."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from crossres.nn.sharp_moments import SharpMoments


class SharpMixture(SharpMoments):
    """Nodes that a listed hydrogen can reach pass through layers of their own. The head is shared.

    One set of layers would fit the training molecules from their heavy atoms, as the coarser levels demand, and then
    gain little from the hydrogens.
    """

    def __init__(self, elements: Sequence[int], in_channels: int, hydrogen_mass: float = 0.5, **options: Any) -> None:
        super().__init__(elements, in_channels, hydrogen_mass=hydrogen_mass, **options)
        first: Any = self.convs[0]
        widths = [first.in_features] + [self.hidden_channels] * (len(self.convs) - 1)
        self.with_hydrogens = nn.ModuleList(self.layer(*each, self.hidden_channels) for each in enumerate(widths))
        self.stackable = False

    def reached(self, inputs: Any) -> Tensor:
        """``(B, n, 1)``: whether a node's features depend on where a hydrogen of some heavy atom sits."""
        is_hydrogen, host_is_heavy = inputs.x[..., -1:], inputs.x[..., 1 : len(self.elements)].sum(-1, True) > 0.5
        reached = is_hydrogen * host_is_heavy
        for _ in self.convs[1:]:
            reached = (reached + inputs.operators.squeeze(-2) @ reached).sign()
        return reached > 0

    def encode(self, inputs: Any) -> Tensor:
        reached = self.reached(inputs)
        if not reached.any():
            return self.through(self.convs, inputs)
        x = self.through(self.with_hydrogens, inputs)
        return x if reached[inputs.mass > 0].all() else x.where(reached, self.through(self.convs, inputs))
