"""Graphs as one model wants them, prepared once: densely if they are small, else one by one, or as PyG batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from crossres.datasets.graph_set import GraphSet, blocks
from crossres.datasets.molecules import Molecules
from crossres.nn.graphs import Graphs, dense_features, dense_is_faster, positions
from crossres.nn.inputs import Inputs
from crossres.nn.model import Model
from crossres.nn.pyg_module import PyGInputs, PyGModule
from crossres.nn.registry import Unsuited
from crossres.training.dense_store import DenseStore

BLOCK = 2**22  # entries of each operator that inference holds at once
PYG_NODES = 4096  # in one batch of a user's module, outside training


@dataclass(frozen=True)
class Chunk:
    """What one call of a model takes.

    Attributes:
        inputs: Their first dimension counts the seeds, if there are several.
        seeds: The rows of the index that was asked for.
        index: ``(seeds, graphs)``.
        starts: For each of the graphs, where its nodes begin among the outputs.
        dense: Whether the inputs are a padded batch.
    """

    inputs: Inputs
    seeds: slice
    index: np.ndarray
    starts: np.ndarray
    dense: bool = False


class Prepared(Protocol):
    def chunks(self, index: np.ndarray, training: bool = False) -> Iterator[Chunk]:
        """The graphs ``index``, which has one row for each seed, in pieces."""

    def shrink(self) -> bool:
        """Halve the largest piece from now on, if that is possible."""

    def release(self) -> None:
        """Free what can be prepared again when it is needed."""


def prepare(model: Model, graphs: GraphSet, index: np.ndarray, device: torch.device) -> Prepared:
    if isinstance(model, PyGModule):
        return PreparedPyG(graphs, index, device)
    return PreparedOperators(model, graphs, index, device)


def check_fit(model: Model, name: str, graphs: GraphSet) -> None:
    """Refuse graphs that the model cannot take."""
    if (largest := graphs.sizes.max()) > model.max_nodes:
        raise Unsuited(f"{name} takes graphs of up to {model.max_nodes} nodes, but one has {largest}")
    unsure = model.needs_positions and not isinstance(graphs, Molecules)
    if unsure and any(positions(graph) is None for graph in graphs.pyg(np.arange(len(graphs.sizes)))):
        raise Unsuited(f"{name} needs `pos`, with two or three coordinates for each node")
    if isinstance(model, PyGModule):
        model.try_on(example(graphs))


def example(graphs: GraphSet) -> Batch:
    return _collate(graphs.pyg(graphs.sizes.argsort(kind="stable")[len(graphs.sizes) // 2 :][:2]))


def held_densely(model: Model, graphs: GraphSet) -> np.ndarray:
    """Which graphs are best as dense matrices. A lone graph stays sparse, to be cut down to the nodes in use."""
    if not model.sparse or isinstance(model, PyGModule) or (model.per_node and len(graphs.sizes) == 1):
        return np.full(len(graphs.sizes), not model.sparse)
    return dense_is_faster(graphs.sizes, graphs.edges)


def in_blocks(model: Model, graphs: GraphSet, index: np.ndarray) -> list[np.ndarray]:
    """``index`` in parts whose operators are small enough to hold together."""
    index = index[graphs.sizes[index].argsort(kind="stable")]
    costs = np.where(held_densely(model, graphs), graphs.sizes**2, 16 * (graphs.sizes + graphs.edges))
    return blocks(index, costs[index], BLOCK)


class PreparedOperators:
    def __init__(self, model: Model, graphs: GraphSet, index: np.ndarray, device: torch.device) -> None:
        self.sizes, self.dense = graphs.sizes, held_densely(model, graphs)
        self.rank = np.where(self.dense, self.sizes, self.sizes.max() + 1)
        self.store = DenseStore(model, graphs, index[self.dense[index]], device)
        self.model, self.graphs, self.device = model, graphs, device
        large = index[~self.dense[index]]
        self.to_keep = set(large[self.sizes[large].cumsum() - self.sizes[large] < model.kept_nodes])
        self.kept: dict[int, Inputs] = {}

    def _large(self, number: int) -> Inputs:
        if number in self.kept:
            return self.kept[number]
        inputs = self.model.prepare(Graphs.large(self.graphs.pyg(np.array([number]))[0])).to(self.device)
        if number in self.to_keep:
            self.kept[number] = inputs
        return inputs

    def chunks(self, index: np.ndarray, training: bool = False) -> Iterator[Chunk]:
        index = np.take_along_axis(index, self.rank[index].argsort(axis=1, kind="stable"), axis=1)
        shared = self.dense[index].all(0).sum()
        yield from self._padded(index[:, :shared], 0)
        for row, rest in enumerate(index[:, shared:] if shared < index.shape[1] else []):
            yield from self._padded(rest[None, self.dense[rest]], row)
            for number in rest[~self.dense[rest]]:
                yield Chunk(self._large(number), slice(row, row + 1), np.array([[number]]), np.zeros(1, np.int64))

    def _padded(self, index: np.ndarray, first: int) -> Iterator[Chunk]:
        for rows, part in self.store.cut(index) if index.size else []:
            inputs = self.store.take(part if len(part) > 1 else part[0])
            starts = self.sizes[part].max() * np.arange(part.shape[1])
            yield Chunk(inputs, slice(first + rows.start, first + rows.stop), part, starts, dense=True)

    def shrink(self) -> bool:
        return self.store.shrink()

    def release(self) -> None:
        self.kept.clear()


class PreparedPyG:
    """For one seed at a time. A training batch stays whole, since a user's module may normalise over it."""

    def __init__(self, graphs: GraphSet, index: np.ndarray, device: torch.device) -> None:
        self.sizes, self.device = graphs.sizes, device
        self.graphs = dict(zip(index, graphs.pyg(index), strict=True))
        self.lone = self._inputs(index) if len(index) == 1 else None  # one copy serves every seed

    def _inputs(self, index: np.ndarray) -> PyGInputs:
        return PyGInputs(_collate([self.graphs[number] for number in index]).to(self.device))

    def chunks(self, index: np.ndarray, training: bool = False) -> Iterator[Chunk]:
        (row,) = index
        for part in [row] if training else blocks(row, self.sizes[row], PYG_NODES):
            inputs = self.lone or self._inputs(part)
            yield Chunk(inputs, slice(0, 1), part[None], self.sizes[part].cumsum() - self.sizes[part])

    def shrink(self) -> bool:
        return False

    def release(self) -> None:
        """Batches are collated as they are needed."""


def _collate(graphs: list[Data]) -> Batch:
    """With dense features, which any PyG layer takes."""
    plain = [
        Data(**graph.to_dict() | {"x": dense_features(graph), "x_row": None}) for graph in graphs if graph.x.is_sparse
    ]
    return Batch.from_data_list(plain or graphs)
