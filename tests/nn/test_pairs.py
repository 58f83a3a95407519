"""The compiled loops equal plain torch, in values and gradients, also for a stack of seeds."""

import pytest
import torch
from torch.func import vmap

from crossres.nn import pairs


def score_inputs():
    weights = torch.rand(2, 5, 7, 7) * (torch.rand(2, 5, 7, 7) < 0.7)
    target, source, edge, attention = (torch.randn(2, *shape) for shape in [(5, 7, 37), (5, 7, 37), (37,), (37,)])
    return [target, source, weights, edge, attention]


CASES = {
    "scores": (lambda *inputs: pairs.pair_scores(*inputs) * inputs[2].sign(), score_inputs, [0, 1, 3, 4]),
    "lane_product": (pairs.lane_product, lambda: [torch.randn(2, 4, 5, 41), torch.randn(2, 5, 3, 41)], [0, 1]),
}


@pytest.mark.parametrize("case", CASES)
def test_compiled_loops_equal_torch(case, monkeypatch):
    function, make_inputs, learned = CASES[case]
    inputs, called, loops = make_inputs(), [], pairs._loops
    leaves = [inputs[position].requires_grad_() for position in learned]
    monkeypatch.setattr(pairs, "_loops", lambda name, *arguments: called.append(name) or loops(name, *arguments))
    results = []
    for least_work in (torch.inf, 0):
        monkeypatch.setattr(pairs, "FEW", least_work)
        out = vmap(function)(*inputs)
        results.append([out, *torch.autograd.grad(out.sin().sum(), leaves)])
    assert len(called) == 2
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(function(*(x[1] for x in inputs)), results[0][0][1], atol=1e-4, rtol=1e-4)
