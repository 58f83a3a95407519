"""The layer that most models share."""

import torch
from torch import Tensor, nn

from crossres.nn.operators import Operators, product, spread


class FilterConv(nn.Module):
    """``sum_k P_k X W_k + b`` for fixed operators ``P_k``: equation (1) of Koke et al. 2024.

    Args:
        in_channels: Features of each input node.
        out_channels: Features of each output node.
        num_operators: The number ``K`` of operators.
        bias: Whether to add ``b``.

    Shapes:
        ``x`` is ``(..., n, in_channels)``. ``operators`` is a dense tensor ``(..., n, K, n)``, or ``K``
        functions that each multiply node features. ``weight[k]`` is ``W_k``.
    """

    def __init__(self, in_channels: int, out_channels: int, num_operators: int = 1, bias: bool = True) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.weight = nn.Parameter(torch.empty(num_operators, in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight.view(-1, self.out_channels))
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, operators: Operators) -> Tensor:
        if isinstance(operators, Tensor) or (isinstance(x, Tensor) and self.in_channels <= self.out_channels):
            out = spread(operators, x) @ self.weight.flatten(0, 1)
        else:  # operators on large graphs cost most, so they get the narrower side; x may be sparse
            first, *rest = (apply(product(x, weight)) for apply, weight in zip(operators, self.weight, strict=True))
            out = sum(rest, first)
        return out if self.bias is None else out.add_(self.bias)


class NodeLinear(FilterConv):
    """``X W + b``: a layer that ignores the graph."""

    def forward(self, x: Tensor, operators: Operators = ()) -> Tensor:
        out = product(x, self.weight[0])
        return out if self.bias is None else out.add_(self.bias)
