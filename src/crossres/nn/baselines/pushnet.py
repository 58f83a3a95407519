"""PushNet (Busch et al. 2020)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from crossres.nn.filter_conv import FilterConv, NodeLinear, Operators
from crossres.nn.graphs import Graphs, bank, identity, renormalised, row_normalised
from crossres.nn.network import Network


class PushNet(Network):
    """Propagates along a sum of personalised PageRank matrices ``alpha (I - (1 - alpha) Ahat)^-1``.

    Each is cut below ``threshold`` and normalised by row. They are formed densely, also for a large graph.
    With ``decoupled``, only the last layer propagates, after an MLP.
    """

    def __init__(
        self,
        alphas: Sequence[float] = (0.05, 0.1, 0.2),
        threshold: float = 1e-5,
        decoupled: bool = False,
        **network: Any,
    ) -> None:
        self.alphas, self.threshold = list(alphas), float(threshold)
        self.plain_layers = network.get("num_layers", 2) - 1 if decoupled else 0
        super().__init__(**network)

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return (NodeLinear if depth < self.plain_layers else FilterConv)(in_channels, out_channels)

    def operators(self, graphs: Graphs) -> Operators:
        step = renormalised(graphs.adjacency)
        total = torch.zeros(step.shape, dtype=step.dtype)
        for alpha in self.alphas:
            pagerank = alpha * torch.linalg.inv((identity(step) - (1 - alpha) * step).to_dense())
            total += row_normalised(pagerank.masked_fill_(pagerank < self.threshold, 0))
        return bank(total)
