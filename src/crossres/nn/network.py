"""What all networks share: fixed operators, a few layers, a read-out and a head."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from crossres.nn.checks import check_choice, check_count, check_number
from crossres.nn.filter_conv import FilterConv
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs
from crossres.nn.model import Model
from crossres.nn.operators import Operators
from crossres.nn.readout import READOUTS
from crossres.nn.sparse import SparseFeatures, dropout, receptive_field


class Network(Model[NetworkInputs]):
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
    keeps_nodes = True  # whether each node still has features after the last layer
    readouts = (*READOUTS, "none")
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
        check_choice("readout", readout, self.readouts)
        check_choice("head", head, ["mlp", "linear"] + ["none"] * (self.num_bands == 1))
        if readout == "additive" and not self.keeps_nodes:
            raise ValueError("the read-out additive needs a network that keeps every node")
        check_number("dropout", dropout, high=1)
        self.readout, self.dropout, self.hidden_channels = readout, dropout, hidden_channels
        self.per_node, self.constant_free = readout == "none", readout == "additive"
        self.stackable = not dropout  # under vmap, a seed's masks would depend on the other seeds
        self.output_depth = num_layers - 1 if head == "none" else None  # the layer that gives the outputs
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

    def activate(self, x: Tensor) -> Tensor:
        """What follows a graph layer, and may overwrite its output. ``activation`` is the head's."""
        return x.relu_()

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return FilterConv(in_channels, out_channels, self.num_operators)

    def operators(self, graphs: Graphs) -> Operators:
        raise NotImplementedError

    def prepare(self, graphs: Graphs) -> NetworkInputs:
        return NetworkInputs(graphs.x, graphs.node_weight.unsqueeze(-1), self.operators(graphs))

    def restrict(self, inputs: NetworkInputs, nodes: Tensor) -> NetworkInputs:
        """On sparse features, a local network then computes only what these nodes depend on."""
        if not (self.local and isinstance(inputs.x, SparseFeatures)):
            return replace(inputs, nodes=nodes)
        sparse: Any = inputs.operators
        layers: list[Operators] = []
        for _ in self.convs[1:]:
            operators, nodes = receptive_field(sparse, nodes)
            layers.insert(0, operators)
        operators, rows = receptive_field(sparse, nodes, inputs.x.rows_of)
        return replace(inputs, x=SparseFeatures(inputs.x.table.take(rows)), operators=(), layers=[operators, *layers])

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout if self.training else 0)

    def propagate(self, depth: int, x: Tensor, inputs: NetworkInputs) -> Tensor:
        return self.convs[depth](x, inputs.layers[depth] if inputs.layers else inputs.operators)

    def encode(self, inputs: NetworkInputs) -> Tensor:
        """Node features after the last graph layer."""
        x = inputs.x
        for depth in range(len(self.convs)):
            x = self.propagate(depth, self.drop(x), inputs)
            if depth != self.output_depth:
                x = self.activate(x)
        return x

    def pool(self, x: Tensor, mass: Tensor) -> Tensor:
        return READOUTS[self.readout](x, mass).squeeze(-2)

    def calibrate(self, masses: Iterable[Tensor]) -> None:
        """Scale the head's input so that features of one pool to one, on average over graphs with these masses."""
        if not self.per_node:
            pooled = [self.pool(torch.ones_like(mass), mass).flatten() for mass in masses]
            self.embedding_scale = 1 / torch.cat(pooled).mean()

    def embed(self, inputs: NetworkInputs) -> Tensor:
        return self.pool(self.encode(inputs), inputs.mass)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        if self.readout == "additive":
            return self.embedding_scale * self.pool(self.head(self.encode(inputs)), inputs.mass)
        if not self.per_node:
            return self.head(self.embedding_scale * self.embed(inputs))
        x = self.encode(inputs)
        x = x if inputs.nodes is None else x.index_select(0, inputs.nodes)
        return self.head(self.drop(x)) if len(self.head) else x
