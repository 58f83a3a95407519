"""PushNet (Busch et al. 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crossres.filters import Resolvent
from crossres.nn.baselines.decoupled import Decoupled
from crossres.nn.filter_conv import Operator
from crossres.nn.graphs import Graphs, bank, degree, filter_bank
from crossres.nn.network import Inputs, check_number


class PushNet(Decoupled):
    """Propagates along a sum of personalised PageRank matrices ``alpha (I - (1 - alpha) Ahat)^-1``.

    Each is cut below ``threshold`` and normalised by row. They are formed densely, also for a large graph.
    """

    def __init__(self, alphas: Sequence[float] = (0.05, 0.1, 0.2), threshold: float = 1e-5, **network: Any) -> None:
        for alpha in alphas:
            check_number("each alpha", alpha, 1e-6, 1)
        self.alphas, self.threshold = list(alphas), float(threshold)
        super().__init__(**network)

    def prepare(self, graphs: Graphs) -> Inputs:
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
        inputs = {"x": graphs.x, "weight": graphs.node_weight.unsqueeze(-1), "operators": bank(total)}
        return inputs | {"matrix": total} if graphs.adjacency.is_sparse else inputs

    def restrict(self, inputs: Inputs, nodes: Tensor) -> Inputs:
        if not self.decoupled and self.num_layers > 1:
            return super().restrict(inputs, nodes)
        x = inputs["x"]  # repeated features pass the MLP once
        rows = inputs["matrix"][nodes].unflatten(1, (x.repeat, -1)).sum(1)
        return {"x": replace(x, repeat=1), "operators": bank(rows)}


def _matrix(operator: Operator, size: int) -> Tensor:
    """An operator's matrix in float32, built in blocks of columns."""
    matrix = torch.empty(size, size)
    for columns in torch.arange(size).split(256):
        matrix[:, columns[0] : columns[-1] + 1] = operator(F.one_hot(columns, size).T.double())
    return matrix
