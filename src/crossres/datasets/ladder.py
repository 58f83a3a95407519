"""A data set's levels, and the targets of each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from torch import Tensor

from crossres.datasets.graph_set import GraphSet
from crossres.datasets.splits import Split


@dataclass(frozen=True)
class Level:
    """The graphs at one resolution, and what is to be predicted on them.

    A split deals out *items*: graphs or, if the data is one graph, the labelled nodes of the original. A coarse
    level keeps the original's targets, and says which of its nodes answers for each. So a coarse node learns from
    its training nodes alone, and its prediction is scored on each of its test nodes.

    Attributes:
        targets: ``(T, columns)`` float64 values, or ``(T,)`` class numbers.
        item: The item of each target, in rising order.
        node: For targets on nodes, the node that answers for each, counted within its graph.
        redraw: Gives, for the number of an epoch, other coarse forms of the same graphs to train on.
    """

    graphs: GraphSet
    targets: Tensor
    item: np.ndarray
    node: np.ndarray | None = None
    redraw: Callable[[int], GraphSet] | None = None

    @classmethod
    def of_graphs(cls, graphs: GraphSet, targets: Tensor) -> Self:
        return cls(graphs, targets, np.arange(len(targets)))

    @property
    def single(self) -> bool:
        """Whether the items are nodes of one graph."""
        return self.node is not None and len(self.graphs.sizes) == 1

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return np.zeros(1, np.int64) if self.single else np.unique(items)

    def counts(self, items: np.ndarray) -> np.ndarray:
        """How many targets each item has."""
        return np.searchsorted(self.item, items, "right") - np.searchsorted(self.item, items)

    def select(self, items: np.ndarray) -> np.ndarray:
        """The numbers of these items' targets, item after item."""
        counts = self.counts(items)
        return np.arange(counts.sum()) + np.repeat(np.searchsorted(self.item, items) - counts.cumsum() + counts, counts)

    def merged(self, graphs: GraphSet, cluster: np.ndarray) -> Self:
        """The same targets on coarser graphs. ``cluster`` gives, node after node, the coarse node within its graph."""
        return replace(self, graphs=graphs, node=None if self.node is None else cluster[self.nodes_overall])

    @property
    def nodes_overall(self) -> np.ndarray:
        """``node``, counted through all the graphs."""
        starts = np.cumsum(self.graphs.sizes) - self.graphs.sizes
        return np.asarray(self.node) + (0 if self.single else starts[self.item])


@dataclass(frozen=True)
class Ladder:
    """The same graphs at several resolutions.

    Attributes:
        levels: By name. The first is the original: ``"high"``, or ``"low"`` for data that is coarse already.
        classes: The user's label of each class, or ``None`` if the targets are values.
        columns: The names of the target's columns, if it has several.
        elements: For molecules, the atomic number of each feature column.
        charges: For molecules, the net charge of each.
        groups: Items with one label stay on one side of any split.
        split: The data's own, if it has one.
        meshes: Whether the original's graphs were read from mesh files. Each then has its ``face``.
        readout: The read-out that suits the target, if that is known.
    """

    name: str
    unit: str
    checksum: str
    levels: dict[str, Level]
    classes: list[int] | list[str] | None = None
    columns: list[str] = field(default_factory=list)
    elements: list[int] | None = None
    charges: np.ndarray | None = None
    groups: np.ndarray | None = None
    split: Split | None = None
    meshes: bool = False
    readout: str | None = None

    @property
    def original(self) -> Level:
        return next(iter(self.levels.values()))

    @property
    def per_node(self) -> bool:
        return self.original.node is not None

    @property
    def num_items(self) -> int:
        return len(self.original.item if self.original.single else self.original.graphs.sizes)

    @property
    def num_outputs(self) -> int:
        return len(self.classes) if self.classes else self.original.targets.shape[1]

    @property
    def metric(self) -> str:
        return "accuracy" if self.classes else "mae"

    @property
    def shares(self) -> dict[str, float]:
        """Each level's nodes, as a share of the original's."""
        nodes = self.original.graphs.sizes.sum()
        return {name: float(level.graphs.sizes.sum() / nodes) for name, level in self.levels.items()}
