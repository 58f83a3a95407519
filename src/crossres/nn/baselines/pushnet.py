"""PushNet (Busch et al. 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crossres.filters import Resolvent
from crossres.nn.baselines.decoupled import Decoupled
from crossres.nn.checks import check_number
from crossres.nn.graphs import Graphs, degree
from crossres.nn.inputs import NetworkInputs
from crossres.nn.operators import Operator, Operators, bank, filter_bank
from crossres.nn.sparse import SparseFeatures


class PushNet(Decoupled):
    """Propagates along a sum of personalised PageRank matrices ``alpha (I - (1 - alpha) Ahat)^-1``.

    Each is cut below ``threshold`` and normalised by row. They are formed densely, also for a large graph.
    """

    max_nodes = 30_000

    def __init__(self, alphas: Sequence[float] = (0.05, 0.1, 0.2), threshold: float = 1e-5, **network: Any) -> None:
        for alpha in alphas:
            check_number("each alpha", alpha, 1e-6, 1)
        self.alphas, self.threshold = list(alphas), float(threshold)
        super().__init__(**network)

    def operators(self, graphs: Graphs) -> Operators:
        # With the degrees of Ahat as node weights, PageRank is a resolvent between two scalings.
        weight, shifts = degree(graphs.adjacency) + 1, [alpha / (1 - alpha) for alpha in self.alphas]
        resolvents = filter_bank(graphs.adjacency, weight, [Resolvent(shift) for shift in shifts], backend="factor")
        root = weight.sqrt().unsqueeze(-1)
        total = torch.zeros(graphs.adjacency.shape, dtype=torch.float32 if graphs.adjacency.is_sparse else root.dtype)
        for k, shift in enumerate(shifts):
            matrix = resolvents[..., k, :] if isinstance(resolvents, Tensor) else _matrix(resolvents[k], len(weight))
            pagerank = matrix.mul_(shift * root.to(total.dtype)).div_(root.mT.to(total.dtype))
            F.threshold(pagerank, self.threshold, 0, inplace=True)
            total += pagerank.div_(pagerank.sum(-1, keepdim=True))
        return bank(total)

    def restrict(self, inputs: NetworkInputs, nodes: Tensor) -> NetworkInputs:
        if not isinstance(inputs.x, SparseFeatures) or not (self.decoupled or self.num_layers == 1):
            return super().restrict(inputs, nodes)
        pagerank: Any = inputs.operators[0]
        rows = inputs.x.summed(pagerank.matrix[nodes].T).T.contiguous()  # shared features pass the MLP once
        return replace(inputs, x=SparseFeatures(inputs.x.table), operators=bank(rows))


def _matrix(operator: Operator, size: int) -> Tensor:
    """An operator's matrix in float32, built in blocks of columns."""
    matrix = torch.empty(size, size)
    for columns in torch.arange(size).split(256):
        matrix[:, columns[0] : columns[-1] + 1] = operator(F.one_hot(columns, size).T.double())
    return matrix
