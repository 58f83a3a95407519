"""Parameters on a GPU meet the solvers' points on the CPU. Fake tensors check devices without holding values."""

import pytest
import torch
from torch._subclasses import FakeTensorMode

from crossres.filters import Filter, Heat, Resolvent
from crossres.filters.expansion import _coefficients

# Without a build for CUDA, even fake tensors can leave it but not be sent to it.
ELSEWHERE = "cuda" if torch.backends.cuda.is_built() else "meta"


class Poles(Filter):
    def __init__(self, shifts):
        self.shifts = [shifts]

    def __call__(self, z):
        assert z.device == self.shifts[0].device
        return (1 / (z[:, None] + self.shifts[0])).sum(-1)


@pytest.mark.parametrize(("kind", "name"), [(Heat, "t"), (Resolvent, "shift")])
def test_a_scale_on_cuda_gives_coefficients_on_the_cpu(kind, name):
    f = kind()
    with FakeTensorMode(allow_non_fake_inputs=True):
        vars(f)[name] = torch.ones((), device="cuda")  # past the constructor, which reads its value
        assert f(torch.ones(3)).is_cpu and _coefficients(f, 2.0, True, None, 8).is_cpu


def test_a_users_filter_is_evaluated_beside_its_parameters():
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert _coefficients(Poles(torch.ones(2, device=ELSEWHERE)), 2.0, True, 1.0, 8).is_cpu


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("build", [Heat, Resolvent, Poles])
@pytest.mark.parametrize("kind", ["undirected", "in"])
def test_gradients_reach_parameters_on_a_gpu(Graph, build, kind):
    graph, gradients = Graph.random(12, 10.0, kind), []
    for device in ("cpu", "cuda"):
        scale = torch.tensor(0.7, dtype=torch.float64, device=device, requires_grad=True)
        y = graph.laplacian().apply(build(scale), graph.features().to(device))
        gradients.append(torch.autograd.grad(y.square().sum(), scale))
    torch.testing.assert_close(*gradients, check_device=False)
