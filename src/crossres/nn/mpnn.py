"""Message passing along a Laplace-transform filter (Koke et al. 2026)."""

from typing import Any

from torch import Tensor, nn

from crossres.filters import Heat, Resolvent
from crossres.nn.checks import check_choice
from crossres.nn.filter_conv import FilterConv
from crossres.nn.ltf import LTFNetwork
from crossres.nn.model import DENSE_ONLY


class FilterMessages(nn.Module):
    """``h_v' = sum_u psi(L)_vu phi(h_v, h_u)``. The paper leaves ``phi`` open; here it is an MLP of one layer."""

    def __init__(self, in_channels: int, out_channels: int, message_channels: int = 16) -> None:
        super().__init__()
        self.target = nn.Linear(in_channels, message_channels)
        self.source = nn.Linear(in_channels, message_channels, bias=False)
        self.out = nn.Linear(message_channels, out_channels)

    def forward(self, x: Tensor, operators: Tensor) -> Tensor:
        hidden = (self.target(x).unsqueeze(-2) + self.source(x).unsqueeze(-3)).relu()
        return self.out((operators @ hidden).squeeze(-2))  # the rows of psi(L) sum to one


class MPNN(LTFNetwork):
    """One filter layer, then message passing along ``(L + 1)^-1`` or ``exp(-L)``."""

    sparse, max_nodes = False, DENSE_ONLY

    def __init__(self, basis: str = "resolvent", **network: Any) -> None:
        check_choice("basis", basis, ["resolvent", "heat"])
        super().__init__([Resolvent() if basis == "resolvent" else Heat()], **network)

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return (FilterMessages if depth else FilterConv)(in_channels, out_channels)
