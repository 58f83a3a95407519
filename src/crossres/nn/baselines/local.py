"""One-hop baselines: the shared layer with a choice of operators. ``S`` is ``D^-1/2 A D^-1/2``."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from crossres.nn.filter_conv import FilterConv
from crossres.nn.graphs import Graphs, identity, normalised, renormalised, row_normalised
from crossres.nn.network import Network
from crossres.nn.operators import Operators, bank


class LocalNetwork(Network):
    local = True


class GCN(LocalNetwork):
    """Kipf and Welling 2017, as PyG's ``GCNConv``."""

    def operators(self, graphs: Graphs) -> Operators:
        return bank(renormalised(graphs.adjacency))


class ChebNet(LocalNetwork):
    """Defferrard et al. 2016, as PyG's ``ChebConv`` with ``K=2``: the operators ``I`` and ``-S``."""

    num_operators = 2

    def operators(self, graphs: Graphs) -> Operators:
        return bank(identity(graphs.adjacency), -normalised(graphs.adjacency))


class SAGE(LocalNetwork):
    """Hamilton et al. 2017, as PyG's ``SAGEConv``: a node and the mean of its neighbours, ignoring weights."""

    num_operators = 2

    def operators(self, graphs: Graphs) -> Operators:
        return bank(identity(graphs.adjacency), row_normalised(graphs.adjacency.sign()))


class ARMAConv(FilterConv):
    """The mean of two stacks ``relu(S X W + X V + b)``."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, 2 * out_channels, num_operators=2)

    def forward(self, x: Tensor, operators: Operators) -> Tensor:
        first, second = super().forward(x, operators).relu_().chunk(2, dim=-1)
        return (first + second).mul_(0.5)


class ARMA(LocalNetwork):
    """Bianchi et al. 2019, as PyG's ``ARMAConv`` with two stacks of depth one."""

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return ARMAConv(in_channels, out_channels)

    def operators(self, graphs: Graphs) -> Operators:
        return bank(normalised(graphs.adjacency), identity(graphs.adjacency))


class GINConv(nn.Module):
    """``MLP((I + A) X)``. Its layer norm tames sums over large weights."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int) -> None:
        super().__init__()
        self.first = FilterConv(in_channels, hidden_channels)
        self.rest = nn.Sequential(nn.LayerNorm(hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, out_channels))

    def forward(self, x: Tensor, operators: Operators) -> Tensor:
        rest: Any = self.rest  # spelt out, since under vmap the modules would copy their outputs
        norm, _, linear = rest
        hidden = (F.layer_norm(self.first(x, operators), norm.normalized_shape) * norm.weight).add_(norm.bias)
        return (hidden.relu_() @ linear.weight.T).add_(linear.bias)


class GIN(LocalNetwork):
    """Xu et al. 2019, as PyG's ``GINConv`` with ``eps=0``, with each message scaled by its edge's weight."""

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return GINConv(in_channels, self.hidden_channels, out_channels)

    def operators(self, graphs: Graphs) -> Operators:
        return bank(graphs.adjacency + identity(graphs.adjacency))
