"""The Laplacian of a weighted graph."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class Laplacian:
    """``L = M^-1 (D - A)``."""

    def __init__(
        self,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
        num_nodes: int | None = None,
        degree: str = "in",
    ) -> None:
        if num_nodes is None:
            num_nodes = len(node_weight) if node_weight is not None else int(edge_index.max()) + 1
        self.edge_index, self.edge_weight, self.node_weight = edge_index, edge_weight, node_weight
        self.num_nodes, self.degree = num_nodes, degree
        source, target = edge_index.numpy()
        weight = np.ones(len(source)) if edge_weight is None else edge_weight.detach().double().numpy()
        keep = (source != target) & (weight > 0)
        self.adjacency = sp.csr_array((weight[keep], (target[keep], source[keep])), shape=(num_nodes,) * 2)
        self.mass = np.ones(num_nodes) if node_weight is None else node_weight.detach().double().numpy()
        self.directed = (self.adjacency != self.adjacency.T).nnz > 0

    @classmethod
    def from_data(cls, data: Any, degree: str = "in") -> "Laplacian":
        weights = getattr(data, "edge_weight", None), getattr(data, "node_weight", None)
        return cls(data.edge_index, *weights, data.num_nodes, degree)

    @cached_property
    def matrix(self) -> sp.csr_array:
        degrees = self.adjacency.sum(axis=1 if self.degree == "in" else 0)
        return sp.csr_array(sp.diags_array(1 / self.mass) @ (sp.diags_array(degrees) - self.adjacency))

    @cached_property
    def adjoint(self) -> "Laplacian":
        """``L*`` in the weighted inner product: ``f.apply(L.adjoint, x)`` is ``f(L)* x``."""
        other = "out" if self.degree == "in" else "in"
        return Laplacian(self.edge_index.flip(0), self.edge_weight, self.node_weight, self.num_nodes, other)

    def resolvent(self, x: Tensor, shift: float | Tensor = 1.0, power: int = 1) -> Tensor:
        dense = torch.from_numpy(self.matrix.toarray()) + shift * torch.eye(self.num_nodes).double()
        return (torch.linalg.matrix_power(dense, -power) @ x.double()).to(x.dtype)

    def heat(self, x: Tensor, t: float | Tensor = 1.0) -> Tensor:
        dense = torch.from_numpy(self.matrix.toarray())
        return (torch.linalg.matrix_exp(-t * dense) @ x.double()).to(x.dtype)
