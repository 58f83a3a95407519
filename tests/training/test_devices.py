"""A device's memory, precision and waiting. test_gpu_paths.py checks the numbers."""

import gc
import weakref

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

from crossres.experiments import family
from crossres.experiments.grid import Grid
from crossres.experiments.trained import Setup
from crossres.training.dense_store import GPU
from crossres.training.loop import fit
from crossres.training.stack import Stack

pytestmark = pytest.mark.usefixtures("undrawn")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NETWORKS = ["ltf_res", "ltf_exp", "ltf_sharp", "resolvnet", "mpnn_res", "gcn", "arma", "gatv2", "gat", "gin", "sage"]
NETWORKS += ["chebnet", "sag", "sag_m", "bernnet", "ufgnet", "lanczos", "pushnet"]
SHORT = ["protocol=high", "seed=[0,1]", "trainer.lr=0.002"]


@pytest.fixture(scope="module")
def task_on(quick):
    grid = Grid(quick)

    def task_on(device, *overrides, seeds=(0, 1)):
        training, _ = next(Setup(grid.config([*quick, *overrides])).trainings())
        vars(training)["device"] = torch.device(device)
        predictors = [training.blueprint.build(seed).to(device) for seed in seeds]
        return training.task(
            predictors, list(seeds), *map(np.stack, zip(*map(training.split.train_val, seeds), strict=True))
        )

    return task_on


@pytest.mark.parametrize("model", NETWORKS)
def test_an_epoch_never_reads_a_value_back(task_on, model):
    """The meta device holds no values, so it refuses whatever would make the host wait for a GPU."""
    task = task_on("meta", f"model={model}", "model.count_baseline=false")
    assert task.measure(task.data.training_steps(0)[0], draw=0).is_meta
    assert task.measure(next(iter(task.data.val_dataloader())), scored=True).is_meta
    assert all(value.grad.is_meta for value in task.stack.trained() if value.requires_grad)


def test_a_stack_splits_itself_until_it_fits(run, monkeypatch):
    whole, losses, refused = run("model=gcn", *SHORT, out="whole"), Stack.forward, []

    def scarce(stack, inputs, seeds, member):
        """Also fails once in the middle of a step, when some gradients are in place already."""
        if inputs.x[..., 0].numel() > 200 or (stack.values[0].grad is not None and "late" not in refused):
            refused.append("late" if stack.values[0].grad is not None else "early")
            raise torch.OutOfMemoryError
        return losses(stack, inputs, seeds, member)

    monkeypatch.setattr(Stack, "forward", scarce)
    assert_frame_equal(run("model=gcn", *SHORT), whole, rtol=1e-3)
    assert {"early", "late"} == set(refused)


def test_a_graph_that_cannot_fit_fails_the_job(run, monkeypatch, capsys):
    def exhausted(stack, inputs, seeds, member):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setattr(Stack, "forward", exhausted)
    run("model=gcn", *SHORT, status=1)
    assert "Job failed (gcn, seed [0, 1]): out of memory" in capsys.readouterr().err


def test_a_finished_training_frees_its_data_at_once(task_on, tmp_path):
    task = task_on("cpu", "model=gcn")
    batches = weakref.ref(task.data.prepared("high"))
    gc.disable()
    try:
        fit(task, [], None, "gcn", tmp_path / "resume")
        assert batches() is None
    finally:
        gc.enable()


def test_a_resumed_training_counts_the_time_before(task_on, tmp_path):
    saving = "model=gcn", "trainer.save_seconds=1e-9"
    assert fit(task_on("cpu", *saving), [], None, "gcn", tmp_path / "resume") == 0
    assert fit(task_on("cpu", *saving), [], None, "gcn", tmp_path / "resume") > 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("model", ["ltf_res", "ltf_exp", "ltf_sharp"])
def test_bfloat16_does_not_harm_transfer(quick, model, device):
    """Operators are computed in float64, so lower precision adds only its own rounding, not the graph's stiffness."""
    setup = Setup(Grid(quick).config([*quick, f"model={model}"]))
    predictor, index = setup.blueprint.build().to(device), setup.splits[0].test
    views = setup.ladder.original.graphs.deflect(0.9999), setup.ladder.levels["low"].graphs
    with torch.autocast(device, torch.bfloat16):
        fine, coarse = (family.outputs([predictor], view, index)[0].float() for view in views)
    assert (fine - coarse).norm() < 2 * torch.finfo(torch.bfloat16).eps * coarse.norm()


@needs_gpu
def test_a_wide_stack_fits_12_gb(task_on):
    task = task_on("cuda", "model=gatv2", "model.hidden_channels=2048", seeds=range(23))
    torch.cuda.set_per_process_memory_fraction(min(1, 12e9 / torch.cuda.get_device_properties().total_memory))
    try:
        assert (
            task.measure(task.data.step("train", ("high",), np.tile(task.data.train_items, 3)), draw=0).isfinite().all()
        )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert task.data.prepared("high").graphs.store.budget.limit < GPU.limit
