"""Two graphs, and the maps that identify their signals."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from torch_geometric.data import Data

from crossres.analysis.norms import filter_operator, is_exact, operator_norm, orthonormal
from crossres.analysis.verdicts import HypothesisError
from crossres.filters import Filter, Heat
from crossres.graph import Coarsening, Laplacian


class GraphPair:
    """The setting of Definition 3.1: Laplacians ``L`` and ``L~``, and maps ``J`` and ``J~`` between them.

    Args:
        source: ``L``, or a PyG graph, which gives its in-degree Laplacian.
        target: ``L~``, likewise.
        forward: ``J``, a dense or SciPy sparse matrix that takes signals on ``source`` to ``target``. By
            default both graphs have the same nodes, and both maps are the identity.
        backward: ``J~``, the way back. Only two-way comparisons need it.
        exact: Whether norms come from dense matrices or are estimated. By default they are exact up to 400
            nodes.
    """

    def __init__(
        self,
        source: Laplacian | Data,
        target: Laplacian | Data,
        forward: Any = None,
        backward: Any = None,
        exact: bool | None = None,
    ) -> None:
        self.source, self.target = as_laplacian(source), as_laplacian(target)
        n, m = self.source.num_nodes, self.target.num_nodes
        if min(n, m) == 0:
            raise ValueError("cannot compare a graph without nodes")
        if forward is None:
            if n != m or backward is not None:
                raise ValueError(f"give the map `forward` between these graphs of {n} and {m} nodes")
            forward = backward = sp.eye_array(n)
        self.forward = _as_map(forward, (m, n), "forward")
        self._backward = None if backward is None else _as_map(backward, (n, m), "backward")
        self.exact = is_exact(self.source, self.target, exact=exact)
        self._curve: dict[tuple[float, bool], float] = {}

    @classmethod
    def from_coarsening(cls, fine: Data, coarsening: Coarsening, exact: bool | None = None) -> Self:
        """A graph and its coarsening, with ``J = down`` and ``J~ = up``."""
        source, target = (as_laplacian(graph, coarsening.degree) for graph in (fine, coarsening.graph))
        cluster = coarsening.cluster.cpu().numpy()
        down, up = (
            sp.csr_array((weight.cpu().numpy(), (cluster, np.arange(len(cluster)))))
            for weight in (coarsening.down_weight, coarsening.up_weight)
        )
        return cls(source, target, down, up.T, exact)

    @property
    def backward(self) -> sp.csr_array:
        if self._backward is None:
            raise HypothesisError("this needs the map `backward`, and the pair has none")
        return self._backward

    @property
    def same_nodes(self) -> bool:
        """Whether ``J`` is the identity, and the node weights agree."""
        return np.array_equal(self.source.mass, self.target.mass) and is_identity(self.forward)

    def reversed(self) -> Self:
        """The same graphs, seen from ``target``."""
        return type(self)(self.target, self.source, self.backward, self.forward, self.exact)

    def norm(self, operator: LinearOperator) -> float:
        return operator_norm(operator, self.exact)

    def round_trip(self, f: Filter) -> LinearOperator:
        """``J~ f(L~) J``, in orthonormal coordinates."""
        back = aslinearoperator(orthonormal(self.backward, self.target, self.source))
        return back @ filter_operator(f, self.target) @ self._there()

    def difference(self, f: Filter, two_way: bool) -> LinearOperator:
        """``f(L) - J~ f(L~) J`` or ``J f(L) - f(L~) J``, in orthonormal coordinates."""
        if two_way:
            return filter_operator(f, self.source) - self.round_trip(f)
        there = self._there()
        return there @ filter_operator(f, self.source) - filter_operator(f, self.target) @ there

    def eta(self, t: float, two_way: bool = True) -> float:
        """The norm of the difference for ``exp(-t z)``. It is kept, since searches and bounds share times."""
        if (t, two_way) not in self._curve:
            self._curve[t, two_way] = self.norm(self.difference(Heat(t), two_way))
        return self._curve[t, two_way]

    def commutator(self) -> sp.csr_array:
        """``J L - L~ J``, in orthonormal coordinates."""
        matrix = self.forward @ self.source.matrix - self.target.matrix @ self.forward
        return orthonormal(matrix, self.source, self.target)

    def _there(self) -> LinearOperator:
        return aslinearoperator(orthonormal(self.forward, self.source, self.target))


def as_laplacian(graph: Laplacian | Data, degree: str = "in") -> Laplacian:
    if not isinstance(graph, Laplacian | Data):
        raise ValueError(f"expected a Laplacian or a PyG graph, got {type(graph).__name__}")
    return graph if isinstance(graph, Laplacian) else Laplacian.from_data(graph, degree)


def is_identity(matrix: sp.csr_array) -> bool:
    rows, columns = matrix.shape
    return rows == columns and bool(abs(matrix - sp.eye_array(rows)).max() < 1e-9)


def _as_map(matrix: Any, shape: tuple[int, int], name: str) -> sp.csr_array:
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    if matrix.shape != shape:
        raise ValueError(f"{name} must have shape {shape} for these graphs, got {matrix.shape}")
    result = sp.csr_array(matrix, dtype=np.float64)
    if not np.isfinite(result.data).all():
        raise ValueError(f"{name} holds NaN or infinite entries")
    return result
