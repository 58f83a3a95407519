"""What every experiment gets from `crossres run`: one plan a job, and no setting without an effect."""

import pytest
import torch

from crossres.experiments import theory
from crossres.training.devices import training_device

pytestmark = pytest.mark.usefixtures("undrawn")
THEORY = ["experiment=theory", "experiment.case=one_way", "logger=none"]


def test_a_job_is_planned_once(run, monkeypatch):
    planned, plan = [], theory.plan
    monkeypatch.setattr(theory, "plan", lambda config: planned.append(config) or plan(config))
    assert len(run("trainer.accelerator=gpu", base=THEORY)) and len(planned) == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer.lr=0.5", "trainer.lr has no effect on theory"),
        ("+data.colour=red", "data.colour has no effect"),
        ("model=gcn", "model has no effect"),
        ("+experiment.cases=2", "there is no setting experiment.cases; choose from name, case"),
        ("+logger.tags=[a]", "there is no setting logger.tags"),
        ("+protocol.test=low", "there is no setting protocol.test"),
        ("+seeds=3", "there is no setting seeds"),
        ("~logger.mode", "logger.mode cannot be removed"),
        ("trainer.lr=interval(0,1)", "hydra/sweeper=optuna"),
        ("trainer.lr=[", "no viable alternative"),
    ],
)
def test_a_setting_without_effect_is_refused_in_one_line(run, capsys, override, message):
    assert run(override, base=THEORY, status=1) is None
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_gpu_job_is_submitted_from_a_host_without_one(run, monkeypatch):
    launched = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("crossres.cli.run._launch", lambda worker, arguments: launched.append(arguments) or 0)
    run("model=gcn", "protocol=low", "trainer.accelerator=gpu", "hydra/launcher=slurm", status=1)  # no node runs it
    assert len(launched) == 1


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert training_device("auto") == torch.device("cpu")
    with pytest.raises(ValueError, match="sees no CUDA device"):
        training_device("gpu")


@pytest.mark.parametrize(("capability", "advice"), [((6, 1), "an older CUDA"), ((12, 0), "a newer CUDA")])
def test_a_gpu_without_kernels_says_what_to_install(monkeypatch, capability, advice):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore")

    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a"])
    with pytest.raises(ValueError, match=advice):
        training_device("auto")
