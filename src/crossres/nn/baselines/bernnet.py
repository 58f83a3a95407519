"""BernNet (He et al. 2021)."""

from math import comb
from typing import Any

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor, nn

from crossres.nn.baselines.decoupled import Decoupled
from crossres.nn.checks import check_count
from crossres.nn.filter_conv import FilterConv
from crossres.nn.graphs import Graphs, normalised
from crossres.nn.operators import Operator, Operators, bank
from crossres.nn.sparse import dropout


class BernConv(FilterConv):
    """``sum_k relu(theta_k) C(K, k) 2^-K (I + S)^(K - k) (I - S)^k X W + b``.

    The polynomial is evaluated in powers of ``S``, which takes ``K`` products instead of ``K^2 / 2``.
    """

    to_powers: Tensor

    def __init__(self, in_channels: int, out_channels: int, order: int, dropout: float = 0.0) -> None:
        super().__init__(in_channels, out_channels)
        self.dropout = dropout
        self.theta = nn.Parameter(torch.ones(order + 1))
        plus, minus = Polynomial([0.5, 0.5]), Polynomial([0.5, -0.5])
        basis = np.stack([(comb(order, k) * plus ** (order - k) * minus**k).coef for k in range(order + 1)])
        self.register_buffer("to_powers", torch.tensor(basis, dtype=torch.float32), persistent=False)

    def forward(self, x: Tensor, operators: Operators) -> Tensor:
        coefficients = self.theta.relu() @ self.to_powers
        if isinstance(operators, Tensor):  # a dense batch holds every power of S
            return super().forward(x, (operators * coefficients.unsqueeze(-1)).sum(-2, keepdim=True))
        rate = self.dropout if self.training else 0
        return super().forward(x, [lambda h: _horner(coefficients, operators[0], dropout(h, rate))])


def _horner(coefficients: Tensor, operator: Operator, x: Tensor) -> Tensor:
    *rest, leading = coefficients
    out = leading * x
    for coefficient in reversed(rest):
        out = operator(out).addcmul(coefficient, x)
    return out


class BernNet(Decoupled):
    """A learned Bernstein polynomial in every layer, or with ``decoupled`` only in the last, after an MLP.

    On a large graph, the decoupled form with dropout also drops half of what it propagates, as He et al. do.
    """

    def __init__(self, order: int = 3, **network: Any) -> None:
        check_count("order", order)
        self.order = order
        super().__init__(**network)

    def propagating_layer(self, in_channels: int, out_channels: int) -> nn.Module:
        after_mlp = self.decoupled and self.num_layers > 1
        return BernConv(in_channels, out_channels, self.order, 0.5 if after_mlp and self.dropout else 0)

    def operators(self, graphs: Graphs) -> Operators:
        step = normalised(graphs.adjacency)
        if step.is_sparse:
            return bank(step)
        return bank(*(step.matrix_power(power) for power in range(self.order + 1)))
