"""Several networks of one design, whose outputs are averaged."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs
from crossres.nn.model import Model
from crossres.nn.network import Network


class Ensemble(Model[NetworkInputs]):
    """Its members start from different weights, and training gives each a loss of its own, so their errors differ."""

    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__()
        self.networks, first = nn.ModuleList(networks), networks[0]
        self.family, self.transfers = first.family, first.transfers
        self.sparse, self.needs_positions = first.sparse, first.needs_positions
        self.max_nodes, self.kept_nodes, self.node_cost = first.max_nodes, first.kept_nodes, first.node_cost
        self.per_node, self.constant_free = first.per_node, first.constant_free

    def members(self) -> list[Any]:
        return list(self.networks)

    def prepare(self, graphs: Graphs) -> NetworkInputs:
        return self.members()[0].prepare(graphs)

    def restrict(self, inputs: NetworkInputs, nodes: Tensor) -> NetworkInputs:
        return self.members()[0].restrict(inputs, nodes)

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        return self.members()[0].scale_for(graphs)

    def embed(self, inputs: NetworkInputs) -> Tensor:
        return torch.cat([member.embed(inputs) for member in self.members()], -1)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        return torch.stack([member(inputs) for member in self.members()]).mean(0)
