"""Models that are solved for, not trained."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crossres.nn.graphs import Graphs
from crossres.nn.inputs import Inputs, per
from crossres.nn.model import DENSE_ONLY, Model


@dataclass(frozen=True)
class Descriptors(Inputs):
    """One float64 vector for each graph."""

    values: Tensor = per("graph")


class ClosedForm(Model[Descriptors]):
    """A regression on descriptors. What ``fit`` finds is kept in buffers, whose shapes may depend on the data."""

    family, sparse, max_nodes = "control", False, DENSE_ONLY

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_adopt_shapes)

    def fit(self, values: Tensor, targets: Tensor, val_values: Tensor, val_targets: Tensor) -> None:
        """Targets are ``(B, outputs)``."""
        raise NotImplementedError


def _adopt_shapes(model: ClosedForm, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in list(model.named_buffers(recurse=False)):
        model.register_buffer(name, torch.empty_like(state.get(prefix + name, buffer)))


class AtomCounts(ClosedForm):
    """Least squares on ``sum_i mu_i X_i``, which for a molecule is each element's charge times its count."""

    coefficients: Tensor
    transfers = True

    def __init__(self, in_channels: int, out_channels: int, constant: bool = True) -> None:
        super().__init__()
        self.constant_free = not constant
        self.register_buffer("coefficients", torch.zeros(in_channels + 1, out_channels, dtype=torch.float64))

    def prepare(self, graphs: Graphs) -> Descriptors:
        return Descriptors((graphs.node_weight.unsqueeze(-1) * graphs.x).sum(-2))

    def fit(self, values: Tensor, targets: Tensor, val_values: Tensor, val_targets: Tensor) -> None:
        columns = F.pad(values, (0, 1), value=0 if self.constant_free else 1)
        self.coefficients = torch.linalg.pinv(columns, rtol=1e-10) @ targets

    def forward(self, inputs: Descriptors) -> Tensor:
        return F.pad(inputs.values, (0, 1), value=1) @ self.coefficients
