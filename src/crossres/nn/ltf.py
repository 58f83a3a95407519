"""Networks of Laplace-transform filters (Koke et al. 2024)."""

from collections.abc import Sequence
from typing import Any

from crossres.filters import Filter, heat_basis, resolvent_basis
from crossres.nn.checks import check_number
from crossres.nn.graphs import Graphs
from crossres.nn.network import Network
from crossres.nn.operators import Operators, filter_bank
from crossres.nn.scale import diffusion_time

BY_MASS = ("mass", "signed_mass", "additive", "softmax", "none")  # the read-outs that do not count nodes


class LTFNetwork(Network):
    """``X' = relu(sum_k psi_k(t L) X W_k + b)`` for any filters ``psi_k``. Other arguments are ``Network``'s.

    Args:
        time_scale: ``t``. Left open it is 1, unless the protocol chooses it from the training graphs.
    """

    family = "ltf"

    def __init__(self, filters: Sequence[Filter], time_scale: float | None = None, **network: Any) -> None:
        if not filters:
            raise ValueError("a network needs at least one filter")
        if time_scale is not None:
            check_number("time_scale", time_scale, low=1e-30)
        self.filters, self.num_operators, self.time_scale = list(filters), len(filters), time_scale
        super().__init__(**{"readout": "mass", **network})
        self.transfers = self.readout in BY_MASS and not any(f.at_infinity for f in filters)

    def operators(self, graphs: Graphs) -> Operators:
        return filter_bank(graphs.adjacency * (self.time_scale or 1), graphs.node_weight, self.filters)

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        return {} if self.time_scale else {"time_scale": diffusion_time(graphs)}


class LTFRes(LTFNetwork):
    """Filters ``(L + shift)^-k``. The power 0 breaks transfer between resolutions (Corollary 3.6)."""

    def __init__(self, shift: float = 1.0, powers: Sequence[int] = (1, 2), **network: Any) -> None:
        super().__init__(resolvent_basis(shift, powers), **network)


class LTFExp(LTFNetwork):
    """Filters ``exp(-t L)``."""

    def __init__(self, times: Sequence[float] = (1.0, 2.0), **network: Any) -> None:
        super().__init__(heat_basis(times), **network)
