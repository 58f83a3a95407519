"""LTF-Surface: a Laplace-transform network for meshes, and other graphs with positions."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs
from crossres.nn.ltf import BY_MASS
from crossres.nn.operators import separately
from crossres.nn.shape_features import mean, triple
from crossres.nn.shape_network import ShapeNetwork, SurfaceInputs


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


class LTFSurface(ShapeNetwork):
    """The first layer reads the inputs. The others are residual blocks, which filter at the inner ``times``."""

    family = "ltf"

    def __init__(self, in_channels: int, **network: Any) -> None:
        super().__init__(in_channels, **{"readout": "signed_mass", "num_layers": 5, "hidden_channels": 128, **network})
        if len(self.head) == 0:
            raise ValueError("ltf_surface needs a head")
        self.transfers = self.readout in BY_MASS

    def activation(self) -> nn.Module:
        return nn.SiLU()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        if depth == 0:
            return nn.Linear(in_channels, out_channels)
        return SurfaceBlock(out_channels, self.times[1:-1], self.num_vectors)

    def prepare(self, graphs: Graphs) -> SurfaceInputs:
        return self.read(graphs)

    def encode(self, inputs: NetworkInputs) -> Tensor:
        first, *blocks = self.convs
        x = first(inputs.x)
        for block in blocks:
            x = block(self.drop(x), inputs)
        return F.layer_norm(x, x.shape[-1:])
