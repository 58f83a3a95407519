import numpy as np
import pytest
import torch
from scipy.sparse.linalg import spsolve

from crossres.filters.compiled import compiled
from crossres.filters.factor import Factoriser
from crossres.filters.system import SolverError, System


@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("columns", [2, 16, 70])
@pytest.mark.parametrize(("dtype", "tol"), [(torch.float64, 1e-12), (torch.float32, 1e-4)])
def test_substitution_equals_scipy(Graph, kind, columns, dtype, tol):
    system = Graph.random(200, 10.0, kind).laplacian()._engine.system
    x = torch.randn(200, columns, dtype=dtype)
    x[0, 1] = torch.nan
    factorise = Factoriser(system)
    for shift, factors in {
        shift: factorise(shift) for shift in (0.5, 3.0)
    }.items():  # the second leaves the first alone
        found, expected = factors(x), spsolve(system.shifted(shift), x.double().numpy())
        assert found.dtype == dtype and found[0, 1].isnan()
        np.testing.assert_allclose(np.delete(found.numpy(), 1, 1), np.delete(expected, 1, 1), atol=tol)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("earlier", [[], [1.0]])
def test_a_singular_shift_is_refused(symmetric, earlier):
    pair = System(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([1.0, -1, -1, 1]), np.ones(2), symmetric)
    factorise = Factoriser(pair)
    for shift in earlier:
        factorise(shift)
    with pytest.raises(SolverError, match="singular"):
        factorise(1e-20)
    assert factorise(1.0)(torch.tensor([[3.0], [0.0]])).flatten().tolist() == pytest.approx([2, 1])


def test_loops_compile_where_nothing_can_be_cached():
    assert compiled(eval("lambda x: x + 1"))(1) == 2  # a function without a file has no place for its cache
