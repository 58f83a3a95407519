import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from crossres.filters import Filter, Heat, Resolvent
from crossres.graph import Laplacian

FILTERS = {"resolvent": lambda shift: Resolvent(shift, 2), "heat": Heat}


def leaves(graph):
    tensors = graph.features(), graph.edge_weight, graph.node_weight, torch.tensor(0.6, dtype=torch.float64)
    return [tensor.clone().requires_grad_() for tensor in tensors]


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("kind", ["undirected", "in", "out"])
@pytest.mark.parametrize("backend", ["dense", "polynomial", "factor", "iterative"])
def test_gradcheck(Graph, name, kind, backend):
    graph = Graph.random(5, 2.0, kind)

    def run(x, edge_weight, node_weight, scale):
        operator = Laplacian(graph.edge_index, edge_weight, node_weight, degree=graph.degree, backend=backend)
        return operator.apply(FILTERS[name](scale), x)

    torch.manual_seed(0)
    assert gradcheck(run, leaves(graph), eps=1e-5, fast_mode=True)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("heavy", [1.0, 1e3])
def test_gradients_on_a_larger_graph_match_dense_autograd(Graph, name, heavy):
    graph = Graph.random(260, heavy)
    graph.edge_weight[[3, 523]] = 0  # an absent edge has a gradient too
    inputs = x, edge_weight, node_weight, scale = leaves(graph)
    source, target = graph.edge_index
    adjacency = x.new_zeros(260, 260).index_put((target, source), edge_weight, accumulate=True)
    dense = (adjacency.sum(1).diag() - adjacency) / node_weight[:, None]
    if name == "heat":
        expected = torch.linalg.matrix_exp(-scale * dense) @ x
    else:
        expected = torch.linalg.matrix_power(dense + scale * torch.eye(260).double(), -2) @ x
    found = Laplacian(graph.edge_index, edge_weight, node_weight).apply(FILTERS[name](scale), x)
    gradients = (torch.autograd.grad(y.sin().sum(), inputs) for y in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).norm() <= 1e-5 * theirs.norm()


@pytest.mark.parametrize("kind", ["undirected", "in"])
def test_the_time_derivative_survives_stiffness(Graph, kind):
    graph = Graph.random(8, 1e10, kind)
    x, t = graph.features(), torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    graph.laplacian().heat(x, t).square().sum().backward()
    before, after = ((graph.heat(0.5 + step) @ x).square().sum() for step in (-1e-5, 1e-5))
    assert t.grad.item() == pytest.approx((after - before).item() / 2e-5, rel=1e-4)


@pytest.mark.parametrize("name", FILTERS)
def test_the_backward_pass_keeps_no_iterates(Graph, name):
    graph = Graph.random(30, 30.0)
    x, edge_weight, node_weight, scale = leaves(graph)
    operator = Laplacian(graph.edge_index, edge_weight, node_weight, backend="polynomial")
    shapes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: shapes.append(saved.shape), lambda _: None):
        operator.apply(FILTERS[name](scale), x)
    assert 0 < shapes.count(x.shape) <= 4


@pytest.mark.parametrize("f", [Resolvent(), Heat()])
def test_features_have_second_derivatives_and_weights_refuse_them(Graph, f):
    graph = Graph.random(5)
    x, edge_weight, *_ = leaves(graph)
    assert gradgradcheck(lambda x: graph.laplacian().apply(f, x), x, fast_mode=True)
    y = Laplacian(graph.edge_index, edge_weight, graph.node_weight).apply(f, x)
    with pytest.raises(NotImplementedError, match="create_graph"):
        torch.autograd.grad(y.sum(), edge_weight, create_graph=True)


@pytest.mark.parametrize("f", [Resolvent(), Heat()])
@pytest.mark.parametrize("kind", ["undirected", "out"])
@pytest.mark.parametrize("size", [12, 300])
def test_torch_func_maps_and_differentiates_features(Graph, f, kind, size):
    graph = Graph.random(size, 5.0, kind)
    operator, stack = graph.laplacian(), torch.stack([graph.features(), graph.features().cos()])

    def loss(x):
        return operator.apply(f, x).square().sum()

    def unprepared_loss(x):
        return graph.laplacian().apply(f, x).square().sum()

    found = torch.func.vmap(torch.func.grad(loss))(stack)
    expected = [torch.autograd.grad(loss(x), x)[0] for x in stack.requires_grad_()]
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-5, rtol=0)
    torch.testing.assert_close(torch.func.grad(unprepared_loss)(stack[0].detach()), expected[0], atol=1e-5, rtol=0)
    torch.testing.assert_close(torch.func.jacfwd(loss)(stack[0].detach()), expected[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("f", [Resolvent(), Heat()])
@pytest.mark.parametrize("kind", ["undirected", "in"])
@pytest.mark.parametrize("size", [12, 300])
def test_an_operator_first_used_for_inference_still_trains(Graph, f, kind, size):
    graph = Graph.random(size, 1e4, kind)
    operator, x = graph.laplacian(), graph.features().requires_grad_()
    with torch.inference_mode():
        operator.apply(f, x)
    found, expected = (torch.autograd.grad(L.apply(f, x).sum(), x) for L in (operator, graph.laplacian()))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("moving", ["shift", "time", "edge_weight"])
def test_forward_mode_refuses_what_it_would_take_for_constant(Graph, moving):
    graph = Graph.random(12)
    functions = {
        "shift": lambda x, scale: graph.laplacian().resolvent(x, scale),
        "time": lambda x, scale: graph.laplacian().heat(x, scale),
        "edge_weight": lambda x, scale: Graph(graph.edge_index, scale * graph.edge_weight, None).laplacian().heat(x),
    }
    point = graph.features(), torch.tensor(2.0, dtype=torch.float64)
    with pytest.raises(NotImplementedError, match=moving):
        torch.func.jvp(functions[moving], point, point)


@pytest.mark.parametrize("own", [False, True])
def test_torch_func_refuses_a_parameter_that_it_would_take_for_constant(Graph, own):
    graph = Graph.random(12)

    def loss(scale):
        class Pole(Filter):
            def __call__(self, z):
                return 1 / (z + scale)

        return graph.laplacian().apply(Pole() if own else Heat(scale), graph.features()).square().sum()

    scale = torch.tensor(2.0, dtype=torch.float64)
    with pytest.raises(NotImplementedError):
        torch.func.grad(loss)(scale)
    with pytest.raises(NotImplementedError):
        torch.func.jvp(loss, (scale,), (scale,))
