import numpy as np
import pytest
import torch
from scipy.sparse.linalg import spsolve

from crossres.filters.compiled import compiled
from crossres.filters.factor import SparseFactors


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("columns", [2, 16, 70])
@pytest.mark.parametrize(("dtype", "tol"), [(torch.float64, 1e-12), (torch.float32, 1e-4)])
def test_substitution_equals_scipy(Graph, kind, columns, dtype, tol):
    matrix = Graph.random(200, 10.0, kind).laplacian()._engine.system.shifted(0.5)
    x = torch.randn(200, columns, dtype=dtype)
    x[0, 1] = torch.nan
    found, expected = SparseFactors(matrix)(x), spsolve(matrix, x.double().numpy())
    assert found.dtype == dtype and found[0, 1].isnan()
    np.testing.assert_allclose(np.delete(found.numpy(), 1, 1), np.delete(expected, 1, 1), atol=tol)


def test_loops_compile_where_nothing_can_be_cached():
    assert compiled(eval("lambda x: x + 1"))(1) == 2  # a function without a file has no place for its cache
