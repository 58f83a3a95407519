"""ResolvNet (Koke et al. 2024, appendix L.2)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from crossres.filters import resolvent_basis
from crossres.nn.filter_conv import Operators
from crossres.nn.graphs import Graphs, eigenpairs, filter_bank, symmetric_laplacian
from crossres.nn.ltf import LTFNetwork
from crossres.nn.network import Inputs, check_number
from crossres.nn.sparse import SparseMatrix


def laplacian_norm(graphs: Graphs) -> Tensor:
    """``||L||`` of each graph, shaped to divide its adjacency."""
    symmetric = symmetric_laplacian(graphs.adjacency, graphs.node_weight)
    return eigenpairs(symmetric, 1)[0].unsqueeze(-1).clamp(min=1e-12)


class ResolvNet(LTFNetwork):
    """One layer of the filters ``(L / c + shift)^-k``, with ``c = scale * ||L||``.

    Args:
        norm: Stands in for ``||L||``, to keep ``c`` when the graph changes.
    """

    def __init__(
        self,
        scale: float = 0.01,
        shift: float = 0.15,
        powers: Sequence[int] = (0, 1),
        norm: float | None = None,
        **network: Any,
    ) -> None:
        check_number("scale", scale, low=1e-12)
        self.scale, self.norm = scale, norm
        super().__init__(resolvent_basis(shift, powers), **{"num_layers": 1, **network})

    def operators(self, graphs: Graphs) -> Operators:
        c = self.scale * (self.norm or laplacian_norm(graphs))
        backend = "factor" if self._by_rows(graphs) else "auto"  # thousands of solves repay any factorisation
        return filter_bank(graphs.adjacency * (1 / c), graphs.node_weight, self.filters, backend)

    def _by_rows(self, graphs: Graphs) -> bool:
        """With one layer, a node's output needs only its row of each filter. Rows make training free of solves."""
        return isinstance(graphs.x, SparseMatrix) and len(self.convs) == 1

    def prepare(self, graphs: Graphs) -> Inputs:
        inputs = super().prepare(graphs)
        if self._by_rows(graphs):
            columns = torch.eye(graphs.x.shape[0]).repeat(graphs.x.repeat, 1)
            pairs = zip(self.filters, inputs["operators"], strict=True)
            inputs["matrices"] = [None if f.at_infinity == 1 else operator(columns) for f, operator in pairs]
        return inputs

    def restrict(self, inputs: Inputs, nodes: Tensor) -> Inputs:
        if "matrices" not in inputs:
            return super().restrict(inputs, nodes)
        matrices, size = inputs["matrices"], inputs["x"].shape[0]
        second_copies = nodes.where(nodes < size, nodes % size + size)
        if all(m is None or torch.allclose(m[nodes], m[second_copies], atol=1e-6) for m in matrices):
            nodes = second_copies  # in a clique, all copies but the first have one row
        nodes, repeats = nodes.unique(return_inverse=True)
        rows = [(lambda h: h.index_select(0, nodes % size)) if m is None else m[nodes].matmul for m in matrices]
        return {"x": replace(inputs["x"], repeat=1), "operators": rows, "nodes": repeats}
