"""From a level's items to what a model takes, and the targets that its outputs answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.ladder import Level
from crossres.nn.inputs import Inputs
from crossres.nn.model import Model
from crossres.training.prepared import Chunk, prepare


@dataclass(frozen=True)
class Batch:
    """Inputs for ``S`` seeds, each with ``T`` targets.

    Attributes:
        seeds: The rows of the items that were asked for.
        numbers: ``(S, T)``: each target's number in its level.
        rows: ``(S, T)``: the output that answers each target, unless they match one to one.
        mask: ``(S, T)``: false where a seed has fewer targets than another, if any does.
    """

    inputs: Inputs
    seeds: slice
    numbers: Tensor
    rows: Tensor | None = None
    mask: Tensor | None = None

    def at_targets(self, out: Tensor) -> Tensor:
        """From ``(S, outputs, C)`` to ``(S, T, C)``."""
        return out if self.rows is None else out.gather(1, self.rows.unsqueeze(-1).expand(-1, -1, out.shape[-1]))


class PreparedLevel:
    """Some of a level's items, ready for any model of one design."""

    def __init__(self, model: Model, level: Level, items: np.ndarray, device: torch.device) -> None:
        self.model, self.level, self.device = model, level, device
        self.graphs = prepare(model, level.graphs, level.graphs_of(items), device)

    def redrawn(self, items: np.ndarray, epoch: int) -> "PreparedLevel":
        """What this epoch trains on."""
        if self.level.redraw is None:
            return self
        return PreparedLevel(self.model, replace(self.level, graphs=self.level.redraw(epoch)), items, self.device)

    def batches(self, items: np.ndarray, training: bool = False) -> Iterator[Batch]:
        """``items`` has a row for each seed; on a single graph, just one."""
        if self.level.single:
            yield self._of_nodes(items[0])
            return
        for chunk in self.graphs.chunks(items, training):
            if self.level.node is None:
                yield Batch(chunk.inputs, chunk.seeds, self._tensor(chunk.index))
            else:
                yield self._of_labelled_graphs(chunk, self.level.node)

    def _of_nodes(self, items: np.ndarray) -> Batch:
        (chunk,), numbers = self.graphs.chunks(np.zeros((1, 1), np.int64)), self.level.select(items)
        nodes = np.asarray(self.level.node)[numbers]
        batch = Batch(chunk.inputs, chunk.seeds, self._tensor(numbers[None]), self._tensor(nodes[None]))
        if chunk.dense:
            return batch
        wanted, rows = np.unique(nodes, return_inverse=True)
        if len(wanted) == len(nodes):
            return replace(batch, inputs=self.model.restrict(chunk.inputs, self._tensor(nodes)), rows=None)
        inputs = self.model.restrict(chunk.inputs, self._tensor(wanted))
        return replace(batch, inputs=inputs, rows=self._tensor(rows[None]))

    def _of_labelled_graphs(self, chunk: Chunk, node: np.ndarray) -> Batch:
        counts = self.level.counts(chunk.index)
        mask = np.arange(counts.sum(1).max()) < counts.sum(1, keepdims=True)
        numbers, rows = np.zeros((2, *mask.shape), np.int64)
        numbers[mask] = self.level.select(chunk.index.ravel())
        rows[mask] = node[numbers[mask]] + np.tile(chunk.starts, len(counts)).repeat(counts.ravel())
        return Batch(chunk.inputs, chunk.seeds, *map(self._tensor, (numbers, rows, mask)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array).to(self.device, non_blocking=True)
