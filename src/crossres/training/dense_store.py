"""A model's inputs for many small graphs, from which a batch is taken by index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.graph_set import GraphSet, equal_sized
from crossres.nn.inputs import Inputs, Per
from crossres.nn.model import Model


@dataclass(frozen=True)
class Budget:
    """In padded nodes: what one more chunk costs, and the most that a chunk may hold."""

    overhead: int
    limit: int

    def at_cost(self, node_cost: int) -> "Budget":
        """Costly nodes make padding dearer, and fill the cache sooner."""
        return Budget(self.overhead // node_cost, self.limit // min(node_cost, 4))


CPU = Budget(overhead=3_000, limit=20_000)  # activations stay in the cache
GPU = Budget(overhead=100_000, limit=100_000)


class DenseStore:
    """Holds the graphs ``index`` without padding, so a large graph costs only its own memory."""

    def __init__(self, model: Model, graphs: GraphSet, index: np.ndarray, device: torch.device) -> None:
        self.sizes, self.device = np.zeros_like(graphs.sizes), device
        self.sizes[index] = graphs.sizes[index]
        self.budget = CPU.at_cost(model.node_cost) if device.type == "cpu" else GPU
        sizes = torch.as_tensor(self.sizes, device=device)
        self._sizes, self._num_nodes = sizes, int(self.sizes.sum())
        self._node_starts, self._pair_starts = sizes.cumsum(0) - sizes, (sizes**2).cumsum(0) - sizes**2
        self._graphs: dict[str, Tensor] = {}
        self._nodes: dict[str, Tensor] = {}
        self._pairs: dict[str, tuple[Tensor, int]] = {}
        for group in equal_sized(graphs, index):
            inputs = model.prepare(graphs.dense(group))
            self._type: type[Inputs] = type(inputs)
            for name, kind in inputs.kinds().items():
                self._put(name, kind, getattr(inputs, name).to(device), torch.as_tensor(group, device=device))

    def _put(self, name: str, kind: Per, value: Tensor, where: Tensor) -> None:
        if kind == "graph":
            if name not in self._graphs:
                self._graphs[name] = value.new_zeros(len(self.sizes), value.shape[1])
            self._graphs[name][where] = value
            return
        value = value.where(value.abs() > 1e-20, 0).float()  # subnormal floats are slow
        if kind == "node":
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

    def take(self, index: np.ndarray) -> Inputs:
        """The graphs ``index``, padded to the largest. The host knows their sizes, so it never waits for a GPU."""
        where, width = torch.as_tensor(index).to(self.device, non_blocking=True), int(self.sizes[index].max())
        sizes, slots = self._sizes[where].unsqueeze(-1), torch.arange(width, device=self.device)
        real = slots < sizes
        rows = (self._node_starts[where].unsqueeze(-1) + slots).masked_fill_(~real, self._num_nodes).flatten()
        values = {name: value[where] for name, value in self._graphs.items()}
        values |= {name: value.index_select(0, rows).view(*real.shape, -1) for name, value in self._nodes.items()}
        for name, (flat, count) in self._pairs.items():
            # Each row is read as a window of `width` entries; what runs past its end is masked.
            row_numbers = torch.arange(width * count, device=self.device)
            starts = count * self._pair_starts[where].unsqueeze(-1) + row_numbers * sizes
            starts.masked_fill_(row_numbers >= count * sizes, len(flat) - width)
            windows = flat.unfold(0, width, 1).index_select(0, starts.flatten()).view(*starts.shape, width)
            values[name] = windows.mul_(real.unsqueeze(-2).float()).unflatten(-2, (width, count))
        return self._type(**values)

    def cut(self, index: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Some rows of ``index``, which are sorted by size, and a run of their graphs that is worth padding alike."""
        for part in np.split(index, _cuts(self.sizes[index].max(0), len(index), self.budget), axis=1):
            if len(part) * _cost(self.sizes[part].max()) <= self.budget.limit:
                yield slice(0, len(part)), part
            else:  # one seed's large graph must not pad the other seeds' graphs
                yield from ((slice(row, row + 1), part[row : row + 1]) for row in range(len(part)))

    def shrink(self) -> bool:
        """Halve the largest run from now on, if that is possible."""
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
