import copy
import math
import pickle

import numpy as np
import pytest
import scipy.linalg
import torch
from torch_geometric.data import Data
from torch_geometric.utils import get_laplacian, grid, remove_self_loops

from crossres.filters import Heat, Resolvent, SolverError
from crossres.graph import CharacteristicOperator, Laplacian

EDGES = torch.tensor([[0, 0, 1, 2, 2], [1, 1, 2, 2, 0]])  # a repeated edge and a loop; node 3 is isolated
WEIGHT = torch.tensor([1.0, 2.0, 5.0, 7.0, 4.0])
MASS = torch.tensor([1.0, 2.0, 4.0, 8.0])
ADJACENCY = np.array([[0, 0, 4, 0], [3, 0, 0, 0], [0, 5, 0, 0], [0, 0, 0, 0]])
FILTERS = [Resolvent(2.0, 2), Heat(0.3)]
BACKENDS = ["auto", "polynomial", "factor", "iterative"]


def features(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def mesh(side):
    return remove_self_loops(grid(side, side)[0])[0]


@pytest.mark.parametrize(("degree", "diagonal"), [("in", [4, 3, 5, 0]), ("out", [3, 5, 4, 0])])
def test_the_matrix_by_hand(degree, diagonal):
    L = Laplacian.from_data(Data(edge_index=EDGES, edge_weight=WEIGHT, node_weight=MASS, num_nodes=4), degree)
    assert (L.num_nodes, L.directed, L.degree) == (4, True, degree)
    np.testing.assert_array_equal(L.adjacency.toarray(), ADJACENCY)
    np.testing.assert_allclose(L.matrix.toarray(), (np.diag(diagonal) - ADJACENCY) / MASS.numpy()[:, None])


@pytest.mark.parametrize("f", FILTERS)
@pytest.mark.parametrize("degree", ["in", "out"])
def test_the_adjoint_is_taken_in_the_weighted_inner_product(f, degree):
    L, (x, y) = Laplacian(EDGES, WEIGHT, MASS, degree=degree), features(2, 4)
    torch.testing.assert_close((MASS * y) @ f.apply(L, x), (MASS * x) @ f.apply(L.adjoint, y))
    np.testing.assert_array_equal(L.adjoint.adjacency.toarray(), ADJACENCY.T)
    assert L.adjoint.degree != degree


def test_rounding_does_not_make_a_graph_directed():
    pair = torch.tensor([[0, 1], [1, 0]])
    assert not Laplacian(pair, torch.tensor([1.0, 1.0000001])).directed
    assert Laplacian(pair, torch.tensor([1.0, 1.001])).directed


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("size", [0, 1, 5000])
def test_without_edges_filters_scale(backend, size):
    L, x = Laplacian(torch.empty(2, 0, dtype=torch.long), num_nodes=size, backend=backend), features(size, 2)
    torch.testing.assert_close(L.resolvent(x, 2.0, 2), x / 4, atol=1e-5, rtol=0)
    torch.testing.assert_close(L.heat(x), x, atol=1e-5, rtol=0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("f", FILTERS)
def test_any_shape_layout_and_type_of_features(backend, f):
    L, x = Laplacian(mesh(3), backend=backend), features(2, 3, 9).permute(2, 0, 1)
    before, y = x.clone(), L.apply(f, x)
    torch.testing.assert_close(x, before)
    torch.testing.assert_close(L.apply(f, x[:, 1, 2]), y[:, 1, 2])
    torch.testing.assert_close(L.apply(f, x.bfloat16()), y.bfloat16(), atol=0.02, rtol=0)
    assert not L.apply(f, torch.zeros(9)).any()
    assert L.apply(f, torch.full((9,), math.nan)).isnan().all()


def test_power_zero_and_time_zero_are_the_identity():
    for L in (Laplacian(EDGES, WEIGHT, MASS), Laplacian(mesh(2))):
        torch.testing.assert_close(L.resolvent(features(4), power=0), features(4))
        torch.testing.assert_close(L.heat(features(4), t=0), features(4))


def test_one_factorisation_serves_all_powers_passes_and_epochs(monkeypatch):
    from crossres.filters import factor

    calls, factors = [], factor.SparseFactors
    monkeypatch.setattr(factor, "SparseFactors", lambda *parts: calls.append(1) or factors(*parts))
    L = Laplacian(mesh(20), node_weight=torch.full((400,), 1e-3))
    for power in (1, 2, 1):
        L.resolvent(features(400).requires_grad_(), power=power).sum().backward()
    assert len(calls) == 1


def test_a_used_operator_can_be_copied_and_pickled():
    L, x = Laplacian(EDGES, WEIGHT, MASS, backend="factor"), features(4)
    expected = L.adjoint.resolvent(x)
    for other in (copy.deepcopy(L), pickle.loads(pickle.dumps(L))):
        torch.testing.assert_close(other.adjoint.resolvent(x), expected)


def test_trained_weights_cannot_go_stale_unnoticed():
    weight = torch.nn.Parameter(WEIGHT.clone())
    L = Laplacian(EDGES, weight, MASS)
    for _ in range(2):
        L.resolvent(features(4)).sum().backward()
    torch.optim.SGD([weight], lr=0.1).step()
    with pytest.raises(ValueError, match="weights have changed"):
        L.resolvent(features(4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"edge_weight": -WEIGHT}, r"edge_weight\[0\] is negative"),
        ({"edge_weight": WEIGHT * math.nan}, r"edge_weight\[0\] is NaN"),
        ({"edge_weight": WEIGHT * math.inf}, r"edge_weight\[0\] is infinite"),
        ({"edge_weight": WEIGHT[:3]}, r"edge_weight must have shape \(5,\)"),
        ({"edge_weight": WEIGHT.tolist()}, "edge_weight must be a real tensor"),
        ({"edge_weight": WEIGHT.double() * 2e307}, "overflows"),
        ({"node_weight": MASS - 1}, r"node_weight\[0\] is zero"),
        ({"node_weight": MASS[:, None]}, r"node_weight must have shape \(4,\)"),
        ({"num_nodes": 5}, r"node_weight must have shape \(5,\)"),
        ({"num_nodes": -1}, "num_nodes must be a non-negative integer"),
        ({"edge_index": EDGES - 1}, "negative index -1"),
        ({"edge_index": EDGES + 2}, "index 4, out of range for 4 nodes"),
        ({"edge_index": EDGES.T}, r"must have shape \(2, E\)"),
        ({"edge_index": EDGES.float()}, "must hold integers"),
        ({"degree": "both"}, "degree must be"),
        ({"backend": "fast"}, "backend must be"),
        ({"tol": 0.0}, "tol must be"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        Laplacian(**{"edge_index": EDGES, "edge_weight": WEIGHT, "node_weight": MASS} | change)


@pytest.mark.parametrize(("x", "cause"), [(torch.ones(5, 2), "has 3 nodes"), (EDGES[0, :3], "floating-point")])
def test_bad_features_are_refused(x, cause):
    with pytest.raises(ValueError, match=cause):
        Laplacian(EDGES).heat(x)


@pytest.mark.parametrize("normalization", ["sym", "rw"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_an_operator_of_ones_own(normalization, backend):
    index, values = get_laplacian(mesh(4), normalization=normalization, dtype=torch.float64)
    dense = np.zeros((16, 16))
    dense[tuple(index)] = values
    x = features(16, 2)
    operator = CharacteristicOperator(index, values, backend=backend)
    np.testing.assert_allclose(operator.heat(x, 2.0), scipy.linalg.expm(-2 * dense) @ x.numpy(), atol=1e-8)
    np.testing.assert_allclose(operator.resolvent(x), np.linalg.solve(dense + np.eye(16), x), atol=1e-8)


def test_its_entries_get_gradients():
    index, values = get_laplacian(mesh(2), dtype=torch.float64)
    values[index[0] == index[1]] += 1

    def run(values):
        return CharacteristicOperator(index, values, MASS).heat(features(4))

    assert torch.autograd.gradcheck(run, values.requires_grad_(), eps=1e-5)


def test_operators_that_do_not_diffuse_are_refused():
    index = torch.tensor([[0, 0, 1, 1], [0, 1, 0, 1]])
    with pytest.raises(ValueError, match="diagonally dominant"):
        CharacteristicOperator(index, torch.tensor([1.0, 3.0, 2.0, 1.0]))
    with pytest.raises(ValueError, match="positive semi-definite"):
        CharacteristicOperator(index, torch.tensor([0.0, 1.0, 1.0, 0.0]))
    with pytest.raises(SolverError, match="positive semi-definite"):
        CharacteristicOperator(index, torch.tensor([1.0, 3.0, 3.0, 1.0])).heat(features(2))


@pytest.mark.parametrize("f", FILTERS)
def test_cuda_tensors_give_the_same_values_and_gradients(f, gpu):
    results = []
    for device in ("cpu", "cuda"):
        with gpu():
            leaves = [tensor.clone().to(device).requires_grad_() for tensor in (WEIGHT, MASS, features(4, 2))]
            y = Laplacian(EDGES.to(device), *leaves[:2]).apply(f, leaves[2])
            assert y.device.type == device
            results.append([y, *torch.autograd.grad(y.square().sum(), leaves)])
    torch.testing.assert_close(*results, check_device=False)
