"""What a model has prepared from some graphs, and is then called on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import torch
from torch import Tensor

from crossres.nn.operators import Operators

Per = Literal["graph", "node", "pair"]


def per(kind: Per) -> Any:
    """Marks a field whose dense batch is ``(B, F)``, ``(B, n, F)`` or ``(B, n, K, n)``. Padding is zero throughout."""
    return field(metadata={"per": kind})


@dataclass(frozen=True)
class Inputs:
    @classmethod
    def kinds(cls) -> dict[str, Per]:
        """The fields that a dense batch fills."""
        return {entry.name: entry.metadata["per"] for entry in fields(cls) if "per" in entry.metadata}

    def tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.kinds()}

    def to(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Self:
        return replace(self, **{each.name: _moved(getattr(self, each.name), device, dtype) for each in fields(self)})


def _moved(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    if isinstance(value, Tensor) and value.is_floating_point():
        return value.to(device, dtype)
    if isinstance(value, list):
        return [_moved(item, device, dtype) for item in value]
    return value.to(device) if hasattr(value, "to") else value


@dataclass(frozen=True)
class NetworkInputs(Inputs):
    """
    Attributes:
        x: Node features; on a large graph they may be ``SparseFeatures``.
        mass: Node weights, as one column.
        layers: Operators for each layer, in place of ``operators``, once they are cut down to some nodes.
        nodes: The only nodes whose outputs are wanted.
    """

    x: Any = per("node")
    mass: Tensor = per("node")
    operators: Operators = per("pair")
    layers: Sequence[Operators] = field(default=(), kw_only=True)
    nodes: Tensor | None = field(default=None, kw_only=True)
