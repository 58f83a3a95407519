"""Graphs prepared once, from which a batch is taken by index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from crossres.datasets.task import MAX_NODES, GraphSet, equal_sized
from crossres.nn.network import Inputs, Model


@dataclass(frozen=True)
class Chunk:
    """Inputs ``(S, b, ...)`` for the graphs ``index``, whose rows belong to these ``seeds`` of the stack."""

    inputs: Inputs
    index: np.ndarray
    seeds: slice


class Batches(Protocol):
    def chunks(self, index: np.ndarray) -> Iterator[Chunk]:
        """The graphs ``index``, which has one row for each seed, in pieces."""

    def shrink(self) -> bool:
        """Halve the largest piece from now on, if that is possible."""


@dataclass(frozen=True)
class Budget:
    """In padded nodes: what one more chunk costs, and the most that a chunk may hold."""

    overhead: int
    limit: int


CPU = Budget(overhead=2_000, limit=12_000)  # activations stay in the cache
GPU = Budget(overhead=100_000, limit=100_000)


class DenseBatches:
    """A model's inputs for some graphs, stored without padding: a large graph costs only its own memory.

    A batch is sorted by size and cut into chunks, each padded to its largest graph.
    """

    def __init__(self, model: Model, graphs: GraphSet, index: np.ndarray, device: torch.device) -> None:
        self.sizes, self.device = graphs.sizes[index], device
        self.budget = CPU if device.type == "cpu" else GPU
        if self.sizes.max() > MAX_NODES:
            raise ValueError(f"a graph has {self.sizes.max()} nodes; the built-in models take at most {MAX_NODES}")
        sizes = torch.as_tensor(self.sizes, device=device)
        self._sizes, self._num_nodes = sizes, int(self.sizes.sum())
        self._node_starts, self._pair_starts = sizes.cumsum(0) - sizes, (sizes**2).cumsum(0) - sizes**2
        self._graphs: Inputs = {}
        self._nodes: Inputs = {}
        self._pairs: dict[str, tuple[Tensor, int]] = {}
        position = np.empty(len(graphs.sizes), dtype=np.int64)
        position[index] = np.arange(len(index))
        for group in equal_sized(graphs, index):
            for name, value in model.prepare(graphs.dense(group)).items():
                self._put(name, value.to(device), torch.as_tensor(position[group], device=device))

    def _put(self, name: str, value: Tensor, where: Tensor) -> None:
        if value.ndim == 2:
            if name not in self._graphs:
                self._graphs[name] = value.new_zeros(len(self.sizes), value.shape[1])
            self._graphs[name][where] = value
            return
        value = value.where(value.abs() > 1e-20, 0).float()  # subnormal floats are slow
        if value.ndim == 3:
            if name not in self._nodes:  # the last row is the padding
                self._nodes[name] = value.new_zeros(self._num_nodes + 1, value.shape[2])
            rows = self._node_starts[where, None] + torch.arange(value.shape[1], device=self.device)
            self._nodes[name][rows] = value
            return
        count = value.shape[2]
        if name not in self._pairs:  # the tail is the padding
            self._pairs[name] = value.new_zeros(count * int((self.sizes**2).sum()) + self.sizes.max()), count
        entries = count * self._pair_starts[where, None] + torch.arange(value[0].numel(), device=self.device)
        self._pairs[name][0][entries] = value.flatten(1)

    def per_graph(self, index: np.ndarray | Tensor) -> Inputs:
        return {name: value[index] for name, value in self._graphs.items()}

    def per_node(self, index: np.ndarray) -> Inputs:
        return self._gather_nodes(*self._slots(index))

    def _slots(self, index: np.ndarray) -> tuple[Tensor, Tensor]:
        """The index on the device, and which padded slots hold a node. The host knows the sizes, so it never waits."""
        where = torch.as_tensor(index).to(self.device, non_blocking=True)
        return where, torch.arange(self.sizes[index].max(), device=self.device) < self._sizes[where].unsqueeze(-1)

    def _gather_nodes(self, where: Tensor, real: Tensor) -> Inputs:
        rows = self._node_starts[where].unsqueeze(-1) + torch.arange(real.shape[-1], device=self.device)
        rows = rows.masked_fill_(~real, self._num_nodes).flatten()
        return {name: value.index_select(0, rows).view(*real.shape, -1) for name, value in self._nodes.items()}

    def take(self, index: np.ndarray) -> Inputs:
        """The graphs ``index``, padded to the largest."""
        where, real = self._slots(index)
        inputs = self.per_graph(where) | self._gather_nodes(where, real)
        sizes, width = self._sizes[where].unsqueeze(-1), real.shape[-1]
        for name, (flat, count) in self._pairs.items():
            # Each row is read as a window of `width` entries; what runs past its end is masked.
            row_numbers = torch.arange(width * count, device=self.device)
            starts = count * self._pair_starts[where].unsqueeze(-1) + row_numbers * sizes
            starts.masked_fill_(row_numbers >= count * sizes, len(flat) - width)
            windows = flat.unfold(0, width, 1).index_select(0, starts.flatten()).view(*starts.shape, width)
            inputs[name] = windows.mul_(real.unsqueeze(-2).float()).unflatten(-2, (width, count))
        return inputs

    def chunks(self, index: np.ndarray) -> Iterator[Chunk]:
        index = np.take_along_axis(index, self.sizes[index].argsort(axis=1, kind="stable"), axis=1)
        for part in np.split(index, _cuts(self.sizes[index].max(0), len(index), self.budget), axis=1):
            if len(part) * _cost(self.sizes[part].max()) <= self.budget.limit:
                yield Chunk(self.take(part), part, slice(None))
            else:  # one seed's large graph must not pad the other seeds' graphs
                for seed in (slice(row, row + 1) for row in range(len(part))):
                    yield Chunk(self.take(part[seed]), part[seed], seed)

    def shrink(self) -> bool:
        self.budget = replace(self.budget, limit=self.budget.limit // 2)
        return self.budget.limit > 0


def _cost(widths: np.ndarray) -> np.ndarray:
    return widths * np.maximum(1, widths / 64)  # past 64 nodes, pairs outweigh features


def _cuts(widths: np.ndarray, seeds: int, budget: Budget) -> list[int]:
    """Where to cut graphs of rising ``widths``: wherever padding would cost more than another chunk."""
    costs = (seeds * _cost(widths)).tolist()
    cuts, start, used = [], 0, 0.0
    for position, cost in enumerate(costs):
        padded = (position - start) * cost
        if position > start and (padded - used > budget.overhead or padded + cost > budget.limit):
            cuts.append(position)
            start, used = position, 0.0
        used += cost
    return cuts


class PyGBatches:
    """Ordinary PyG batches, for one seed at a time."""

    def __init__(self, graphs: GraphSet, index: np.ndarray, device: torch.device) -> None:
        built = {i: g for group in equal_sized(graphs, index) for i, g in zip(group, graphs.pyg(group), strict=True)}
        self.graphs, self.device = [built[i] for i in index], device

    def chunks(self, index: np.ndarray) -> Iterator[Chunk]:
        batch = Batch.from_data_list([self.graphs[i] for i in index[0]])
        yield Chunk({"batch": batch.to(self.device)}, index, slice(None))

    def shrink(self) -> bool:
        return False  # a user's module may normalise over its batch
