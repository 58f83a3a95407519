"""The numbers behind a characteristic operator, as the back ends need them."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import reverse_cuthill_mckee
from torch import Tensor

EPS = {dtype: torch.finfo(dtype).eps for dtype in (torch.float32, torch.float64)}
FAR_APART = 2048  # beyond this mean distance between an entry and the diagonal, products miss the cache
RENUMBERED = 0.25  # the share of it that a better order leaves at most; expanders have none


class SolverError(RuntimeError):
    """A filter could not be applied within its tolerance."""


class Memo(dict[Any, Any]):
    """Keeps the ``capacity`` values that were asked for last."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    def fetch[T](self, key: Any, build: Callable[[], T]) -> T:
        value = self[key] = self.pop(key) if key in self else build()
        if len(self) > self.capacity:
            del self[next(iter(self))]
        return value


class Sparse(dict[torch.dtype, Tensor]):
    """A SciPy matrix for torch, whose products with many columns are faster: ``Sparse(a)[x.dtype] @ x``."""

    def __init__(self, matrix: sp.sparray) -> None:
        self.matrix = sp.csr_array(matrix)

    def __missing__(self, dtype: torch.dtype) -> Tensor:
        matrix = self.matrix
        index = torch.int32 if matrix.nnz < 2**31 else torch.int64
        structure = (torch.from_numpy(part).to(index) for part in (matrix.indptr, matrix.indices))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse")
            self[dtype] = torch.sparse_csr_tensor(
                next(structure),
                next(structure),
                torch.from_numpy(matrix.data).to(dtype),
                matrix.shape,
                check_invariants=False,
            )
        return self[dtype]


@dataclass(eq=False)
class System:
    """``L = M^-1 K`` in float64.

    Attributes:
        rows, cols, values: The entries of ``K``. Repeated ones add, and are kept apart: summed, the
            diagonal of a stiff Laplacian has already lost its weak edges to rounding.
        mass: The diagonal of ``M``.
        symmetric: Whether ``K`` is symmetric. If not, it is diagonally dominant by rows or by columns.
        degree: ``"in"`` if the rows of ``K`` sum to zero, ``"out"`` if its columns do, else ``None``.
    """

    rows: np.ndarray
    cols: np.ndarray
    values: np.ndarray
    mass: np.ndarray
    symmetric: bool
    degree: str | None = None

    @property
    def size(self) -> int:
        return len(self.mass)

    def assemble(self, values: np.ndarray) -> sp.csr_array:
        matrix = sp.csr_array((values, (self.rows, self.cols)), shape=(self.size, self.size))
        matrix.eliminate_zeros()
        return matrix

    def transpose(self) -> "System":
        """The system of the adjoint ``M^-1 K^T``, with its entries in the same order."""
        degree = {"in": "out", "out": "in", None: None}[self.degree]
        return System(self.cols, self.rows, self.values, self.mass, self.symmetric, degree)

    @cached_property
    def matrix(self) -> sp.csr_array:
        return self.assemble(self.values / self.mass[self.rows])

    def shifted(self, shift: float) -> sp.csr_array:
        return self.matrix + shift * sp.eye_array(self.size, format="csr")

    @cached_property
    def bound(self) -> float:
        """The spectrum lies in the disc whose diameter is ``[0, bound]``."""
        diagonal = self.matrix.diagonal()
        if not diagonal.any():
            return 1.0
        bound = 2 * diagonal.max()
        if self.symmetric:  # Collatz-Wielandt bounds on the spectral radius of |L|
            absolute, vector = abs(self.matrix), np.ones(self.size)
            bounds = []
            for _ in range(4):
                image = absolute @ vector
                bounds.append((image / vector).max())
                vector = image / image.max() + 1e-30
            bound = min(bounds) * (1 + 1e-6)
        return float(bound)

    @cached_property
    def typical_rate(self) -> float:
        """The root mean square of the diagonal of ``L``. Unlike ``bound``, a few hubs hardly move it."""
        return float(np.sqrt(np.mean(self.matrix.diagonal() ** 2)))

    @cached_property
    def growth(self) -> float:
        """A bound on the weighted norm of ``exp(-tL)``, which on directed graphs can exceed 1."""
        return 1.0 if self.symmetric else math.sqrt(self.mass.sum() / self.mass.min())

    @cached_property
    def contraction(self) -> Sparse:
        """``I - 2 L / bound``, whose spectrum lies in the unit disc."""
        return Sparse(self.shifted(-self.bound / 2) * (-2 / self.bound))

    @cached_property
    def localised(self) -> "tuple[System, Tensor, Tensor] | None":
        """If neighbours lie far apart in memory: the system renumbered, and the orders that lead there and back."""
        if (gap := self._gap) <= FAR_APART:
            return None
        order = reverse_cuthill_mckee(self.matrix, symmetric_mode=self.symmetric).astype(np.int64)
        new = np.argsort(order)
        system = replace(self, rows=new[self.rows], cols=new[self.cols], mass=self.mass[order])
        system.bound, system.localised = self.bound, None
        return (system, torch.from_numpy(order), torch.from_numpy(new)) if system._gap < RENUMBERED * gap else None

    @property
    def _gap(self) -> float:
        return np.abs(self.rows - self.cols).sum(dtype=float) / max(1, len(self.rows))

    @cached_property
    def uniform(self) -> bool:
        """Whether all nodes weigh the same, so that adjoints are transposes."""
        return bool((self.mass == self.mass[0]).all())

    def weigh(self, x: Tensor, power: float = 1) -> Tensor:
        """``M^power x``, up to a factor common to all nodes."""
        if self.uniform:
            return x
        return x * torch.from_numpy((self.mass / self.mass.mean()) ** power).to(x.dtype)[:, None]

    def norm(self, x: Tensor) -> float:
        """The weighted norm of all columns together, up to the same common factor."""
        return float(torch.linalg.vector_norm(self.weigh(x.double(), 0.5)))

    def multiply(self, y: Tensor, precise: bool) -> Tensor:
        """``L y`` in float64. ``precise`` gains about seven digits where large terms cancel.

        Entries and features are each cut into leading bits and the rest. Leading bits lie on a common
        grid, so their products and sums are exact (Ozaki's splitting).
        """
        if not precise:
            return self._sparse[y.dtype] @ y
        leading = torch.from_numpy(_leading_bits(y.numpy(), np.abs(y.numpy()).max(axis=0)))
        exact = sum(part[y.dtype] @ leading for part in self._slices)
        return exact / torch.from_numpy(self.mass)[:, None] + self._sparse[y.dtype] @ (y - leading)

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """``left @ right.T`` at the entries of ``K``."""
        pattern, position = self._pattern
        product = torch.sparse.sampled_addmm(pattern[torch.float64], left.double(), right.double().T, beta=0)
        return product.values()[torch.from_numpy(position)]

    @cached_property
    def _sparse(self) -> Sparse:
        return Sparse(self.matrix)

    @cached_property
    def _slices(self) -> list[Sparse]:
        slices: list[Sparse] = []
        rest = self.values
        while len(slices) < 2 and rest.any():
            leading = _leading_bits(rest, np.bincount(self.rows, np.abs(rest)).max())
            slices.append(Sparse(self.assemble(leading)))
            rest = rest - leading
        return [*slices, Sparse(self.assemble(rest))]

    @cached_property
    def _pattern(self) -> tuple[Sparse, np.ndarray]:
        _, position = np.unique(self.rows.astype(np.int64) * self.size + self.cols, return_inverse=True)
        return Sparse(self.assemble(np.ones_like(self.values))), position


def _leading_bits(values: np.ndarray, largest: np.ndarray | float) -> np.ndarray:
    unit = np.ldexp(1.0, np.maximum(np.frexp(largest)[1] - 25, -1000))
    return np.round(values / unit) * unit
