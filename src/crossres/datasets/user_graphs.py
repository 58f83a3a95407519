"""A user's PyG graphs, each with a clustering or a coarse partner."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch_geometric.data import Data

from crossres.datasets.task import Task, checksum
from crossres.graph import Laplacian, coarsen
from crossres.nn.graphs import Graphs


@dataclass(frozen=True)
class GraphList:
    graphs: list[Data]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([graph.num_nodes for graph in self.graphs])

    @property
    def num_features(self) -> int:
        return self.graphs[0].x.shape[1]

    def dense(self, index: np.ndarray) -> Graphs:
        return Graphs.batch(self.pyg(index))

    def pyg(self, index: np.ndarray) -> list[Data]:
        return [self.graphs[i] for i in index]


def graph_task(name: str, unit: str, graphs: Iterable[Data], classify: bool) -> Task:
    """Each graph needs ``y``, and either ``cluster``, a label for each node, or ``coarse``, another graph."""
    high, low, targets = [], [], []
    for number, graph in enumerate(graphs):
        try:
            high.append(_complete(graph))
            if "coarse" not in graph and "cluster" not in graph:
                raise ValueError("it needs `cluster`, a label for each node, or `coarse`, its partner graph")
            low.append(_complete(graph.coarse if "coarse" in graph else coarsen(high[-1], graph.cluster).graph))
            if {high[-1].x.shape[1], low[-1].x.shape[1]} != {high[0].x.shape[1]}:
                raise ValueError(f"all graphs, fine and coarse, need {high[0].x.shape[1]} features")
            targets.append(_target(graph, classify))
        except ValueError as error:
            raise ValueError(f"graph {number} of {name}: {error}") from error
    if not high:
        raise ValueError(f"{name} holds no graphs")
    values = torch.tensor(targets, dtype=torch.float64)
    y = values.unique(return_inverse=True)[1] if classify else values.unsqueeze(-1)
    arrays = [value.numpy() for graph in high + low for _, value in graph]
    return Task(name, unit, checksum(y.numpy(), *arrays), {"high": GraphList(high), "low": GraphList(low)}, y)


def _complete(graph: Data) -> Data:
    """A checked copy with only features and weights, which are ones where the graph has none."""
    nodes = Laplacian.from_data(graph).num_nodes
    if not nodes:
        raise ValueError("it has no nodes")
    lengths = {"x": nodes, "edge_weight": graph.num_edges, "node_weight": nodes}
    values = {key: (graph[key] if key in graph else torch.ones(n)).detach().float() for key, n in lengths.items()}
    if len(values["x"]) != nodes or not values["x"].isfinite().all():
        raise ValueError("x needs a finite row for each node")
    return Data(**values | {"x": values["x"].reshape(nodes, -1)}, edge_index=graph.edge_index)


def _target(graph: Data, classify: bool) -> float:
    y = torch.as_tensor([] if graph.y is None else graph.y, dtype=torch.float64)
    if y.numel() != 1 or not y.isfinite().all():
        raise ValueError("y must be one finite number")
    if classify and y != y.round():
        raise ValueError(f"y is {y.item()}, not a class number; use data.task=regression")
    return y.item()
