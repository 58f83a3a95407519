"""The Laplace-transform filter layer."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from crossres.filters import Filter, resolvent_basis
from crossres.graph import Laplacian
from crossres.nn.filter_conv import FilterConv


class LTFConv(FilterConv):
    """``sum_k f_k(L) X W_k + b``."""

    def __init__(
        self, in_channels: int, out_channels: int, filters: Sequence[Filter] | None = None, bias: bool = True
    ) -> None:
        self.filters = resolvent_basis() if filters is None else list(filters)
        super().__init__(in_channels, out_channels, len(self.filters), bias)

    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: Tensor | Laplacian,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
    ) -> Tensor:
        operator = edge_index
        if isinstance(operator, Tensor):
            operator = Laplacian(operator, edge_weight, node_weight, len(x))
        return super().forward(x, [partial(f.apply, operator) for f in self.filters])
