"""LTF-Surface: a Laplace-transform network for meshes, and other graphs with positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.filters import Resolvent
from crossres.nn.checks import check_count, check_number
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs, per
from crossres.nn.ltf import BY_MASS
from crossres.nn.network import Network
from crossres.nn.operators import Operators, filter_bank, separately
from crossres.nn.scale import diffusion_time, edge_length
from crossres.nn.shape_features import centred, invariants, mean, shape_vectors, triple


@dataclass(frozen=True)
class SurfaceInputs(NetworkInputs):
    """
    Attributes:
        pos: Centred and smoothed, in units of ``length_scale``.
        vectors: The ``shape_vectors``, flattened.
    """

    pos: Tensor = per("node")
    vectors: Tensor = per("node")


class SurfaceBlock(nn.Module):
    """A residual MLP that also sees filtered channels, distances to landmarks, and products of vectors.

    A landmark is the mean position under a learned density. ``P(h x) - P(h) P(x)``, for positions ``x``, is a
    gradient of the channel ``h`` that needs no tangent frame.
    """

    def __init__(self, channels: int, times: Sequence[float], num_vectors: int) -> None:
        super().__init__()
        self.times, self.width, self.slopes = times, max(1, channels // 8), max(1, channels // 32)
        self.narrow = nn.Linear(channels, (len(times) + 2) * self.width)
        self.combine = nn.Linear(num_vectors + len(times) * self.slopes + self.width, 3 * self.width, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(channels + (len(times) + 4) * self.width, channels), nn.SiLU(), nn.Linear(channels, channels)
        )

    def forward(self, x: Tensor, inputs: SurfaceInputs) -> Tensor:
        normed, pos = F.layer_norm(x, x.shape[-1:]), inputs.pos.unsqueeze(-1)
        *local, pooled, logits = self.narrow(normed).split(self.width, -1)
        density = (3 * logits + inputs.mass.log()).mT.softmax(-1)
        offsets = (pos - (density @ inputs.pos).mT.unsqueeze(-3)) / 3
        scalars = [normed, mean(pooled, inputs.mass).expand_as(pooled), (offsets.square().sum(-2) + 0.1).sqrt() - 1.5]
        vectors = [inputs.vectors.unflatten(-1, (3, -1)), offsets]
        for h, smooth, time in zip(local, separately(inputs.operators), self.times, strict=True):
            products = torch.cat([pos, pos * h[..., None, : self.slopes]], -1)
            both = smooth(torch.cat([h, products.flatten(-2)], -1))
            h, products = both[..., : self.width], both[..., self.width :].unflatten(-1, (3, -1))
            scalars.append(h)
            vectors.append((products[..., 1:] - products[..., :1] * h[..., None, : self.slopes]) * (4 / time**0.5))
        a, b, c = self.combine(torch.cat(vectors, -1)).chunk(3, -1)
        angles = torch.cat([(a * b).sum(-2), triple(a, b, c)], -1)
        return x + self.mlp(torch.cat([*scalars, angles * (1 + angles.abs()).rsqrt()], -1))


class LTFSurface(Network):
    """Sees positions only through the filters ``(I + t L)^-1``, and only in ways that no rotation or shift changes.

    Other arguments are ``Network``'s. The first layer reads the inputs, and the others are residual blocks.

    Args:
        times: At least three rising ``t``, in units of ``time_scale``. All of them smooth the positions, and all
            but the first and the last filter within the blocks.
        time_scale, length_scale: Left open they are 1, unless the protocol chooses them from the training graphs.
    """

    family, needs_positions = "ltf", True

    def __init__(
        self,
        in_channels: int,
        times: Sequence[float] = (0.07, 0.3, 1.2, 5, 40),
        time_scale: float | None = None,
        length_scale: float | None = None,
        **network: Any,
    ) -> None:
        check_count("the number of times", len(times), least=3)
        for value in (*times, *(scale for scale in (time_scale, length_scale) if scale is not None)):
            check_number("each time, time_scale and length_scale", value, low=1e-30)
        if any(early >= late for early, late in pairwise(times)):
            raise ValueError(f"times must rise, but are {list(times)}")
        self.times, self.time_scale, self.length_scale = list(times), time_scale, length_scale
        self.in_channels, self.num_vectors = in_channels, len(times) + 3
        inputs = in_channels + self.num_vectors * (self.num_vectors + 3) // 2
        super().__init__(inputs, **{"readout": "signed_mass", "num_layers": 5, "hidden_channels": 128, **network})
        if len(self.head) == 0:
            raise ValueError("ltf_surface needs a head")
        self.transfers = self.readout in BY_MASS

    def activation(self) -> nn.Module:
        return nn.SiLU()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        if depth == 0:
            return nn.Linear(in_channels, out_channels)
        return SurfaceBlock(out_channels, self.times[1:-1], self.num_vectors)

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        return {
            "time_scale": self.time_scale or diffusion_time(graphs),
            "length_scale": self.length_scale or edge_length(graphs),
        }

    def prepare(self, graphs: Graphs) -> SurfaceInputs:
        assert graphs.pos is not None
        mass, operators = graphs.node_weight.unsqueeze(-1), self._smoothers(graphs, self.times[1:-1])
        # The outer two are used only here, so their factors are not kept.
        first, last = separately(self._smoothers(graphs, [self.times[0], self.times[-1]]))
        pos = centred(graphs.pos, mass) / (self.length_scale or 1)
        smoothed = [smooth(smooth(pos)) for smooth in (first, *separately(operators), last)]
        vectors = shape_vectors(smoothed, self.times, mass)
        features = graphs.x if isinstance(graphs.x, Tensor) else graphs.x @ torch.eye(self.in_channels)
        x = torch.cat([first(first(features.to(pos))), invariants(vectors)], -1)
        return SurfaceInputs(x, mass, operators, smoothed[0], vectors.flatten(-2))

    def _smoothers(self, graphs: Graphs, times: Sequence[float]) -> Operators:
        """``(I + t L)^-1`` for each time."""
        banks: list[Any] = [
            filter_bank(graphs.adjacency * (time * (self.time_scale or 1)), graphs.node_weight, [Resolvent()])
            for time in times
        ]
        return [bank[0] for bank in banks] if graphs.adjacency.is_sparse else torch.cat(banks, -2)

    def encode(self, inputs: NetworkInputs) -> Tensor:
        first, *blocks = self.convs
        x = first(inputs.x)
        for block in blocks:
            x = block(self.drop(x), inputs)
        return F.layer_norm(x, x.shape[-1:])
