"""The Laplacian of a graph with edge and node weights."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from crossres.filters.system import System
from crossres.graph.checks import checked_index, checked_values
from crossres.graph.operator import CharacteristicOperator, is_symmetric


def edge_weights(data: Any) -> Tensor | None:
    """A PyG graph's ``edge_weight``, or else ``weight``, where ``from_networkx`` puts it; ``None`` if it has neither.

    Raises:
        ValueError: If ``weight`` could belong to the nodes, or the weights may be the one column of ``edge_attr``.
    """
    if (given := getattr(data, "edge_weight", None)) is not None:
        return given
    index, weight, attributes = (getattr(data, key, None) for key in ("edge_index", "weight", "edge_attr"))
    if index is None or not (edges := index.shape[-1]):
        return None
    if isinstance(weight, Tensor) and weight.shape in ((edges,), (edges, 1)):
        weight = weight.reshape(edges)
        if edges == data.num_nodes:
            raise ValueError(
                "'weight' could belong to the nodes or to the edges, which are as many; "
                "rename it to edge_weight or node_weight"
            )
        return weight if weight.is_floating_point() else weight.double()
    if isinstance(weight, list) and len(weight) == edges:
        raise ValueError("'weight' must be a tensor of numbers, but is a list")
    if isinstance(attributes, Tensor) and attributes.numel() == edges and not bool((attributes == 1).all()):
        raise ValueError(
            "the graph has one column in edge_attr but no edge_weight; set data.edge_weight to "
            "data.edge_attr.view(-1) if these are its weights, or else to ones"
        )
    return None


class Laplacian(CharacteristicOperator):
    """``L = M^-1 (D - A)``, with ``M = diag(node_weight)`` and ``A[i, j]`` the weight of the edge ``j -> i``.

    An undirected graph lists each edge in both directions, as usual in PyG. Repeated edges add, and loops
    have no effect. The Laplacian keeps its factorisations, so build it once and reuse it.

    Args:
        edge_index: Sources and targets, of shape ``(2, E)``.
        edge_weight: Non-negative weights of shape ``(E,)``; by default 1.
        node_weight: Positive weights of shape ``(n,)``; by default 1.
        num_nodes: ``n``; by default the length of ``node_weight``, or the largest index plus one.
        degree: ``"in"`` puts the weight entering each node in ``D``, and diffusion keeps constants.
            ``"out"`` puts the weight leaving it there, and diffusion conserves ``sum_i mu_i x_i``.
        backend: As for ``CharacteristicOperator``.
        tol: As for ``CharacteristicOperator``.

    Two nodes joined by a heavy edge act as one, and share their features by weight:

    >>> edge_index = torch.tensor([[0, 1], [1, 0]])
    >>> L = Laplacian(edge_index, torch.tensor([1e9, 1e9]), node_weight=torch.tensor([1.0, 3.0]))
    >>> L.heat(torch.tensor([1.0, 0.0]))
    tensor([0.2500, 0.2500])
    """

    def __init__(
        self,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
        num_nodes: int | None = None,
        degree: str = "in",
        *,
        backend: str = "auto",
        tol: float | None = None,
    ) -> None:
        if degree not in ("in", "out"):
            raise ValueError(f"degree must be 'in' or 'out', got {degree!r}")
        (source, target), size = checked_index(edge_index, node_weight, num_nodes, "edge_index")
        weight = checked_values(edge_weight, len(source), "edge_weight", "non-negative")
        mass = checked_values(node_weight, size, "node_weight", "positive")
        self._proper = source != target
        source, target, weight = source[self._proper], target[self._proper], weight[self._proper]

        owner = target if degree == "in" else source
        with np.errstate(over="ignore"):
            if not np.isfinite(2 * np.bincount(owner, weight, size) / mass).all():
                raise ValueError("a node's degree divided by its node_weight overflows float64")
        symmetric = is_symmetric(sp.csr_array((weight, (target, source)), shape=(size, size)), edge_weight)
        rows, cols = np.concatenate([target, owner]), np.concatenate([source, owner])
        system = System(rows, cols, np.concatenate([-weight, weight]), mass, symmetric, degree)
        self._prepare(system, edge_weight, node_weight, backend, tol)

    @classmethod
    def from_data(cls, data: Any, degree: str = "in", **options: Any) -> Self:
        """The Laplacian of a PyG ``Data`` or ``Batch``, with its ``edge_weights`` and ``node_weight``, if any."""
        if not hasattr(data, "edge_index"):
            raise ValueError(f"expected a PyG Data or Batch, got {type(data).__name__}")
        edge_index = torch.empty(2, 0, dtype=torch.long) if data.edge_index is None else data.edge_index
        edge_weight, node_weight = edge_weights(data), getattr(data, "node_weight", None)
        return cls(edge_index, edge_weight, node_weight, data.num_nodes, degree, **options)

    @property
    def degree(self) -> str:
        """``"in"`` or ``"out"``. The adjoint has the other one, on the reversed graph."""
        return str(self._engine.system.degree)

    @property
    def adjacency(self) -> sp.csr_array:
        """``A`` in float64, with repeated edges summed and loops dropped."""
        system = self._engine.system
        return system.assemble(np.maximum(-system.values, 0))

    def _values(self, weight: Tensor) -> Tensor:
        proper = weight[torch.from_numpy(self._proper)]
        return torch.cat([-proper, proper])
