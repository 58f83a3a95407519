"""A graph-level task: the same graphs at several resolutions, with targets and a split."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from crossres.nn.graphs import Graphs

MAX_NODES = 3000  # the built-in models hold n x n operators


class GraphSet(Protocol):
    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes of each graph."""

    @property
    def num_features(self) -> int: ...

    def dense(self, index: np.ndarray) -> Graphs:
        """Some graphs of equal size."""

    def pyg(self, index: np.ndarray) -> list[Data]:
        """The same as PyG graphs."""


def equal_sized(graphs: GraphSet, index: np.ndarray) -> Iterator[np.ndarray]:
    """``index`` in groups of equally large graphs, each small enough to hold densely."""
    sizes = graphs.sizes[index]
    for size in np.unique(sizes):
        group = index[sizes == size]
        yield from np.array_split(group, min(len(group), 1 + len(group) * size**2 // 2**19))


def checksum(*arrays: np.ndarray) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(str(array.shape).encode() + array.tobytes())
    return state.hexdigest()[:16]


@dataclass(frozen=True)
class Split:
    """One test set for all seeds; each seed draws its own validation set from the rest."""

    known: np.ndarray
    test: np.ndarray
    val_size: int

    @classmethod
    def draw(cls, count: int, test_size: float, val_size: float, split_seed: int) -> "Split":
        """Sizes below 1 are shares: of all graphs for the test set, of the rest for validation."""
        tested = _resolve("data.test_size", test_size, count)
        validated = _resolve("data.val_size", val_size, count - tested)
        if count - tested - validated < 1:
            raise ValueError(f"{count} graphs are too few for {tested} to test, {validated} to validate, 1 to train")
        order = np.random.default_rng(split_seed).permutation(count)
        return cls(order[tested:], order[:tested], validated)

    def train_val(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions within ``known``."""
        order = np.random.default_rng([seed, 1]).permutation(len(self.known))
        return order[self.val_size :], order[: self.val_size]


def _resolve(name: str, size: float, count: int) -> int:
    if not isinstance(size, int | float) or not size > 0:
        raise ValueError(f"{name} must be a positive count or share, not {size!r}")
    return int(size) if size >= 1 else max(1, round(size * count))


@dataclass(frozen=True)
class Task:
    """Graphs at one or two resolutions, and their targets.

    Attributes:
        views: The graphs by resolution, ``"high"`` and ``"low"``. Data that is already coarse lacks the first.
        targets: ``(N, 1)`` float64 values, or ``(N,)`` class numbers.
        elements: For molecules, the atomic number of each feature column.
    """

    name: str
    unit: str
    checksum: str
    views: dict[str, GraphSet]
    targets: Tensor
    elements: list[int] | None = None

    @property
    def num_outputs(self) -> int:
        return 1 if self.targets.is_floating_point() else int(self.targets.max()) + 1
