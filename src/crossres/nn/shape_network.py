"""What the networks for meshes share: their inputs, and the scales of those."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from crossres.nn.checks import check_count, check_number
from crossres.nn.graphs import Graphs
from crossres.nn.inputs import NetworkInputs, per
from crossres.nn.network import Network
from crossres.nn.operators import separately, smoothers, spread
from crossres.nn.scale import diffusion_time, edge_length
from crossres.nn.shape_features import centred, invariants, shape_vectors

TOLERANCE = 1e-3  # of each solve, at its worst node; float32 then serves even on meshes with slivers


@dataclass(frozen=True)
class SurfaceInputs(NetworkInputs):
    """
    Attributes:
        pos: Centred and smoothed, in units of ``length_scale``.
        smoothed: ``pos`` after each of the operators, side by side.
        vectors: The ``shape_vectors``, flattened.
    """

    pos: Tensor = per("node")
    smoothed: Tensor = per("node")
    vectors: Tensor = per("node")


class ShapeNetwork(Network):
    """Sees positions only through the filters ``(I + t L)^-1``, and only in ways that no rotation or shift changes.

    Args:
        times: At least three rising ``t``, in units of ``time_scale``.
        time_scale, length_scale: Left open they are 1, unless the protocol chooses them from the training graphs.
    """

    needs_positions = True

    def __init__(
        self,
        in_channels: int,
        times: Sequence[float] = (0.07, 0.3, 1.2, 5, 40),
        time_scale: float | None = None,
        length_scale: float | None = None,
        **network: Any,
    ) -> None:
        check_count("the number of times", len(times), least=3)
        for value in (*times, *(scale for scale in (time_scale, length_scale) if scale is not None)):
            check_number("each time, time_scale and length_scale", value, low=1e-30)
        if any(early >= late for early, late in pairwise(times)):
            raise ValueError(f"times must rise, but are {list(times)}")
        self.times, self.time_scale, self.length_scale = list(times), time_scale, length_scale
        self.in_channels, self.num_vectors = in_channels, len(times) + 3
        inputs = in_channels + self.num_vectors * (self.num_vectors + 3) // 2
        super().__init__(inputs, **network)

    def scale_for(self, graphs: Graphs) -> dict[str, Any]:
        return {
            "time_scale": self.time_scale or diffusion_time(graphs),
            "length_scale": self.length_scale or edge_length(graphs),
        }

    def prepare(self, graphs: Graphs) -> NetworkInputs:
        inputs = self.read(graphs)
        return NetworkInputs(inputs.x, inputs.mass, self.operators(graphs))

    def read(self, graphs: Graphs) -> SurfaceInputs:
        """The inputs, with the filters of all times but the first and the last as their operators."""
        assert graphs.pos is not None
        mass, times = graphs.node_weight.unsqueeze(-1), [time * (self.time_scale or 1) for time in self.times]
        bank = smoothers(graphs.adjacency, graphs.node_weight, times, TOLERANCE)
        first, operators = separately(bank)[0], bank[..., 1:-1, :] if isinstance(bank, Tensor) else bank[1:-1]
        pos = centred(graphs.pos, mass) / (self.length_scale or 1)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # each factorisation would use one core
            scales = list(pool.map(lambda smooth: smooth(smooth(pos)), separately(bank)))
        vectors = shape_vectors(scales, self.times, mass)
        features = graphs.x if isinstance(graphs.x, Tensor) else graphs.x @ torch.eye(self.in_channels)
        x = torch.cat([first(first(features.to(pos))), invariants(vectors)], -1)
        return SurfaceInputs(x, mass, operators, scales[0], spread(operators, scales[0]), vectors.flatten(-2))
