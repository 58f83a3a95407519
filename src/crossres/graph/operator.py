"""Any sparse operator that filters can be applied to."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from crossres.filters import Filter, Heat, Resolvent
from crossres.filters.bases import check_filter
from crossres.filters.engine import BACKENDS, Engine
from crossres.filters.system import System
from crossres.graph.checks import checked_index, checked_values


class CharacteristicOperator:
    """``L = M^-1 K`` for a sparse ``K`` and ``M = diag(node_weight)``, prepared for filtering.

    ``K`` is symmetric and positive semi-definite, or else diagonally dominant by rows or by columns.
    The operator keeps its factorisations, so build it once and reuse it across layers and epochs.

    Args:
        index: The rows and columns of the entries of ``K``, of shape ``(2, E)``. Repeated entries add.
        values: The entries, of shape ``(E,)``.
        node_weight: Positive weights of shape ``(n,)``; by default 1.
        num_nodes: ``n``; by default the length of ``node_weight``, or the largest index plus one.
        backend: ``"auto"``, or one of ``"dense"``, ``"polynomial"``, ``"factor"`` and ``"iterative"``.
        tol: The error allowed, relative to the input's weighted norm; by default 1e-6 in float64 and
            1e-4 in float32.

    >>> index = torch.tensor([[0, 0, 1, 1], [0, 1, 0, 1]])
    >>> signless = CharacteristicOperator(index, torch.ones(4))
    >>> signless.resolvent(torch.tensor([3.0, 0.0]))
    tensor([ 2., -1.])
    """

    def __init__(
        self,
        index: Tensor,
        values: Tensor,
        node_weight: Tensor | None = None,
        num_nodes: int | None = None,
        *,
        backend: str = "auto",
        tol: float | None = None,
    ) -> None:
        (rows, cols), size = checked_index(index, node_weight, num_nodes, "index")
        numbers = checked_values(values, len(rows), "values")
        mass = checked_values(node_weight, size, "node_weight", "positive")
        matrix = sp.csr_array((numbers, (rows, cols)), shape=(size, size))
        symmetric = is_symmetric(matrix, values)
        diagonal, absolute = matrix.diagonal(), abs(matrix)
        if (diagonal < 0).any() or (symmetric and absolute[diagonal == 0].sum() > 0):
            raise ValueError("the operator is not positive semi-definite: see the diagonal of its matrix")
        slack = 2 + 4 * _precision(values)
        if not symmetric and not any((absolute.sum(axis) <= slack * diagonal).all() for axis in (0, 1)):
            raise ValueError("an operator that is not symmetric must be diagonally dominant by rows or columns")
        self._prepare(System(rows, cols, numbers, mass, symmetric), values, node_weight, backend, tol)

    def _prepare(
        self,
        system: System,
        weight: Tensor | None,
        node_weight: Tensor | None,
        backend: str,
        tol: float | None,
    ) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"backend must be one of {BACKENDS}, got {backend!r}")
        if tol is not None and not 1e-12 <= tol < 1:
            raise ValueError(f"tol must be at least 1e-12 and below 1, got {tol}")
        self._engine = Engine(system, backend, tol)
        self._weight, self._node_weight = (
            tensor if tensor is not None and tensor.requires_grad else None for tensor in (weight, node_weight)
        )
        self._tracked = [(own, own.detach().clone()) for own in (self._weight, self._node_weight) if own is not None]

    @property
    def num_nodes(self) -> int:
        return self._engine.system.size

    @property
    def directed(self) -> bool:
        """Whether ``K`` differs from its transpose by more than rounding."""
        return not self._engine.system.symmetric

    @property
    def mass(self) -> np.ndarray:
        """The node weights in float64."""
        return self._engine.system.mass

    @property
    def matrix(self) -> sp.csr_array:
        """``L`` in float64."""
        return self._engine.system.matrix

    @property
    def adjoint(self) -> Self:
        """``L*`` in the weighted inner product, so that ``f.apply(L.adjoint, x)`` is ``f(L)* x``."""
        if not self.directed and self._weight is None:
            return self
        return self._transposed

    @cached_property
    def _transposed(self) -> Self:
        other = copy.copy(self)
        other._engine = self._engine.adjoint
        return other

    def resolvent(self, x: Tensor, shift: float | Tensor = 1.0, power: int = 1) -> Tensor:
        """``(L + shift)^-power x``."""
        return self.apply(Resolvent(shift, power), x)

    def heat(self, x: Tensor, t: float | Tensor = 1.0) -> Tensor:
        """``exp(-t L) x``."""
        return self.apply(Heat(t), x)

    def apply(self, f: Filter, x: Tensor) -> Tensor:
        """``f(L) x`` for ``x`` of shape ``(n, ...)``, with the shape, type and device of ``x``.

        Gradients reach ``x``, the weights and the filter's parameters. The work is done on the CPU.

        Raises:
            SolverError: If the result cannot be brought within the tolerance.
        """
        check_filter(f)
        if not isinstance(x, Tensor) or not x.is_floating_point():
            raise ValueError(f"x must be a floating-point tensor, got {getattr(x, 'dtype', type(x).__name__)}")
        if x.shape[:1] != (self.num_nodes,):
            raise ValueError(
                f"x has shape {tuple(x.shape)}, but the graph has {self.num_nodes} nodes "
                "(pass num_nodes if its last nodes have no edges)"
            )
        if x.numel() == 0:
            return x.clone()
        if x.ndim != 2:
            return self.apply(f, x.reshape(self.num_nodes, -1)).reshape(x.shape)
        columns = x.to("cpu", torch.promote_types(x.dtype, torch.float32))
        return self._engine.apply(f, columns, self._tracked_weights()).to(x.device, x.dtype)

    def backend(self, f: Filter, dtype: torch.dtype = torch.float64) -> str:
        """The back end that ``apply`` takes for this filter and features of this type."""
        return self._engine.choice(f, dtype)

    def _values(self, weight: Tensor) -> Tensor:
        """The entries of ``K``, in the order of the system, as a function of the constructor's weights."""
        return weight

    def _tracked_weights(self) -> tuple[Tensor, Tensor] | None:
        """The entries of ``L`` and the mass, if gradients must reach them."""
        if not all(torch.equal(now, then.to(now.device)) for now, then in self._tracked):
            raise ValueError("the weights have changed since this operator was built; build it again")
        if not self._tracked or not torch.is_grad_enabled():
            return None
        system, weight, node_weight = self._engine.system, self._weight, self._node_weight
        values = torch.from_numpy(system.values) if weight is None else self._values(weight.cpu().double())
        mass = torch.from_numpy(system.mass) if node_weight is None else node_weight.cpu().double()
        return values / mass[torch.from_numpy(system.rows)], mass

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_nodes={self.num_nodes}, directed={self.directed})"

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the factorisations behind."""
        state = {key: value for key, value in vars(self).items() if key != "_transposed"}
        return state | {"_engine": self._engine.fresh()}


def is_symmetric(matrix: sp.csr_array, source: Tensor | None) -> bool:
    """Whether each entry equals its mirror image, up to the rounding of the tensor that it came from."""
    mirror = matrix.T.tocsr()
    if all(np.array_equal(getattr(matrix, part), getattr(mirror, part)) for part in ("indptr", "indices", "data")):
        return True
    difference = abs(matrix - mirror)
    return not difference.nnz or bool((difference - 4 * _precision(source) * abs(matrix)).max() <= 0)


def _precision(source: Tensor | None) -> float:
    single = source is not None and source.dtype == torch.float32
    return torch.finfo(torch.float32 if single else torch.float64).eps
