"""The cross-resolution protocol: train at one resolution, test at both."""

import math
from collections.abc import Iterator

import numpy as np

from crossres.datasets.molecules import Molecules
from crossres.datasets.task import GraphSet, Task
from crossres.experiments.job import Config, NotApplicable, seeds_of
from crossres.experiments.trained import Setup
from crossres.nn.network import check_choice
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Checkpoint
from crossres.training.predictor import score


def plan(config: Config) -> Job:
    setup, protocol = Setup(config), config["protocol"]
    settings = setup.settings | {"unit": setup.task.unit, "infer": list(_test_views(setup.task, protocol))}
    if protocol.get("coarsen_first"):
        settings["protocol.coarsen_first"] = True
    name, axes = config["experiment"]["name"], {"train": protocol["train"]}
    return Job(name, setup.task.name, config["model"]["name"], settings, seeds_of(config), axes)


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    setup = Setup(config)
    task, test, device = setup.task, setup.split.test, setup.training.settings.device
    paths = list(setup.checkpoints(seeds, store.folder))
    metric, unit = ("mae", task.unit) if task.targets.is_floating_point() else ("accuracy", "%")
    untrained = setup.training.blueprint.build()
    views = {name: untrained.batches(v, test, device) for name, v in _test_views(task, config["protocol"]).items()}
    for path in paths:
        checkpoint = Checkpoint.load(path)
        predictor = checkpoint.restore(config["model"]).to(device)
        scores = [(name, f"val_{metric}", checkpoint.val_score) for name in views if name == checkpoint.resolution]
        for name, batches in views.items():
            scores.append((name, metric, score(predictor.infer(batches, np.arange(len(test))), task.targets[test])))
        diverged = checkpoint.diverged or not all(math.isfinite(value) for *_, value in scores)
        rows = [
            {"infer": infer, "metric": name, "value": math.nan if diverged else value, "unit": unit}
            for infer, name, value in scores
        ]
        location = path.relative_to(store.folder).as_posix()
        yield Result(checkpoint.seed, rows, checkpoint.history, diverged, location, {"seconds": checkpoint.seconds})


def _test_views(task: Task, protocol: Config) -> dict[str, GraphSet]:
    """The graphs that the model is shown for each inference resolution that the data has."""
    low, views = task.views["low"], {}
    for name in protocol["infer"]:
        check_choice("protocol.infer", name, ["high", "low", "merged"])
        if name in task.views:
            views[name] = low if protocol.get("coarsen_first") else task.views[name]
        elif name == "merged" and isinstance(low, Molecules):
            views[name] = low.merge_closest_pair()
    if not views:
        raise NotApplicable(f"{task.name} has none of the resolutions {protocol['infer']}")
    return views
