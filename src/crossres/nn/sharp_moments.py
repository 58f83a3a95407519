"""LTF-Sharp with shells that also know their directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.nn.checks import check_count, check_number
from crossres.nn.filter_conv import NodeLinear
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs, per
from crossres.nn.ltf import BY_MASS
from crossres.nn.network import Network
from crossres.nn.operators import spread
from crossres.nn.shape_features import centred
from crossres.nn.sharp import GatedFilterBlock
from crossres.nn.sharp_operator import HYDROGEN_MASS, Geometry
from crossres.nn.shell_moments import DEGREES, between, harmonics, placed, shells

OF_CHARGES = ("extent", "dipole")  # the read-outs that are moments of charges which the head gives the nodes
HYDROGENS = 5  # a heavy atom's kind is its element, and whether it holds 0 to 4 of them


@dataclass(frozen=True)
class MomentInputs(NetworkInputs):
    """The ``operators`` hold the mass of each neighbour within the cutoff.

    Attributes:
        offsets: The vector from each node to each neighbour.
        pos: About the centre of charge.
    """

    offsets: Tensor = per("pair")
    pos: Tensor = per("node")

    def heaviest(self) -> "MomentInputs":
        """As few nodes of each graph as hold all heavy atoms of any."""
        mass = self.mass.squeeze(-1)
        if (count := max(1, int((mass > 0.5).sum(-1).max()))) == mass.shape[-1]:
            return self
        kept = mass.topk(count).indices
        rows, columns = kept[..., None], kept[..., None, None, :]
        x, mass, pos = (value.take_along_dim(rows, -2) for value in (self.x, self.mass, self.pos))
        pairs: Any = self.operators, self.offsets
        neighbours, offsets = (each.take_along_dim(rows[..., None], -3).take_along_dim(columns, -1) for each in pairs)
        return MomentInputs(x, mass, neighbours, offsets, pos)


class MomentBlock(GatedFilterBlock):
    """Beside sums over the shells, it takes products of their dipole and quadrupole moments, which hold the angles."""

    def __init__(self, channels: int, filter_channels: int, num_shells: int, num_directed: int, products: int) -> None:
        super().__init__(channels, filter_channels, num_shells)
        self.sources = nn.Linear(channels, filter_channels, bias=False)
        self.moments = nn.ModuleList(
            NodeLinear(num_directed * filter_channels, 2 * products, bias=False) for _ in DEGREES
        )
        self.angles = NodeLinear(len(DEGREES) * products, channels, bias=False)
        for layer in (self.narrow, self.sources):
            nn.init.normal_(layer.weight, std=channels**-0.5)

    def filtered(self, normed: Tensor, operators: Any) -> Tensor:
        (plain, directed), sources, products = operators, self.sources(normed), []
        for mix, own, count in zip(self.moments, directed, DEGREES, strict=True):
            first, second = mix(spread(own, sources).unflatten(-1, (count, -1))).chunk(2, -1)
            products.append((first * second).sum(-2))
        return super().filtered(normed, plain) + self.angles(torch.cat(products, -1))


class SharpMoments(Network):
    """Gated blocks on shells around each node. No rotation, translation, mirror or renumbering changes its output.

    Args:
        elements: The atomic number of each feature column.
        num_shells, num_directed: How many shells give plain sums, and how many give moments.
        shortest, cutoff: In Bohr, the radius of the first shell, and the distance at which nodes stop interacting.
        falloff: The power of the distance by which a neighbour fades. It makes the network look to near atoms first.
        noise: In Bohr, the standard deviation by which each training step shakes the nodes, against overfitting.
        filter_channels: How many channels a block spreads over either kind of shell.
        products: How many products of moments a block takes, for each degree.
        hydrogen_mass: What a hydrogen that is a node of its own weighs, beside 1 for any other atom. By default it
            only counts towards its heavy atom, so that both resolutions give the same output.
    """

    family, sparse, max_nodes, needs_positions = "ltf", False, 1000, True
    readouts = (*Network.readouts, *OF_CHARGES)

    def __init__(
        self,
        elements: Sequence[int],
        in_channels: int,
        num_shells: int = 16,
        num_directed: int = 6,
        shortest: float = 2.1,
        cutoff: float = 14.0,
        falloff: float = 0.0,
        noise: float = 0.0,
        filter_channels: int = 12,
        products: int = 16,
        hydrogen_mass: float = HYDROGEN_MASS,
        readout: str | None = None,
        **network: Any,
    ) -> None:
        self.block = {"filter_channels": filter_channels, "num_shells": num_shells}
        self.block |= {"num_directed": num_directed, "products": products}
        for name, count in self.block.items():
            check_count(name, count)
        check_number("shortest", shortest, low=0.1)
        check_number("cutoff", cutoff, low=1.1 * shortest)
        check_number("falloff", falloff, high=12)
        check_number("noise", noise, high=1)
        check_number("hydrogen_mass", hydrogen_mass, low=HYDROGEN_MASS)
        self.elements, self.hydrogen_mass, self.noise = list(elements), hydrogen_mass, noise
        self.shortest, self.cutoff, self.falloff = shortest, cutoff, falloff
        inputs = in_channels + (in_channels - 1) * HYDROGENS + 1
        super().__init__(inputs, **{"readout": readout or "additive", "num_layers": 5, **network})
        if len(self.head) == 0:
            raise ValueError("this model needs a head")
        self.constant_free |= self.readout in OF_CHARGES
        self.transfers = hydrogen_mass < 1e-6 and self.readout in (*BY_MASS, *OF_CHARGES)
        self.skips_hydrogens = self.transfers and not self.per_node  # once counted, they add nothing to the output
        self.node_cost = 2 if self.skips_hydrogens else 20
        self.stackable &= not (noise or self.skips_hydrogens)

    def activation(self) -> nn.Module:
        return nn.SiLU()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        if depth:
            return MomentBlock(out_channels, **self.block)
        first = nn.Linear(in_channels, out_channels)
        nn.init.normal_(first.weight, std=0.4)  # few of its inputs are non-zero
        return first

    def prepare(self, graphs: Graphs) -> MomentInputs:
        assert graphs.pos is not None
        geometry = Geometry.read(graphs, self.elements)
        heavy, hosts = geometry.counts[..., 1:].sum(-1, keepdim=True), geometry.hosts()
        counts, lone = hosts.mT @ geometry.counts, (heavy < 0.5).double()
        shares = counts / heavy.clamp(min=1)
        held = (1 - (shares[..., :1] - torch.arange(HYDROGENS)).abs()).clamp(min=0)
        kinds = (shares[..., 1:, None] * held.unsqueeze(-2)).flatten(-2)
        x = torch.cat([hosts @ torch.cat([counts, kinds], -1), lone], -1)
        mass = heavy + self.hydrogen_mass * lone
        distances = geometry.distances.unsqueeze(-2).clamp(max=self.cutoff)
        offsets = F.normalize(between(graphs.pos), dim=-2) * distances
        neighbours = (distances < self.cutoff) * mass.mT.unsqueeze(-2)
        charges = counts @ counts.new_tensor(self.elements).unsqueeze(-1)
        return MomentInputs(x, mass, neighbours, offsets, centred(graphs.pos, charges + HYDROGEN_MASS))

    def encode(self, inputs: Any) -> Tensor:
        return self.through(self.convs, inputs)

    def through(self, convs: nn.ModuleList, inputs: Any) -> Tensor:
        offsets = inputs.offsets
        if self.training and self.noise:
            offsets = offsets + between(self.noise * torch.randn_like(inputs.pos))
        distances = offsets.square().sum(-2, keepdim=True).clamp(min=1e-12).sqrt()
        place, window = placed(distances, self.shortest, self.cutoff, self.falloff)
        weights = window * inputs.operators
        plain = weights * shells(place, self.block["num_shells"])
        angular = (weights * harmonics(offsets / distances)).unsqueeze(-2)
        radial = shells(place, self.block["num_directed"]).unsqueeze(-3)
        directed = [(degree * radial).flatten(-3, -2) for degree in angular.split(DEGREES, -3)]
        first, *blocks = convs
        x = first(inputs.x)
        for block in blocks:
            x = block(self.drop(x), (plain, directed))
        return x

    def pool(self, x: Tensor, mass: Tensor) -> Tensor:
        return (mass * x).sum(-2) if self.readout in OF_CHARGES else super().pool(x, mass)

    def forward(self, inputs: Any) -> Tensor:
        inputs = inputs.heaviest() if self.skips_hydrogens else inputs
        if self.readout not in OF_CHARGES:
            return super().forward(inputs)
        charges, mass = self.head(self.encode(inputs)), inputs.mass
        if self.readout == "extent":
            return self.embedding_scale * self.pool(charges * (1 + inputs.pos.square().sum(-1, keepdim=True)), mass)
        dipoles = centred(inputs.pos, mass).mT @ (mass * charges)  # about this centre, their mean drops out
        hidden = self.pool(charges, mass)  # so their sum is free to stand for what lies within nodes, as in water
        return (dipoles.square().sum(-2) + hidden.square() + 1e-8).sqrt()
