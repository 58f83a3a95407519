"""What the pipeline asks of a model."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from crossres.nn.graphs import Graphs
from crossres.nn.inputs import Inputs
from crossres.nn.pyg_graphs import grouped, separate

DENSE_ONLY = 3000  # the most nodes for a model that visits all their pairs


class Model[Prepared: Inputs](nn.Module):
    """``model(model.prepare(graphs))`` predicts. ``prepare`` learns nothing, so it runs once per graph.

    ``model(data)`` does both for a PyG ``Data`` or ``Batch``, and gives a row for each graph or node.

    Attributes:
        family: ``"ltf"``, ``"baseline"``, ``"control"`` or ``"own"``; reports judge each family by its own claims.
        sparse: Whether it takes one large sparse graph, and not only dense batches.
        max_nodes: The largest graph that it takes.
        kept_nodes: How many nodes of a level's large graphs stay prepared; the others are prepared at each visit.
        node_cost: The work on one node, relative to a small network's. More gives smaller, less padded chunks.
        needs_positions: Whether it reads ``Graphs.pos``.
        per_node: Whether it gives an output for each node, and not for each graph.
        constant_free: Whether no constant may be added to its output, which would spoil a sum over nodes.
        stackable: Whether the copies of several seeds can run under ``vmap``.
        transfers: Whether, by its construction, tightly bound nodes act on it as one.
    """

    family = "baseline"
    sparse = True
    max_nodes: float = math.inf
    kept_nodes: float = math.inf
    node_cost = 1
    needs_positions = False
    per_node = False
    constant_free = False
    stackable = False
    transfers = False

    def __call__(self, inputs: Prepared | Data) -> Tensor:
        return self._on_pyg(inputs) if isinstance(inputs, Data) else super().__call__(inputs)

    @torch.compiler.disable  # operators are prepared in SciPy, where there is nothing to trace
    def _on_pyg(self, data: Data) -> Tensor:
        graphs, nodes = separate(data)
        if (largest := max(map(len, nodes))) > self.max_nodes:
            raise ValueError(f"this model takes graphs of up to {self.max_nodes} nodes, but one has {largest}")
        if self.needs_positions and graphs[0].pos is None:
            raise ValueError("this model needs `pos`, with two or three coordinates for each node")
        weight = next(value for value in (*self.parameters(), *self.buffers()) if value.is_floating_point())
        outputs, rows = [], []
        for numbers, group in grouped(graphs, self.sparse):
            out = self(self.prepare(group).to(weight.device, weight.dtype))
            outputs.append(out.reshape(-1, out.shape[-1]))
            rows += [nodes[number] for number in numbers] if self.per_node else [torch.as_tensor(numbers)]
        return torch.cat(outputs)[torch.cat(rows).argsort()]

    def members(self) -> list["Model"]:
        """The models that each learn from a loss of their own. Only an ensemble has several."""
        return [self]

    def prepare(self, graphs: Graphs) -> Prepared:
        raise NotImplementedError

    def embed(self, inputs: Prepared) -> Tensor:
        """One vector for each graph: the prediction, unless the model shows more."""
        return self(inputs)

    def restrict(self, inputs: Prepared, nodes: Tensor) -> Prepared:
        """Inputs for which a node-level model gives the outputs of these nodes of a large graph only."""
        raise NotImplementedError

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        """The settings, of those left open, that suit the filters to one large graph."""
        return {}
