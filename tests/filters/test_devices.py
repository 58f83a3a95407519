"""Parameters on a GPU meet the solvers' points on the CPU."""

import pytest
import torch

from crossres.filters import Filter, Heat, Resolvent


class Poles(Filter):
    def __init__(self, shifts):
        self.shifts = [shifts]

    def __call__(self, z):
        assert z.device == self.shifts[0].device
        return (1 / (z[:, None] + self.shifts[0])).sum(-1)


@pytest.mark.parametrize("build", [Heat, Resolvent, Poles])
@pytest.mark.parametrize("kind", ["undirected", "in"])
def test_gradients_reach_parameters_on_a_gpu(Graph, build, kind, gpu):
    graph, gradients = Graph.random(12, 10.0, kind), []
    for device in ("cpu", "cuda"):
        with gpu():
            scale = torch.tensor(0.7, dtype=torch.float64, device=device, requires_grad=True)
            y = graph.laplacian().apply(build(scale), graph.features().to(device))
            gradients.append(torch.autograd.grad(y.square().sum(), scale))
    torch.testing.assert_close(*gradients, check_device=False)
