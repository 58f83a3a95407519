import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import eigsh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from crossres import Laplacian, coarsen, from_mesh


def sphere(count):
    """A Fibonacci lattice."""
    height, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    radius = np.sqrt(1 - height**2)
    pos = np.stack([radius * np.cos(angle), radius * np.sin(angle), height], 1)
    return pos, ConvexHull(pos).simplices


def grid(side, shear=0.0):
    node = np.arange(side**2).reshape(side, side)
    a, b, c, d = (part.ravel() for part in (node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]))
    x, y = np.divmod(node.ravel(), side)
    return np.stack([x + shear * y, y, 0 * x], 1), np.concatenate([np.stack([a, b, c], 1), np.stack([a, c, d], 1)])


def adjacency(graph):
    return sp.csr_array((graph.edge_weight.numpy(), tuple(graph.edge_index.numpy())), [graph.num_nodes] * 2)


def spectrum(graph, count):
    weights, mass = adjacency(graph), sp.diags_array(graph.node_weight.numpy())
    start = np.random.default_rng(0).random(graph.num_nodes)
    return np.sort(eigsh(sp.diags_array(weights.sum(axis=1)) - weights, count, mass, sigma=-1, v0=start)[0])


def test_the_spheres_eigenvalues_converge_with_the_square_of_the_edge_length():
    exact = np.repeat([2, 6, 12], [3, 5, 7])
    errors = [np.abs(spectrum(from_mesh(*sphere(n)), 16)[1:] / exact - 1).max() for n in (250, 1000, 4000)]
    assert np.diff(np.log2(errors)) == pytest.approx(-2, abs=0.25)
    assert errors[-1] < 0.005


def test_an_acute_triangle_has_its_cotangents():
    graph = from_mesh([[0.0, 0.0], [4.0, 0.0], [1.0, 3.0]], [[0], [1], [2]])
    np.testing.assert_allclose(12 * adjacency(graph).toarray(), [[0, 3, 6], [3, 0, 2], [6, 2, 0]], rtol=1e-5)
    assert graph.node_weight.tolist() == [2, 2, 2]


def test_obtuse_triangles_give_positive_weights_that_keep_linear_functions():
    pos, face = grid(12, shear=1.3)
    weights = adjacency(from_mesh(pos, face))
    inner = np.arange(144).reshape(12, 12)[3:-3, 3:-3].ravel()
    assert weights.data.min() > 0
    np.testing.assert_allclose((weights @ pos - weights.sum(axis=1)[:, None] * pos)[inner], 0, atol=1e-9)


@pytest.mark.parametrize("mesh", [sphere(200), grid(12)], ids=["sphere", "cocircular quads"])
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_unit_and_placement_do_not_matter(mesh, unit):
    pos, face = mesh
    graph = from_mesh(pos, face)
    moved = from_mesh(unit * (Rotation.from_rotvec([1.0, 2.0, 3.0]).apply(pos) + 7), torch.tensor(face.T))
    assert abs(adjacency(graph) - adjacency(moved)).max() < 1e-8
    torch.testing.assert_close(moved.node_weight / unit**2, graph.node_weight)
    assert torch.equal(coarsen(graph, keep=0.1).cluster, coarsen(moved, keep=0.1).cluster)


def test_repeated_faces_count_once():
    pos, face = sphere(50)
    clean, repeated = from_mesh(pos, face), from_mesh(pos, np.concatenate([face, face[:9, ::-1], [[0, 0, 1]]]))
    assert abs(adjacency(clean) - adjacency(repeated)).max() < 1e-12
    torch.testing.assert_close(clean.node_weight, repeated.node_weight)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rough_mesh_diffuses_like_the_clean_one(dtype):
    pos, face = sphere(500)
    a, b, _ = face[0]
    middle = (pos[a] + pos[b]) / 2
    extra = [middle, pos[a], 1.01 * middle, 1.1 * pos[7], *(5 + 0.01 * np.eye(3))]  # vertex 503 is in no face
    flat, collapsed, fin, island = [a, b, 500], [a, 501, b], [a, b, 502], [504, 505, 506]
    rough = from_mesh(np.vstack([pos, *extra]).astype(dtype), np.vstack([face, flat, collapsed, fin, island]))
    assert rough.num_nodes == 507 and rough.edge_weight.dtype == rough.pos.dtype
    assert rough.node_weight.sum() == pytest.approx(4 * np.pi, rel=0.01)

    heat = Laplacian.from_data(rough).heat(rough.pos, 0.5)
    torch.testing.assert_close(heat[:504], rough.pos[[*range(503), 7]] / np.e, atol=0.03, rtol=0)
    torch.testing.assert_close(heat[504:], rough.pos[504:].mean(0).expand(3, 3), atol=5e-4, rtol=0)
    assert coarsen(rough, keep=0.1).graph.num_nodes == 51


@pytest.mark.parametrize(
    ("pos", "face", "message"),
    [
        (np.eye(4), [[0, 1, 2]], r"shape \(n, 3\)"),
        (np.diag([1, np.nan, 1]), [[0, 1, 2]], "vertex 1 is not"),
        (np.eye(3), [[0, 1, 3]], "index 3"),
        (np.eye(3), [[0, 1, -1]], "index -1"),
        (np.eye(3), [[0.0, 1.0, 2.0]], "integers"),
        (np.eye(3), [[0, 1, 2, 0]], "triangle"),
        (np.eye(3), np.empty((0, 3), int), "triangle"),
        (np.eye(3), [[0, 1, 1]], "no area"),
        (np.ones((3, 3)), [[0, 1, 2]], "no area"),
    ],
)
def test_bad_meshes(pos, face, message):
    with pytest.raises(ValueError, match=message):
        from_mesh(pos, face)
