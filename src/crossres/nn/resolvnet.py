"""ResolvNet (Koke et al. 2024, appendix L.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from crossres.filters import resolvent_basis
from crossres.nn.checks import check_number
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs
from crossres.nn.ltf import LTFNetwork
from crossres.nn.operators import DenseMatrix, Operator, Operators, filter_bank
from crossres.nn.scale import laplacian_norm
from crossres.nn.sparse import SparseFeatures, SparseMatrix

MAX_ENTRIES = 2**27  # of a filter's matrix that is worth keeping


@dataclass(frozen=True)
class RowInputs(NetworkInputs):
    """``matrices`` takes the rows of the feature table to each filter's output. ``None`` is the identity filter."""

    matrices: list[Tensor | None] = field(default_factory=list)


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
        super().__init__(resolvent_basis(shift, powers), None, **{"num_layers": 1, **network})
        self.transfers &= norm is not None

    def operators(self, graphs: Graphs) -> Operators:
        c = self.scale * (self.norm or laplacian_norm(graphs))
        backend = "factor" if self._by_rows(graphs) else "auto"  # thousands of solves repay any factorisation
        return filter_bank(graphs.adjacency * (1 / c), graphs.node_weight, self.filters, backend)

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        return {} if self.norm else {"norm": laplacian_norm(graphs).item()}

    def _by_rows(self, graphs: Graphs) -> bool:
        """With one layer, a node's output needs only its row of each filter. Rows make training free of solves."""
        if not (self.per_node and isinstance(graphs.x, SparseFeatures) and len(self.convs) == 1):
            return False
        return graphs.x.table.shape[0] * len(graphs.node_weight) <= MAX_ENTRIES

    def prepare(self, graphs: Graphs) -> NetworkInputs:
        inputs = super().prepare(graphs)
        if not self._by_rows(graphs):
            return inputs
        columns = torch.eye(graphs.x.table.shape[0])[graphs.x.rows_of(torch.arange(len(inputs.mass)))]
        pairs = zip(self.filters, inputs.operators, strict=True)
        matrices = [None if f.at_infinity == 1 else operator(columns) for f, operator in pairs]
        return RowInputs(inputs.x, inputs.mass, inputs.operators, matrices)

    def restrict(self, inputs: NetworkInputs, nodes: Tensor) -> NetworkInputs:
        if not isinstance(inputs, RowInputs):
            return super().restrict(inputs, nodes)
        places, table = torch.arange(len(nodes), device=nodes.device), inputs.x.table
        shape = len(nodes), table.shape[0]
        own = SparseMatrix.from_entries(places, inputs.x.rows_of(nodes), torch.ones_like(nodes), shape)
        rows: list[Operator] = [own if matrix is None else DenseMatrix(matrix[nodes]) for matrix in inputs.matrices]
        return NetworkInputs(SparseFeatures(table), inputs.mass, rows)
