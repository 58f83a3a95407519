"""What all models share: fixed operators, a few layers, a read-out and a head."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from crossres.nn.filter_conv import FilterConv, Operators
from crossres.nn.graphs import Graphs
from crossres.nn.readout import READOUTS
from crossres.nn.sparse import dropout, receptive_field

# In a dense batch, rank tells the meaning: (B, F) per graph, (B, n, F) per node, (B, n, K, n) per pair.
# Padding is zero throughout.
Inputs = dict[str, Any]


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_number(name: str, value: object, low: float = 0, high: float = float("inf")) -> None:
    if not isinstance(value, int | float) or isinstance(value, bool) or not low <= value < high:
        raise ValueError(f"{name} must be a number in [{low}, {high}), not {value!r}")


class Model(nn.Module):
    """``model(model.prepare(graphs))`` predicts. ``prepare`` learns nothing, so it runs once per graph."""

    def prepare(self, graphs: Graphs) -> Inputs:
        raise NotImplementedError

    def embed(self, inputs: Inputs) -> Tensor:
        """One vector for each graph: the prediction, unless the model shows more."""
        return self(inputs)

    def restrict(self, inputs: Inputs, nodes: Tensor) -> Inputs:
        """Inputs for which a node-level model gives the outputs of these nodes only."""
        return inputs | {"nodes": nodes}


class Network(Model):
    """A graph network, for graph-level and node-level tasks. Subclasses choose operators, and maybe a layer.

    Args:
        in_channels: Features of each node.
        out_channels: Outputs for each graph or node.
        hidden_channels: Width of the layers and of the head.
        num_layers: Number of graph layers.
        readout: A key of ``READOUTS``, or ``"none"`` to predict for each node.
        head: ``"mlp"``, ``"linear"``, or ``"none"`` to let the last graph layer give the outputs.
        dropout: Rate before each layer, and before the head of a node-level network.
    """

    embedding_scale: Tensor  # a constant before the head: sums over many nodes would otherwise train badly
    local = False  # whether each layer applies sparse operators once, on a large graph
    num_operators = 1
    num_bands = 1  # how many blocks of hidden features make up the embedding

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: int = 64,
        num_layers: int = 2,
        readout: str = "mean",
        head: str = "mlp",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_count("hidden_channels", hidden_channels)
        check_count("num_layers", num_layers)
        check_choice("readout", readout, [*READOUTS, "none"])
        check_choice("head", head, ["mlp", "linear"] + ["none"] * (self.num_bands == 1))
        check_number("dropout", dropout, high=1)
        self.readout, self.dropout, self.hidden_channels = readout, dropout, hidden_channels
        widths = [in_channels] + [hidden_channels] * num_layers
        if head == "none":
            widths[-1] = out_channels
        self.convs = nn.ModuleList(self.layer(depth, *pair) for depth, pair in enumerate(pairwise(widths)))
        self.register_buffer("embedding_scale", torch.ones(()))
        self.head = nn.Sequential()
        width = self.num_bands * hidden_channels
        if head == "mlp":
            self.head += nn.Sequential(nn.Linear(width, hidden_channels), self.activation())
            width = hidden_channels
        if head != "none":
            self.head.append(nn.Linear(width, out_channels))

    def activation(self) -> nn.Module:
        return nn.ReLU()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return FilterConv(in_channels, out_channels, self.num_operators)

    def operators(self, graphs: Graphs) -> Operators:
        raise NotImplementedError

    def prepare(self, graphs: Graphs) -> Inputs:
        return {
            "x": graphs.x,
            "weight": graphs.node_weight.unsqueeze(-1),
            "operators": self.operators(graphs),
        }

    def restrict(self, inputs: Inputs, nodes: Tensor) -> Inputs:
        """A local network then computes only what these nodes depend on. The features must be sparse."""
        if not self.local:
            return super().restrict(inputs, nodes)
        layers: list[Inputs] = []
        for depth in reversed(range(len(self.convs))):
            period = len(inputs["weight"]) if depth else inputs["x"].shape[0]  # repeated features are read once
            operators, nodes = receptive_field(inputs["operators"], nodes, period)
            layers.insert(0, {"operators": operators})
        return {"x": inputs["x"].take(nodes), "layers": layers}

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout if self.training else 0)

    def propagate(self, conv: nn.Module, x: Tensor, inputs: Inputs) -> Tensor:
        return conv(x, inputs["operators"])

    def encode(self, inputs: Inputs) -> Tensor:
        """Node features after the last graph layer."""
        x = inputs["x"]
        for depth, conv in enumerate(self.convs):
            x = self.propagate(conv, self.drop(x), inputs["layers"][depth] if "layers" in inputs else inputs)
            if conv is not self.convs[-1] or len(self.head):
                x = x.relu_()
        return x

    def pool(self, x: Tensor, weight: Tensor) -> Tensor:
        return READOUTS[self.readout](x, weight).squeeze(-2)

    def calibrate(self, weight: Tensor) -> None:
        """Scale the head's input so that features of one pool to one, on average over graphs with these weights."""
        self.embedding_scale = 1 / self.pool(torch.ones_like(weight), weight).mean()

    def embed(self, inputs: Inputs) -> Tensor:
        return self.pool(self.encode(inputs), inputs["weight"])

    def forward(self, inputs: Inputs) -> Tensor:
        if self.readout != "none":
            return self.head(self.embedding_scale * self.embed(inputs))
        x = self.encode(inputs)
        x = x.index_select(0, inputs["nodes"]) if "nodes" in inputs else x
        return self.head(self.drop(x)) if len(self.head) else x
