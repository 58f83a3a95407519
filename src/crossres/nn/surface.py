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

REACH = 3  # in units of `length_scale`: the distance from a landmark that counts as one


class SurfaceBlock(nn.Module):
    """A residual MLP that also sees filtered channels, distances to landmarks, and products of vectors.

    A landmark is the mean position under a learned density, and ``combine`` less ``anchors`` mixes each node's
    offsets from them. ``P(h x) - P(h) P(x)``, for positions ``x``, is a gradient of the channel ``h`` that needs no
    tangent frame.
    """

    def __init__(self, channels: int, times: Sequence[float], num_vectors: int) -> None:
        super().__init__()
        self.times, self.width, self.slopes = times, max(1, channels // 8), max(1, channels // 32)
        self.narrow = nn.Linear(channels, (len(times) + 1) * self.width)
        self.combine = nn.Linear(num_vectors + len(times) * self.slopes + 1, 3 * self.width, bias=False)
        self.anchors = nn.Linear(self.width, 3 * self.width, bias=False)
        self.own, self.around = nn.Linear(channels, channels), nn.Linear((len(times) + 3) * self.width, channels)
        self.pooled, self.mix = nn.Linear(channels, channels, bias=False), nn.Linear(channels, channels)

    def forward(self, x: Tensor, inputs: SurfaceInputs) -> Tensor:
        normed, pos = F.layer_norm(x, x.shape[-1:]), inputs.pos / REACH
        *local, logits = self.narrow(normed).split(self.width, -1)
        landmarks = ((3 * logits + inputs.mass.log()).mT.softmax(-1) @ pos).mT
        squares = pos.square().sum(-1, keepdim=True) + 0.1 + landmarks.square().sum(-2, keepdim=True)
        scalars = [(squares - pos @ (2 * landmarks)).clamp(min=0.1).sqrt() - 1.5]
        vectors = [inputs.vectors.unflatten(-1, (3, -1)), pos.unsqueeze(-1)]
        centres = inputs.smoothed.unflatten(-1, (-1, 3, 1)).unbind(-3)
        for h, smooth, centre, time in zip(local, separately(inputs.operators), centres, self.times, strict=True):
            products = inputs.pos.unsqueeze(-1) * h[..., None, : self.slopes]
            h, products = smooth(torch.cat([h, products.flatten(-2)], -1)).split([self.width, 3 * self.slopes], -1)
            scalars.append(h)
            vectors.append((products.unflatten(-1, (3, -1)) - centre * h[..., None, : self.slopes]) * (4 / time**0.5))
        a, b, c = self.combine(torch.cat(vectors, -1)).sub_(self.anchors(landmarks).unsqueeze(-3)).chunk(3, -1)
        angles = torch.cat([(a * b).sum(-2), triple(a, b, c)], -1)
        hidden = self.around(torch.cat([*scalars, angles * (1 + angles.abs()).rsqrt()], -1))
        hidden = hidden.add_(self.own(normed)).add_(self.pooled(mean(normed, inputs.mass)))
        return self.mix(F.silu(hidden)).add_(x)


class LTFSurface(ShapeNetwork):
    """The first layer reads the inputs. The others are residual blocks, which filter at the inner ``times``."""

    family = "ltf"
    kept_nodes = 1_000_000  # the factorisations take about 4 kB a node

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
