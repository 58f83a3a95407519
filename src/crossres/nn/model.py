"""What the pipeline asks of a model."""

import math
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

from crossres.nn.graphs import Graphs
from crossres.nn.inputs import Inputs

DENSE_ONLY = 3000  # the most nodes for a model that visits all their pairs
Prepared = TypeVar("Prepared", bound=Inputs)


class Model(nn.Module, Generic[Prepared]):
    """``model(model.prepare(graphs))`` predicts. ``prepare`` learns nothing, so it runs once per graph.

    Attributes:
        family: ``"ltf"``, ``"baseline"``, ``"control"`` or ``"own"``; reports judge each family by its own claims.
        sparse: Whether it takes one large sparse graph, and not only dense batches.
        max_nodes: The largest graph that it takes.
        needs_positions: Whether it reads ``Graphs.pos``.
        per_node: Whether it gives an output for each node, and not for each graph.
        stackable: Whether the copies of several seeds can run under ``vmap``.
        transfers: Whether, by its construction, tightly bound nodes act on it as one.
    """

    family = "baseline"
    sparse = True
    max_nodes: float = math.inf
    needs_positions = False
    per_node = False
    stackable = False
    transfers = False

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
