"""Each way to train and test gives the CPU's numbers on a GPU: the machine's own, or else a fake one."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from fake_gpu import fake_gpu
from pytorch_lightning.loggers.logger import DummyLogger
from torch_geometric.data import Data
from torch_geometric.utils import grid, remove_self_loops

import crossres
from crossres.datasets.shapes import fish
from crossres.experiments.grid import Grid
from crossres.experiments.job import plan_of
from crossres.nn.user_code import look_in
from crossres.store import Store
from crossres.training.task import Task

EXAMPLES = str(Path(__file__).parents[2] / "docs/examples")
LADDER = ["experiment=ladder", "data=graphs", "coarsening.keep=[0.5]", "trainer.max_epochs=2"]
NODES = [*LADDER, "data.predict=nodes", "data.task=classification"]
ONE, SPARSE, MANY = (f"data.source=gpu_graphs.{name}" for name in ("one", "sparse", "many"))
MOLECULES = {
    "stacked seeds": ["model=gcn", "seed=[0,1]"],
    "stacked seeds as CUDA graphs": ["model=gatv2", "seed=[0,1]", "trainer.cuda_graphs=true"],
    "Muon as a CUDA graph": ["model=ltf_sharp", "trainer.cuda_graphs=true"],
    "beads that are drawn anew": ["model=ltf_sharp_beads", "coarsening=beads", "protocol.train=[high,0.5]"],
    "an ensemble that skips hydrogens": ["model=ltf_sharp_large", "model.noise=0", "++model.members=2"],
    "one seed": ["model=ltf_res"],
    "seeds in turn, with dropout and patience": ["model=gat", "model.dropout=0.1", "seed=[0,1]", "trainer.patience=1"],
    "closed form": ["model=atom_counts"],
    "closed form with a kernel": ["model=fgsd_sharp_counts"],
    "a user's module": ["model=my_net", "seed=[0,1]"],
    "a user's module on positions": ["model=schnet", "model.num_interactions=1"],
}
GRAPHS = {
    **{f"one graph, {name}": [*NODES, ONE, f"model={name}"] for name in ("ltf_exp", "gatv2", "bernnet", "mpnn_res")},
    **{
        f"sparse features, {name}": [*NODES, SPARSE, f"model={name}", "trainer.select=accuracy"]
        for name in ("gat", "resolvnet", "pushnet", "ufgnet", "lanczos")
    },
    "sparse features, an ensemble": [*NODES, SPARSE, "model=ltf_res", "+model.members=2"],
    "one graph, a user's module": [*NODES, ONE, "model=pyg_sage"],
    "small and large graphs, mixed levels": [*NODES, MANY, "model=gcn", "seed=[0,1]", "protocol.train=[0.5,high]"],
    "meshes, in stages": [*NODES, MANY, "model=ltf_surface", "protocol.train=[0.5,high]", "protocol.stages=[1,1]"],
}


def plane():
    edges, pos = grid(12, 12)
    y = (pos[:, 0] > 5).long()
    x = torch.eye(2)[y] + torch.rand(144, 2, generator=torch.Generator().manual_seed(0)).round()
    return Data(x, remove_self_loops(edges)[0], y=y)


def meshes():
    """Some are too large to be held densely."""
    shapes = [fish(size, seed) for seed, size in enumerate([40, 520, 50, 530, 60, 540])]
    return [crossres.from_mesh(pos, face).update({"y": torch.tensor(y == "body").long()}) for pos, face, y in shapes]


@pytest.fixture
def scores(tmp_path, monkeypatch):
    """Runs a job with live curves, and gives each seed's losses and test scores."""
    module = ModuleType("gpu_graphs")
    module.one, module.many = plane, meshes
    module.sparse = lambda: plane().update({"x": plane().x.to_sparse()})
    monkeypatch.setitem(sys.modules, "gpu_graphs", module)
    monkeypatch.setattr(sys, "path", list(sys.path))
    look_in([EXAMPLES])

    @cache
    def composed(*overrides):
        chosen = list({override.partition("=")[0]: override for override in ["seed=0", *overrides]}.values())
        return Grid(chosen, config_dir=EXAMPLES).config(chosen)

    def scores(overrides, accelerator):
        config = composed(*overrides)
        plan = plan_of(config | {"trainer": config["trainer"] | {"accelerator": accelerator}})
        results = list(plan.run(plan.job.seeds, Store(tmp_path / accelerator), lambda seeds: DummyLogger()))
        losses = [result.history.get("train_loss", []) for result in results]
        return losses, [[row["value"] for row in result.rows] for result in results]

    return scores


def assert_alike(found, expected):
    """A real GPU rounds differently, which may turn a few nodes' classes."""
    np.testing.assert_allclose(found[0], expected[0], rtol=2e-2, equal_nan=False)
    np.testing.assert_allclose(found[1], expected[1], rtol=0.1, equal_nan=False)


@pytest.mark.parametrize("path", [*MOLECULES, *GRAPHS])
def test_a_gpu_agrees_with_the_cpu(path, scores, quick, gpu):
    overrides = GRAPHS.get(path) or [*quick, "protocol=high", "trainer.max_epochs=2", *MOLECULES[path]]
    if "model.dropout=0.1" in overrides and torch.cuda.is_available():
        pytest.skip("a real GPU draws other masks")
    expected = scores(overrides, "cpu")
    with gpu():
        assert_alike(scores(overrides, "gpu"), expected)


def test_an_interrupted_training_carries_on_and_its_checkpoint_predicts(
    scores, quick, gpu, small_file, tmp_path, monkeypatch
):
    """LTF-Sharp also brings Muon, and a fit on atom counts."""
    overrides = [
        *quick,
        "model=ltf_sharp",
        "protocol=low",
        "trainer.batch_size=64",
        "seed=[0,1]",
        "trainer.save_seconds=1e-9",
    ]
    expected, step, epochs = scores(overrides, "cpu"), Task.training_step, []

    def interrupted_once(task, batch, number):
        assert all(value.is_cuda for value in task.stack.trained())
        epochs.extend([task.current_epoch] * (number == 0))
        return sys.exit() if epochs == [0, 1, 2] else step(task, batch, number)

    monkeypatch.setattr(Task, "training_step", interrupted_once)
    with gpu():
        with pytest.raises(KeyboardInterrupt):
            scores(overrides, "gpu")
        assert_alike(scores(overrides, "gpu"), expected)
        predictions = [
            crossres.predict(next(tmp_path.glob(f"{n}/*/*/seed-1.ckpt")), small_file) for n in ("cpu", "gpu")
        ]
    assert epochs == [0, 1, 2, 2]
    np.testing.assert_allclose(*predictions, rtol=1e-2)


@pytest.mark.parametrize("experiment", ["deflection", "sbm"])
def test_embeddings_on_a_gpu_agree_with_the_cpu(experiment, scores, quick, gpu):
    overrides = {
        "deflection": [*quick, "experiment=deflection", "experiment.deflections=[0.5]", "model=gcn"],
        "sbm": ["experiment=sbm", "experiment.graphs=2", "experiment.p_connect=[0.5]", "model=ltf_res"],
    }[experiment]
    expected = scores(overrides, "cpu")
    with gpu():
        assert_alike(scores(overrides, "gpu"), expected)


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.cat([x[1:], torch.ones(3)]),
        lambda x: torch.ones(3)[x.long()],
        lambda x: torch.vmap(lambda row: row * torch.ones(3))(x.expand(2, 3)),
        lambda x: torch.nn.Linear(3, 1)(x),
        lambda x: np.asarray(x),
    ],
)
def test_the_fake_gpu_refuses_what_a_real_one_does(fault):
    with fake_gpu():
        x = torch.ones(3)
        fault(x.cuda().cpu())
        with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
            fault(x.cuda())
