"""Networks that may transform first and propagate last."""

from typing import Any

from torch import nn

from crossres.nn.filter_conv import FilterConv, NodeLinear
from crossres.nn.network import Network


class Decoupled(Network):
    """With ``decoupled``, only the last layer propagates, after an MLP."""

    def __init__(self, decoupled: bool = False, num_layers: int = 2, **network: Any) -> None:
        self.decoupled, self.num_layers = decoupled, num_layers
        super().__init__(num_layers=num_layers, **network)

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        if self.decoupled and depth < self.num_layers - 1:
            return NodeLinear(in_channels, out_channels)
        return self.propagating_layer(in_channels, out_channels)

    def propagating_layer(self, in_channels: int, out_channels: int) -> nn.Module:
        return FilterConv(in_channels, out_channels)
