"""Self-attention graph pooling (Lee et al. 2019)."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from crossres.nn.checks import check_number
from crossres.nn.graphs import Graphs, renormalised
from crossres.nn.inputs import NetworkInputs
from crossres.nn.model import DENSE_ONLY
from crossres.nn.network import Network
from crossres.nn.operators import Operators, bank


class SAGPool(nn.Module):
    """PyG's ``SAGPooling`` on a dense batch: dropped nodes are masked, so that shapes stay fixed."""

    def __init__(self, channels: int, ratio: float) -> None:
        super().__init__()
        self.ratio = ratio
        self.scorer = nn.Linear(channels, 2)  # a node's message to its neighbours, and to itself

    def forward(self, x: Tensor, adjacency: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's gate, and whether it stays; both ``(..., n, 1)``."""
        message, own = (x @ self.scorer.weight.T).chunk(2, dim=-1)
        score = (adjacency.sign() * message.mT).sum(-1, keepdim=True) + own + self.scorer.bias[0]
        # Rank before the tanh, whose saturation would leave the choice to the nodes' order.
        candidates = score.detach().squeeze(-1).masked_fill(present.squeeze(-1) == 0, -torch.inf)
        rank = candidates.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1).unsqueeze(-1)
        return score.tanh(), (rank < (self.ratio * present.sum(-2, keepdim=True)).ceil()).to(x.dtype)


class SAG(Network):
    """GCN layers with pooling after the last, or with ``multiscale`` after each, read-outs concatenated."""

    sparse, max_nodes, keeps_nodes = False, DENSE_ONLY, False

    def __init__(self, ratio: float = 0.5, multiscale: bool = False, **network: Any) -> None:
        check_number("ratio", ratio, 1e-3, 1)
        self.num_bands = network.get("num_layers", 2) if multiscale else 1
        super().__init__(**network)
        if not len(self.head):
            raise ValueError("SAG pools nodes away, so it needs a head")
        self.pools = nn.ModuleList(SAGPool(self.hidden_channels, ratio) for _ in range(self.num_bands))

    def operators(self, graphs: Graphs) -> Operators:
        return bank(graphs.adjacency)

    def embed(self, inputs: NetworkInputs) -> Tensor:
        x, weight, adjacency = inputs.x, inputs.mass, cast(Tensor, inputs.operators).squeeze(-2)
        step = renormalised(adjacency).unsqueeze(-2)
        plain = len(self.convs) - len(self.pools)
        embeddings = []
        for depth, conv in enumerate(self.convs):
            x = conv(self.drop(x), step).relu_()
            if depth >= plain:
                gate, kept = self.pools[depth - plain](x, adjacency, weight.sign())
                x, weight = x * gate, weight * kept
                embeddings.append(self.pool(x, weight))
                if conv is not self.convs[-1]:
                    adjacency = adjacency * kept * kept.mT
                    step = renormalised(adjacency).unsqueeze(-2)
        return torch.cat(embeddings, dim=-1)
