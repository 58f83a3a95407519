"""Networks of Laplace-transform filters (Koke et al. 2024)."""

from collections.abc import Sequence
from typing import Any

from crossres.filters import Filter, heat_basis, resolvent_basis
from crossres.nn.filter_conv import Operators
from crossres.nn.graphs import Graphs, filter_bank
from crossres.nn.network import Network


class LTFNetwork(Network):
    """``X' = relu(sum_k psi_k(L) X W_k + b)`` for any filters ``psi_k``. Other arguments are ``Network``'s."""

    def __init__(self, filters: Sequence[Filter], **network: Any) -> None:
        if not filters:
            raise ValueError("a network needs at least one filter")
        self.filters, self.num_operators = list(filters), len(filters)
        super().__init__(**{"readout": "mass", **network})

    def operators(self, graphs: Graphs) -> Operators:
        return filter_bank(graphs.adjacency, graphs.node_weight, self.filters)


class LTFRes(LTFNetwork):
    """Filters ``(L + shift)^-k``. The power 0 breaks transfer between resolutions (Corollary 3.6)."""

    def __init__(self, shift: float = 1.0, powers: Sequence[int] = (1, 2), **network: Any) -> None:
        super().__init__(resolvent_basis(shift, powers), **network)


class LTFExp(LTFNetwork):
    """Filters ``exp(-t L)``."""

    def __init__(self, times: Sequence[float] = (1.0, 2.0), **network: Any) -> None:
        super().__init__(heat_basis(times), **network)
