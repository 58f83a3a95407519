"""CUDA graphs: their bookkeeping against a stand-in, and their numbers on a real GPU."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from pandas.testing import assert_frame_equal

from crossres.training.replay import Replayed


def test_a_shape_runs_once_is_then_captured_and_later_reads_new_inputs(monkeypatch):
    """The stand-in records nothing, so a replay only shows what lies in the captured call's inputs."""
    called, replays = [], []

    def function(inputs):
        called.append(len(inputs["x"]))
        return inputs["x"]

    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: SimpleNamespace(replay=lambda: replays.append(1)))
    monkeypatch.setattr(torch.cuda, "graph", lambda *_: nullcontext())
    monkeypatch.setattr("crossres.training.replay.MAX_GRAPHS", 1)
    replayed = Replayed()
    for x in map(torch.rand, (3, 3, 4, 3, 4, 4, 3)):
        assert replayed("same", function, {"x": x}).equal(x)
    assert called == [3, 3, 4, 4, 4] and len(replays) == 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("seed", ["0", "[0,1]"])
@pytest.mark.parametrize("model", ["gcn", "sag_m", "lanczos", "ltf_sharp"])
def test_replayed_steps_give_the_same_scores(model, seed, run, undrawn):
    job = f"model={model}", f"seed={seed}", "protocol=high", "trainer.accelerator=gpu", "trainer.lr=0.002"
    assert_frame_equal(run(*job, "trainer.cuda_graphs=true", out="replayed"), run(*job), rtol=1e-2)
