"""The Laplace-transform filter layer."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from crossres.filters import Filter, resolvent_basis
from crossres.graph import CharacteristicOperator, Laplacian
from crossres.nn.filter_conv import FilterConv


class LTFConv(FilterConv):
    """``sum_k f_k(L) X W_k + b`` for Laplace-transform filters ``f_k``: the layer of Koke et al. 2024.

    The filters are applied exactly, however heavy the edges. If they all vanish at infinity, the layer
    treats a tightly bound cluster as the single node that it becomes in a coarser graph.

    Args:
        in_channels: Features of each input node.
        out_channels: Features of each output node.
        filters: By default ``(L + 1)^-1`` and ``(L + 1)^-2``. Any ``nn.Parameter`` among a filter's
            attributes, such as a time, is trained with the layer.
        bias: Whether to add ``b``.
        degree: ``"in"`` or ``"out"``: the Laplacian built from a directed ``edge_index``.

    Shapes:
        ``x`` is ``(n, in_channels)``, ``edge_index`` is ``(2, E)``, ``edge_weight`` is ``(E,)`` and
        ``node_weight`` is ``(n,)``. A prepared operator may stand for the last three, and then its
        factorisations are reused. The output is ``(n, out_channels)``.

    >>> import torch
    >>> edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> conv, x = LTFConv(4, 8), torch.randn(3, 4)
    >>> torch.equal(conv(x, edge_index), conv(x, Laplacian(edge_index)))
    True
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        filters: Sequence[Filter] | None = None,
        bias: bool = True,
        degree: str = "in",
    ) -> None:
        chosen = resolvent_basis() if filters is None else list(filters)
        if not chosen or not all(isinstance(f, Filter) for f in chosen):
            raise ValueError(f"filters must be a non-empty list of crossres.filters.Filter, got {filters!r}")
        super().__init__(in_channels, out_channels, len(chosen), bias)
        self.filters, self.degree = chosen, degree
        for k, f in enumerate(chosen):
            for name, value in vars(f).items():
                if isinstance(value, nn.Parameter):
                    self.register_parameter(f"filter{k}_{name}", value)

    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: Tensor | CharacteristicOperator,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
    ) -> Tensor:
        if x.dim() != 2 or x.shape[1] != self.in_channels:
            raise ValueError(f"x must have shape (n, {self.in_channels}), got {tuple(x.shape)}")
        if not isinstance(edge_index, CharacteristicOperator):
            edge_index = Laplacian(edge_index, edge_weight, node_weight, len(x), self.degree)
        elif edge_weight is not None or node_weight is not None:
            raise ValueError("a prepared operator has its own weights; omit edge_weight and node_weight")
        return super().forward(x, [partial(f.apply, edge_index) for f in self.filters])

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, filters={self.filters}"
