"""Models that are solved for, not trained."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from crossres.nn.graphs import Graphs
from crossres.nn.network import Inputs, Model


class ClosedForm(Model):
    """A regression on per-graph inputs ``(B, F)``, in float64. What ``fit`` finds is kept in buffers."""

    def fit(self, inputs: Inputs, targets: Tensor, val_inputs: Inputs, val_targets: Tensor) -> None:
        """Targets are ``(B, outputs)``."""
        raise NotImplementedError

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *args: Any) -> None:
        for name in list(self._buffers):  # their shapes may depend on the training set
            if prefix + name in state:
                self.register_buffer(name, torch.empty_like(state[prefix + name]))
        super()._load_from_state_dict(state, prefix, *args)


class AtomCounts(ClosedForm):
    """Least squares on ``sum_i mu_i X_i``, which for a molecule is each element's charge times its count."""

    coefficients: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.zeros(in_channels + 1, out_channels, dtype=torch.float64))

    def prepare(self, graphs: Graphs) -> Inputs:
        totals = (graphs.node_weight.unsqueeze(-1) * graphs.x).sum(-2)
        return {"counts": torch.cat([totals, torch.ones_like(totals[:, :1])], dim=-1)}

    def fit(self, inputs: Inputs, targets: Tensor, val_inputs: Inputs, val_targets: Tensor) -> None:
        self.coefficients = torch.linalg.pinv(inputs["counts"], rtol=1e-10) @ targets

    def forward(self, inputs: Inputs) -> Tensor:
        return inputs["counts"] @ self.coefficients
