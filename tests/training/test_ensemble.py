"""Ensembles: each member learns as it would alone, and their mean predicts."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import crossres
from crossres.training.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("undrawn")


def member(checkpoint, number):
    """The checkpoint of a lone network with that member's weights."""
    prefix = f"network.networks.{number}."
    state = {name.replace(prefix, "network."): value for name, value in checkpoint.state.items()}
    state = {name: value for name, value in state.items() if not name.startswith("network.networks.")}
    blueprint = replace(checkpoint.blueprint, model=checkpoint.blueprint.model | {"members": 1})
    return replace(checkpoint, blueprint=blueprint, state=state)


@pytest.mark.parametrize("model", ["ltf_sharp_moments", "gcn"])
def test_members_learn_as_if_alone_and_their_mean_predicts(model, run, small_file, tmp_path):
    paths = []
    for count in (1, 3):
        run(f"model={model}", f"+model.members={count}", "protocol=high", "trainer.max_epochs=1", out=str(count))
        paths.append(next((tmp_path / str(count)).rglob("*.ckpt")))
    alone, ensemble = map(Checkpoint.load, paths)
    torch.testing.assert_close(member(ensemble, 0).state, alone.state, atol=1e-4, rtol=1e-4)
    predictions = []
    for number in range(3):
        member(ensemble, number).save(tmp_path / "member.ckpt")
        predictions.append(crossres.predict(tmp_path / "member.ckpt", small_file))
    assert np.std(predictions, 0).mean() > 0.01
    np.testing.assert_allclose(crossres.predict(paths[1], small_file), np.mean(predictions, 0), atol=1e-3)


@pytest.mark.parametrize("members", ["0", "1.5", "many"])
def test_members_must_be_a_count(members, run, capsys):
    run("model=gcn", "protocol=low", f"+model.members={members}", status=1)
    assert "model.members" in capsys.readouterr().err
