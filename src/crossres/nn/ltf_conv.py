"""The Laplace-transform filter layer."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from crossres.filters import Filter, resolvent_basis
from crossres.graph import CharacteristicOperator, Laplacian
from crossres.nn.filter_conv import FilterConv


class LTFConv(FilterConv):
    """``sum_k f_k(L) X W_k + b`` for Laplace-transform filters ``f_k``: the layer of Koke et al. 2024.

    The filters are applied exactly, however heavy the edges. If they all vanish at infinity, the layer
    treats a tightly bound cluster as the single node that it becomes in a coarser graph.

    Args:
        in_channels: Features of each input node, or -1 to take their number from the first input.
        out_channels: Features of each output node.
        filters: By default ``(L + 1)^-1`` and ``(L + 1)^-2``. Any ``nn.Parameter`` among a filter's
            attributes, such as a time, is trained with the layer.
        bias: Whether to add ``b``.
        degree: ``"in"`` or ``"out"``: the Laplacian built from a directed ``edge_index``.

    Shapes:
        ``x`` is ``(n, in_channels)``, ``edge_index`` is ``(2, E)``, ``edge_weight`` is ``(E,)`` and
        ``node_weight`` is ``(n,)``. A prepared operator may stand for the last three, and then its
        factorisations are reused. As in PyG, a sparse ``adj_t`` may stand for the edges and their weights.
        The output is ``(n, out_channels)``.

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
        self._initial_scales: dict[str, Tensor] = {}
        super().__init__(max(in_channels, 0), out_channels, len(chosen), bias)
        self.in_channels = in_channels
        self.filters, self.degree = chosen, degree
        for k, f in enumerate(chosen):
            for name, value in vars(f).items():
                if isinstance(value, nn.Parameter):
                    self.register_parameter(f"filter{k}_{name}", value)
                    self._initial_scales[f"filter{k}_{name}"] = value.detach().clone()
        self._description = _describe(chosen)
        self.register_buffer("filter_record", _encode(self._description))
        self.register_load_state_dict_pre_hook(_check_filters)
        self.register_load_state_dict_pre_hook(_adopt_width)

    def reset_parameters(self) -> None:
        """Draws new weights, and returns learned times and shifts to their first values."""
        super().reset_parameters()
        with torch.no_grad():
            for name, value in self._initial_scales.items():
                self.get_parameter(name).copy_(value)

    def _widen(self, in_channels: int) -> None:
        """Gives a lazy layer its weights, within the parameter that an optimiser may hold already."""
        with torch.inference_mode(False):
            self.in_channels = in_channels
            self.weight.data = self.weight.new_empty(len(self.filters), in_channels, self.out_channels)
            super().reset_parameters()

    @torch.compiler.disable  # the solvers run in SciPy, where there is nothing to trace
    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: Tensor | CharacteristicOperator,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
    ) -> Tensor:
        if self.in_channels == -1 and x.dim() == 2:
            self._widen(x.shape[1])
        if x.dim() != 2 or x.shape[1] != self.in_channels:
            raise ValueError(f"x must have shape (n, {self.in_channels}), got {tuple(x.shape)}")
        if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
            if edge_weight is not None or edge_index.shape != (len(x), len(x)):
                raise ValueError(f"a sparse adjacency must have shape ({len(x)}, {len(x)}), and no edge_weight")
            entries = edge_index.to_sparse_coo().coalesce()
            edge_index, edge_weight = entries.indices().flip(0), entries.values()
        if not isinstance(edge_index, CharacteristicOperator):
            edge_index = Laplacian(edge_index, edge_weight, node_weight, len(x), self.degree)
        elif edge_weight is not None or node_weight is not None:
            raise ValueError("a prepared operator has its own weights; omit edge_weight and node_weight")
        return super().forward(x, [partial(f.apply, edge_index) for f in self.filters])

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, filters={self.filters}"


def _describe(value: object) -> str:
    """Filters and their fixed settings, in the same words on any device and in any precision."""
    if isinstance(value, Filter):
        settings = (f"{name}={_describe(item)}" for name, item in sorted(vars(value).items()) if name[0] != "_")
        return f"{type(value).__name__}({', '.join(settings)})"
    if isinstance(value, nn.Parameter) or getattr(value, "requires_grad", False):
        return "learned"
    if hasattr(value, "tolist"):
        return _describe(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, Real):
        return f"{torch.tensor(float(value), dtype=torch.float32, device='cpu').item():.7g}"
    return value if isinstance(value, str) else type(value).__name__


def _encode(text: str) -> Tensor:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def _check_filters(conv: LTFConv, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
    """Refuses weights that were trained with other filters. A state without the record is taken on trust."""
    key, errors = f"{prefix}filter_record", rest[-1]
    if key in state:
        saved = bytes(state[key].round().byte().tolist()).decode(errors="replace")
        if saved != conv._description:
            errors.append(f"{prefix}weight was trained with the filters {saved}, not {conv._description}")
    state[key] = _encode(conv._description).to(state.get(f"{prefix}weight", conv.weight).device)


def _adopt_width(conv: LTFConv, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    weight = state.get(f"{prefix}weight")
    if conv.in_channels == -1 and weight is not None and weight.dim() == 3 and weight.numel():
        conv._widen(weight.shape[1])
