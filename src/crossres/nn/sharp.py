"""LTF-Sharp: a Laplace-transform network that transfers between resolutions and sees structure."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.filters import heat_basis
from crossres.nn.checks import check_choice, check_count, check_number
from crossres.nn.filter_conv import FilterConv, NodeLinear
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs
from crossres.nn.ltf import BY_MASS
from crossres.nn.model import DENSE_ONLY
from crossres.nn.network import Network
from crossres.nn.operators import Operators, filter_bank, spread
from crossres.nn.sharp_operator import Geometry

SHELL_TIMES = (1e-4, 0.1)
SHELL_GAIN = 5.0  # brings a shell's band to the size of the others


class GatedFilterBlock(nn.Module):
    """A residual block: the shared layer on a few channels, gated by each node's own features."""

    def __init__(self, channels: int, filter_channels: int, num_operators: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(channels, filter_channels, bias=False)
        self.conv = FilterConv(filter_channels, channels, num_operators)
        self.gate, self.mix = NodeLinear(channels, channels), NodeLinear(channels, channels)
        with torch.no_grad():
            self.mix.weight.mul_(0.5)

    def filtered(self, normed: Tensor, operators: Operators) -> Tensor:
        return self.conv(self.narrow(normed), operators)

    def forward(self, x: Tensor, operators: Operators) -> Tensor:
        normed = F.layer_norm(x, x.shape[-1:])
        return self.mix(F.silu(self.filtered(normed, operators)) * self.gate(normed)).add_(x)


class LTFSharp(Network):
    """Heat filters on operators whose fast modes are the hydrogens'. It reads only the Coulomb graph.

    Each filter is a band ``exp(-s L) - exp(-t L)`` between two times, which vanishes at infinity. The first
    layer filters the element counts and adds the filters' diagonals; the others are residual blocks.

    Args:
        elements: The atomic number of each feature column.
        times: Rising diffusion times on the bond operator.
        shells: Radii, in Bohr, of further operators, which give one band each.
        shell_width: Their standard deviation.
        filter_channels: How many channels a block filters.
        operator: ``"sharp"``; or ``"coulomb"`` for the paper's Laplacian in place of the bond operator.
    """

    family, sparse, max_nodes = "ltf", False, DENSE_ONLY

    def __init__(
        self,
        elements: Sequence[int],
        in_channels: int,
        times: Sequence[float] = (1e-4, 0.003, 0.02, 0.1, 0.5, 2.5),
        shells: Sequence[float] = (3.4, 4.0, 4.5, 5.0, 5.6, 6.4),
        shell_width: float = 0.5,
        filter_channels: int = 16,
        operator: str = "sharp",
        readout: str | None = None,
        **network: Any,
    ) -> None:
        check_choice("operator", operator, ["sharp", "coulomb"])
        check_count("filter_channels", filter_channels)
        check_count("the number of times", len(times))
        for value in (*times, *shells, shell_width):
            check_number("each time, shell and shell_width", value, low=1e-12)
        self.elements, self.filters, self.operator = list(elements), heat_basis(times), operator
        self.shells, self.shell_width, self.filter_channels = list(shells), shell_width, filter_channels
        self.num_operators = len(times) + len(shells)
        inputs = len(times) * in_channels + self.num_operators
        super().__init__(inputs, **{"readout": readout or "additive", "num_layers": 3, **network})
        if len(self.head) == 0:
            raise ValueError("ltf_sharp needs a head")
        self.transfers = operator == "sharp" and self.readout in BY_MASS

    def activation(self) -> nn.Module:
        return nn.SiLU()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        if depth == 0:  # its filters meet fixed inputs, so `prepare` applies them
            return NodeLinear(in_channels, out_channels)
        return GatedFilterBlock(out_channels, self.filter_channels, self.num_operators)

    def prepare(self, graphs: Graphs) -> NetworkInputs:
        geometry = Geometry.read(graphs, self.elements)
        sharp = self.operator == "sharp"
        weights, masses = (geometry.bonds(), geometry.masses) if sharp else (graphs.adjacency, graphs.node_weight)
        bands = [_bands(filter_bank(weights, masses, self.filters))]
        for radius in self.shells:
            heat = filter_bank(geometry.shell(radius, self.shell_width), masses, heat_basis(SHELL_TIMES))
            bands.append(SHELL_GAIN * _bands(heat)[..., :1, :])
        operators, masses = torch.cat(bands, dim=-2), masses.unsqueeze(-1)
        densities = geometry.counts / masses if sharp else graphs.x
        diagonals = operators.diagonal(dim1=-3, dim2=-1).mT / masses
        # A hydrogen alone in its shell has a huge diagonal; heavy nodes stay below the clamp.
        x = torch.cat([spread(bands[0], densities), diagonals.clamp(-10, 10)], dim=-1)
        return NetworkInputs(x, masses, operators)

    def encode(self, inputs: NetworkInputs) -> Tensor:
        first, *blocks = self.convs
        x = F.silu(first(inputs.x))
        for block in blocks:
            x = block(self.drop(x), inputs.operators)
        return x


def _bands(heat: Any) -> Tensor:
    """Each filter minus the next; the last stays as it is."""
    return -heat.diff(dim=-2, append=torch.zeros_like(heat[..., :1, :]))
