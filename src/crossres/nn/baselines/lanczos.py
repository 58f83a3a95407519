"""LanczosNet (Liao et al. 2019)."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.nn.baselines.local import GCN
from crossres.nn.checks import check_count
from crossres.nn.filter_conv import FilterConv, NodeLinear
from crossres.nn.graphs import Graphs, eigenpairs, renormalised
from crossres.nn.inputs import NetworkInputs, per
from crossres.nn.operators import product

POWERS = (1, 2, 3, 5, 7, 10, 20, 30)


@dataclass(frozen=True)
class SpectralInputs(NetworkInputs):
    """Eigenvectors as columns, and each eigenvalue's ``POWERS``. In a dense batch, they are padded as nodes are."""

    vectors: Tensor = per("pair")
    powers: Tensor = per("node")


class LanczosConv(nn.Module):
    """``Ahat X W + sum_k V diag(f_k) V^T X W_k + b``, where an MLP maps each eigenvalue's powers to ``f``."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.short = FilterConv(in_channels, out_channels)
        self.long = NodeLinear(len(POWERS) * in_channels, out_channels, bias=False)
        self.response = nn.Sequential(nn.Linear(len(POWERS), 32), nn.ReLU(), nn.Linear(32, len(POWERS)))

    def forward(self, x: Tensor, inputs: SpectralInputs) -> Tensor:
        vectors = inputs.vectors.squeeze(-2)
        gains = self.response(inputs.powers)
        spectrum = vectors.mT @ x
        if spectrum.ndim == 2:  # one large graph, whose features may be thousands
            weights = self.long.weight.view(len(POWERS), spectrum.shape[1], -1)
            mixed = (gains.T.unsqueeze(-1) * (spectrum @ weights)).sum(0)
        else:
            mixed = self.long((gains.unsqueeze(-1) * spectrum.unsqueeze(-2)).flatten(-2))
        return self.short(x, inputs.operators) + product(vectors, mixed)


class LanczosNet(GCN):
    """Learned filters on the leading eigenpairs of GCN's operator ``Ahat``, beside ``Ahat`` itself."""

    local, node_cost = False, 4

    def __init__(self, num_eigenpairs: int = 20, **network: Any) -> None:
        check_count("num_eigenpairs", num_eigenpairs)
        self.num_eigenpairs = num_eigenpairs
        super().__init__(**network)

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return LanczosConv(in_channels, out_channels)

    def prepare(self, graphs: Graphs) -> SpectralInputs:
        values, vectors = eigenpairs(renormalised(graphs.adjacency), self.num_eigenpairs)
        if not graphs.adjacency.is_sparse:
            spare = (0, vectors.shape[-2] - vectors.shape[-1])
            values, vectors = F.pad(values, spare), F.pad(vectors, spare)
        powers = values.unsqueeze(-1) ** torch.tensor(POWERS)
        powers = powers.where(powers.abs() > 1e-12, 0)  # subnormal floats are slow
        inputs = super().prepare(graphs)
        return SpectralInputs(inputs.x, inputs.mass, inputs.operators, vectors=vectors.unsqueeze(-2), powers=powers)

    def propagate(self, depth: int, x: Tensor, inputs: NetworkInputs) -> Tensor:
        return self.convs[depth](x, inputs)
