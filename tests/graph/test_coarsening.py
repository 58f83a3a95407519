import numpy as np
import pytest
import scipy.linalg
import torch
from torch_geometric.data import Batch, Data

from crossres.graph import coarsen

CLUSTER = np.array([0, 0, 0, 1, 1, 1, 1, 2])
INSIDE = CLUSTER[:, None] == CLUSTER


def graph(adjacency, mass=None):
    target, source = np.nonzero(adjacency)
    return Data(
        edge_index=torch.tensor(np.stack([source, target])),
        edge_weight=torch.tensor(adjacency[target, source], dtype=torch.float64),
        node_weight=None if mass is None else torch.tensor(mass),
        num_nodes=len(adjacency),
    )


def laplacian(data, degree):
    adjacency = np.zeros((data.num_nodes, data.num_nodes))
    adjacency[data.edge_index[1].numpy(), data.edge_index[0].numpy()] = data.edge_weight.numpy()
    degrees = adjacency.sum(1 if degree == "in" else 0)
    return (np.diag(degrees) - adjacency) / data.node_weight.numpy()[:, None]


def maps(result):
    fine, coarse = (torch.eye(n).double() for n in (len(result.cluster), result.graph.num_nodes))
    return result.down(fine).numpy(), result.up(coarse).numpy()


def test_undirected_weights_add_and_features_average():
    rng = np.random.default_rng(0)
    adjacency, mass, x = rng.random((8, 8)), rng.uniform(1, 3, 8), rng.normal(size=(8, 2))
    adjacency += adjacency.T
    data = graph(adjacency, mass)
    data.x = torch.tensor(x)
    result = coarsen(data, 10 * CLUSTER - 4)

    member = np.eye(3)[CLUSTER]
    expected = graph(member.T @ adjacency @ member, member.T @ mass)
    np.testing.assert_allclose(laplacian(result.graph, "in"), laplacian(expected, "in"))
    np.testing.assert_allclose(result.graph.node_weight, expected.node_weight)
    np.testing.assert_allclose(result.graph.x[1], np.average(x[3:7], axis=0, weights=mass[3:7]))
    np.testing.assert_allclose(maps(result)[1], member)
    weights = dict(zip(map(tuple, result.graph.edge_index.T.tolist()), result.graph.edge_weight, strict=True))
    assert all(weights[j, i] == weight and i != j for (i, j), weight in weights.items())


@pytest.mark.parametrize("degree", ["in", "out"])
@pytest.mark.parametrize("by_threshold", [False, True])
def test_directed_coarsening_is_the_limit_of_strong_edges(degree, by_threshold):
    rng = np.random.default_rng(1)
    strong, weak = rng.uniform(1, 4, (8, 8)) * INSIDE, rng.random((8, 8)) * ~INSIDE
    strong[3:6, 6] = 0  # node 6 only listens to its cluster
    mass = rng.uniform(1, 3, 8)
    data = graph(1e7 * strong + weak, mass)
    result = coarsen(data, threshold=10, degree=degree) if by_threshold else coarsen(data, CLUSTER, degree=degree)
    down, up = maps(result)

    projection = scipy.linalg.expm(-100 * laplacian(graph(strong, mass), degree))
    np.testing.assert_allclose(up @ down, projection, atol=1e-10)
    np.testing.assert_allclose(down @ up, np.eye(3), atol=1e-12)
    fine, coarse = laplacian(data, degree), laplacian(result.graph, degree)
    np.testing.assert_allclose(
        np.linalg.inv(fine + np.eye(8)), up @ np.linalg.inv(coarse + np.eye(3)) @ down, atol=1e-6
    )


def test_overlapping_reaches_are_refused():
    collider = Data(edge_index=torch.tensor([[0, 1], [2, 2]]), num_nodes=3)
    with pytest.raises(ValueError, match=r"nodes 0 and 1 .* overlapping reaches"):
        coarsen(collider, threshold=1)
    np.testing.assert_allclose(maps(coarsen(collider, threshold=1, degree="out"))[1], [[0], [0], [3]])


def test_graph_without_edges():
    result = coarsen(Data(num_nodes=3), [1, 0, 1])
    assert result.graph.node_weight.tolist() == [1, 2]
    assert result.graph.num_edges == 0
    assert result.down(torch.tensor([1, 5, 2])).tolist() == [5, 1.5]


def test_batches_stay_apart():
    edge = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=2)
    batch = Batch.from_data_list([edge, edge])
    assert coarsen(batch, threshold=1).graph.batch.tolist() == [0, 1]
    with pytest.raises(ValueError, match="spans two graphs"):
        coarsen(batch, [0, 1, 1, 2])


def test_maps_are_differentiable_and_check_shapes():
    result = coarsen(graph(np.ones((8, 8))), CLUSTER)
    x = torch.linspace(0, 1, 16).double().reshape(8, 2).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: result.up(result.down(x)), x)
    with pytest.raises(ValueError, match="3 coarse nodes"):
        result.up(x)
    with pytest.raises(ValueError, match="8 fine nodes"):
        result.down(x[:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either cluster or threshold"),
        ({"cluster": CLUSTER, "threshold": 1.0}, "either cluster or threshold"),
        ({"cluster": [0, 1]}, "one label for each of 8"),
        ({"cluster": CLUSTER / 2}, "integers"),
        ({"threshold": float("nan")}, "positive"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        coarsen(graph(np.ones((8, 8))), **arguments)
