"""Random graphs, and references that share no code with the back ends."""

from dataclasses import dataclass

import mpmath
import numpy as np
import pytest
import torch

from crossres.graph import Laplacian


@dataclass
class Graph:
    edge_index: torch.Tensor
    edge_weight: torch.Tensor
    node_weight: torch.Tensor
    degree: str = "in"

    @classmethod
    def random(cls, size, heavy=1.0, kind="undirected", seed=0, edges=None):
        """A third of the edges weigh about ``heavy``. Loops, repeats and an isolated node are included."""
        rng = np.random.default_rng(seed)
        edges = rng.integers(size - 1, size=(2, 2 * size)) if edges is None else edges
        weight = rng.uniform(0.5, 1.5, edges.shape[1]) * np.where(rng.random(edges.shape[1]) < 0.3, heavy, 1)
        mirrored = slice(None) if kind == "undirected" else slice(0, None, 2)
        factor = 1 if kind == "undirected" else 0.3
        edges = np.concatenate([edges, edges[::-1, mirrored]], axis=1)
        weight = np.concatenate([weight, factor * weight[mirrored]])
        tensors = map(torch.from_numpy, (edges, weight, rng.uniform(0.5, 4, size)))
        return cls(*tensors, "out" if kind == "out" else "in")

    def laplacian(self, **options):
        return Laplacian(self.edge_index, self.edge_weight, self.node_weight, degree=self.degree, **options)

    def features(self, dtype=torch.float64):
        """Three columns with a mean, which is what survives stiff diffusion."""
        x = 1 + torch.randn(len(self.node_weight), 3, generator=torch.Generator().manual_seed(0))
        return x.to(dtype)

    def error(self, found, expected, x):
        root = self.node_weight.sqrt()[:, None]
        return float((root * (found - expected)).norm() / (root * x).norm())

    def exact(self, function):
        """``function(L)`` as a dense matrix, computed with 50 digits."""
        with mpmath.workdps(50):
            matrix = mpmath.zeros(len(self.node_weight))
            mass = self.node_weight.tolist()
            for (j, i), w in zip(self.edge_index.T.tolist(), self.edge_weight.tolist(), strict=True):
                owner = i if self.degree == "in" else j
                matrix[i, j] -= mpmath.mpf(w) / mass[i]
                matrix[owner, owner] += mpmath.mpf(w) / mass[owner]
            return torch.tensor(np.array(function(matrix).tolist(), dtype=float))

    def resolvent(self, shift=1.0, power=1):
        return self.exact(lambda matrix: (matrix + shift * mpmath.eye(matrix.rows)) ** -power)

    def heat(self, t=1.0):
        return self.exact(lambda matrix: mpmath.expm(-t * matrix))

    def times(self, other):
        """The Cartesian product, whose heat kernel is the Kronecker product of the factors' kernels."""
        n, m = len(self.node_weight), len(other.node_weight)
        first = (self.edge_index[:, :, None] * m + torch.arange(m)).flatten(1)
        second = (torch.arange(n)[:, None] * m + other.edge_index[:, None, :]).flatten(1)
        weights = (
            torch.kron(self.edge_weight, other.node_weight),
            torch.kron(self.node_weight, other.edge_weight),
        )
        mass = torch.kron(self.node_weight, other.node_weight)
        return Graph(torch.cat([first, second], dim=1), torch.cat(weights), mass, self.degree)


@pytest.fixture(scope="session", name="Graph")
def graph_class():
    return Graph
