"""The bookkeeping around CUDA graphs, against a stand-in that reuses its gradient's buffer as they do."""

import torch

from crossres.training.replay import Replayed


def test_each_shape_is_captured_once_and_gradients_add_up(monkeypatch):
    captured = []

    def capture(function, samples, **options):
        captured.append(len(samples[1]["x"]))
        buffer = torch.zeros(())

        class Graphed(torch.autograd.Function):
            @staticmethod
            def forward(ctx, weight, x):
                ctx.x = x
                return function({"weight": weight}, {"x": x})

            @staticmethod
            def backward(ctx, grad):
                return buffer.copy_(grad @ ctx.x).detach(), None

        return lambda state, inputs: Graphed.apply(state["weight"], inputs["x"])

    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)
    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    monkeypatch.setattr("crossres.training.replay.MAX_GRAPHS", 2)
    replayed, weight = Replayed(), torch.ones((), requires_grad=True)
    chunks = [torch.rand(size) for size in (3, 3, 4, 5, 3)]
    for x in chunks:
        replayed(lambda state, inputs: state["weight"] * inputs["x"], {"weight": weight}, {"x": x}).sum().backward()
    assert captured == [3, 4]
    torch.testing.assert_close(weight.grad, torch.cat(chunks).sum())
