from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from crossres.analysis import GraphPair
from crossres.graph import Laplacian, coarsen


@dataclass
class Case:
    """A random pair of graphs, beside dense matrices that were built without the library's operators."""

    pair: GraphPair
    source: np.ndarray
    target: np.ndarray
    forward: np.ndarray
    backward: np.ndarray
    mass: np.ndarray
    target_mass: np.ndarray

    def distance(self, function, two_way):
        here, there = function(self.source), function(self.target)
        if two_way:
            difference, mass = here - self.backward @ there @ self.forward, self.mass
        else:
            difference, mass = self.forward @ here - there @ self.forward, self.target_mass
        return np.linalg.norm(mass[:, None] ** 0.5 * difference / self.mass**0.5, 2)


def _graph(adjacency, mass):
    index = torch.tensor(np.stack(np.nonzero(adjacency.T)))
    weight = torch.tensor(adjacency)[index[1], index[0]]
    return Data(edge_index=index, edge_weight=weight, node_weight=torch.tensor(mass), num_nodes=len(mass))


def _matrix(data, degree):
    adjacency = torch.sparse_coo_tensor(
        data.edge_index.flip(0), data.edge_weight, check_invariants=True, size=data.size()
    )
    adjacency = adjacency.to_dense().numpy()
    return (np.diag(adjacency.sum(int(degree == "in"))) - adjacency) / data.node_weight.numpy()[:, None]


@pytest.fixture
def make_case():
    """``kind`` is "undirected", "in" or "out"; ``change`` is "coarsen" or "perturb"."""

    def make(seed, kind, change, exact=True, size=9):
        rng = np.random.default_rng(seed)
        degree, cluster = "out" if kind == "out" else "in", np.arange(size) // 3
        mass = 10 ** rng.uniform(-0.5, 0.5, size)

        def draw(density):
            adjacency = rng.random((size, size)) * (rng.random((size, size)) < density)
            return adjacency + adjacency.T if kind == "undirected" else adjacency

        if change == "coarsen":
            first = _graph(draw(0.4) + 10 ** rng.uniform(0, 3) * draw(1) * (cluster[:, None] == cluster), mass)
            result = coarsen(first, cluster, degree=degree)
            second, pair = result.graph, GraphPair.from_coarsening(first, result, exact)
            maps = (
                result.down(torch.eye(size).double()).numpy(),
                result.up(torch.eye(size // 3).double()).numpy(),
            )
        else:
            adjacency = 10 ** rng.uniform(-1.5, 0.5) * draw(0.7)
            first, second = _graph(adjacency, mass), _graph(adjacency * (1 + 0.2 * draw(0.3)), mass)
            pair = GraphPair(*(Laplacian.from_data(graph, degree) for graph in (first, second)), exact=exact)
            maps = np.eye(size), np.eye(size)
        return Case(pair, _matrix(first, degree), _matrix(second, degree), *maps, mass, second.node_weight.numpy())

    return make
