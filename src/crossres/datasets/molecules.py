"""Molecules as Coulomb graphs, at any resolution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.datasets.graph_set import checksum, equal_sized
from crossres.datasets.ladder import Ladder, Level
from crossres.datasets.records import BOHR
from crossres.nn.graphs import Graphs
from crossres.nn.sharp_operator import FARTHEST


def bead_count(keep: float, heavy_atoms: np.ndarray | int) -> np.ndarray:
    return np.ceil(np.round(keep * heavy_atoms, 9)).astype(np.int64)


@dataclass(frozen=True)
class Molecules:
    """Many molecules, node after node. A node is an atom, or several atoms merged.

    Attributes:
        elements: The atomic number of each column of ``counts``; hydrogen comes first.
        counts: Atoms of each element in each node.
        positions: In Bohr.
        sizes: Nodes of each molecule.
    """

    elements: np.ndarray
    counts: np.ndarray
    positions: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_atoms(
        cls, numbers: np.ndarray, positions: np.ndarray, sizes: np.ndarray, hydrogens: np.ndarray | int = 0
    ) -> Self:
        """``hydrogens`` counts those that are merged into each atom."""
        elements = np.union1d(numbers, [1]).astype(np.int64)
        counts = (numbers[:, None] == elements).astype(np.int16)
        counts[:, 0] += hydrogens
        return cls(elements, counts, positions.astype(np.float64), sizes.astype(np.int64))

    @property
    def num_features(self) -> int:
        return len(self.elements)

    @property
    def edges(self) -> np.ndarray:
        return self.sizes * (self.sizes - 1)

    @property
    def masses(self) -> np.ndarray:
        return self.totals.sum(1).numpy()

    @cached_property
    def totals(self) -> Tensor:
        return torch.as_tensor(np.add.reduceat(self.counts, self.starts, dtype=np.float64) * self.elements)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def nodes(self, index: np.ndarray) -> np.ndarray:
        """The nodes ``(B, n)`` of some equally large molecules."""
        return self.starts[index, None] + np.arange(self.sizes[index[0]])

    def distances(self, nodes: np.ndarray) -> np.ndarray:
        """``(B, n, n)``, infinite on the diagonal."""
        points = torch.as_tensor(self.positions[nodes])
        distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
        distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        return distances.numpy()

    def dense(self, index: np.ndarray) -> Graphs:
        """Edge weights ``Z_i Z_j / r_ij``, node weights ``Z``, and each element's share of a node's charge."""
        nodes = self.nodes(index)
        charges = (self.counts[nodes] * self.elements).astype(np.float64)
        weight = charges.sum(-1)
        adjacency = weight[:, :, None] * weight[:, None, :] / self.distances(nodes)
        arrays = charges / weight[..., None], adjacency, weight, BOHR * self.positions[nodes]
        return Graphs(*map(torch.as_tensor, arrays))

    def pyg(self, index: np.ndarray) -> list[Data]:
        """Beside the Coulomb graph: ``pos`` and, in ``edge_attr``, lengths in Angstrom; ``z`` of the heaviest atom."""
        graphs = {}
        for group in equal_sized(self, index):
            dense, nodes = self.dense(group), self.nodes(group)
            source, target = edges = (1 - torch.eye(nodes.shape[1])).nonzero().T
            columns = {
                "x": dense.x.float(),
                "edge_weight": dense.adjacency[:, target, source].float(),
                "node_weight": dense.node_weight.float(),
                "pos": torch.as_tensor(BOHR * self.positions[nodes]).float(),
                "z": torch.as_tensor(((self.counts[nodes] > 0) * self.elements).max(-1)),
                "edge_attr": torch.as_tensor(BOHR * self.distances(nodes))[:, target, source, None].float(),
            }
            for row, number in enumerate(group):
                graphs[number] = Data(edge_index=edges, **{name: value[row] for name, value in columns.items()})
        return [graphs[number] for number in index]

    def _groups(self) -> list[np.ndarray]:
        return [self.nodes(index) for index in equal_sized(self, np.arange(len(self.sizes)))]

    @cached_property
    def heavy(self) -> np.ndarray:
        return self.counts[:, 1:].sum(-1) > 0

    @cached_property
    def hosts(self) -> np.ndarray:
        """Each hydrogen's nearest heavy atom. Heavy atoms, and hydrogens far from all of them, host themselves."""
        hosts = np.arange(len(self.counts))
        for nodes in self._groups():
            heavy = self.heavy[nodes]
            distances = np.where(heavy[:, None, :], self.distances(nodes), np.inf)
            joins = ~heavy & (distances.min(-1) < FARTHEST)
            hosts[nodes] = np.where(joins, nodes[:, :1] + distances.argmin(-1), nodes)
        return hosts

    def _merge(self, hosts: np.ndarray) -> Self:
        counts = np.zeros_like(self.counts)
        np.add.at(counts, hosts, self.counts)
        kept = hosts == np.arange(len(hosts))
        sizes = np.add.reduceat(kept.astype(np.int64), self.starts)
        return replace(self, counts=counts[kept], positions=self.positions[kept], sizes=sizes)

    def merge_hydrogens(self) -> Self:
        """The low resolution: each hydrogen joins its nearest heavy atom, where the merged node stands."""
        return self._merge(self.hosts)

    def deflect(self, fraction: float) -> Self:
        """Move each hydrogen this share of the way to its heavy atom."""
        return replace(self, positions=self.positions + fraction * (self.positions[self.hosts] - self.positions))

    def beads(self, keep: float, jitter: float = 0, seed: int = 0) -> Self:
        """Merge nodes by Ward's rule, at their centre of charge, until this share of each molecule's is left.

        ``jitter`` is the spread of a log-normal factor on each pair's cost, which gives other, nearly as good beads.
        """
        hosts, positions, rng = np.arange(len(self.counts)), self.positions.copy(), np.random.default_rng(seed)
        for nodes in self._groups():
            rows, size = np.arange(len(nodes)), nodes.shape[1]
            points, charge, host = positions[nodes], (self.counts[nodes] @ self.elements).astype(float), nodes.copy()
            noise = rng.lognormal(0, jitter, (len(nodes), size, size))
            for _ in range(size - bead_count(keep, size)):
                free = np.triu(np.ones((size, size), bool), 1) & (host == nodes)[:, None] & (host == nodes)[..., None]
                reduced = charge[:, None] * charge[..., None] / (charge[:, None] + charge[..., None])
                costs = np.where(free, reduced * ((points[:, None] - points[:, :, None]) ** 2).sum(-1), np.inf)
                i, j = np.divmod((noise * costs).reshape(len(nodes), -1).argmin(-1), size)
                share = charge[rows, j] / (charge[rows, i] + charge[rows, j])
                points[rows, i] += share[:, None] * (points[rows, j] - points[rows, i])
                charge[rows, i] += charge[rows, j]
                host = np.where(host == nodes[rows, j, None], nodes[rows, i, None], host)
            hosts[nodes], positions[nodes] = host, points
        return replace(self, positions=positions)._merge(hosts)

    def merge_closest_pair(self) -> Self:
        """Merge the two closest nodes of each molecule, at their centre of charge."""
        hosts, positions = np.arange(len(self.counts)), self.positions.copy()
        charge = (self.counts @ self.elements)[:, None]
        for nodes in self._groups():
            closest = self.distances(nodes).reshape(len(nodes), -1).argmin(-1)
            i, j = nodes[:, 0] + np.divmod(closest, nodes.shape[1])
            hosts[j] = i
            positions[i] = (charge[i] * positions[i] + charge[j] * positions[j]) / (charge[i] + charge[j])
        return replace(self, positions=positions)._merge(hosts)

    def with_elements(self, elements: Sequence[int]) -> Self:
        """The same molecules with these feature columns, which must cover all their elements."""
        wanted = np.array(elements)
        return replace(self, elements=wanted, counts=self.counts @ (self.elements[:, None] == wanted))

    def molecule_of(self, node: int) -> int:
        return int(np.searchsorted(self.starts, node, side="right")) - 1

    @property
    def heavy_atoms(self) -> np.ndarray:
        return np.add.reduceat(self.counts[:, 1:].sum(-1), self.starts)

    @property
    def with_beads(self) -> np.ndarray:
        """The molecules in which some node holds several heavy atoms."""
        return np.flatnonzero(np.maximum.reduceat(self.counts[:, 1:].sum(-1), self.starts) > 1)

    @property
    def with_merged_atoms(self) -> np.ndarray:
        """The molecules in which some node holds several atoms."""
        return np.flatnonzero(np.maximum.reduceat(self.counts.sum(-1), self.starts) > 1)

    def ladder(self, name: str, unit: str, targets: np.ndarray) -> Ladder:
        """If any hydrogens are merged already, only the low resolution exists."""
        values = torch.as_tensor(targets, dtype=torch.float64).reshape(len(targets), -1)
        views = {} if len(self.with_merged_atoms) else {"high": self}
        levels = {key: Level.of_graphs(view, values) for key, view in (views | {"low": self.merge_hydrogens()}).items()}
        content = checksum(self.elements, self.counts, self.positions, self.sizes, targets)
        return Ladder(name, unit, content, levels, elements=self.elements.tolist())
