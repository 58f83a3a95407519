"""Figure 9: embeddings and errors as the hydrogens move towards their heavy atoms."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crossres.datasets.molecules import Molecules
from crossres.experiments.embeddings import distance_rows
from crossres.experiments.job import Config, numbers, seeds_of
from crossres.experiments.trained import Setup
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Checkpoint
from crossres.training.predictor import score


def plan(config: Config) -> Job:
    setup = Setup(config)
    _resolved(setup)
    settings = setup.settings | {"experiment.deflections": numbers(config, "deflections", high=1)}
    settings |= {"protocol.train": config["protocol"]["train"], "unit": setup.task.unit}
    return Job("deflection", setup.task.name, config["model"]["name"], settings, seeds_of(config))


def _resolved(setup: Setup) -> Molecules:
    if not isinstance(molecules := setup.task.views.get("high"), Molecules):
        raise ValueError("deflection needs molecules with the positions of their hydrogens")
    return molecules


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    setup, reuse = Setup(config), config["experiment"]["reuse"]
    task, test, device = setup.task, setup.split.test, setup.training.settings.device
    checkpoints = [Checkpoint.load(path) for path in setup.checkpoints(seeds, store.folder, reuse and Path(reuse))]
    predictors = [checkpoint.restore(config["model"]).to(device) for checkpoint in checkpoints]
    index, low = np.arange(len(test)), predictors[0].batches(task.views["low"], test, device)
    coarse = [predictor.infer(low, index, embed=True) for predictor in predictors]
    rows: list[list[dict]] = [[] for _ in predictors]
    for fraction in config["experiment"]["deflections"]:
        batches = predictors[0].batches(_resolved(setup).deflect(fraction), test, device)
        for own, predictor, limit in zip(rows, predictors, coarse, strict=True):
            own += distance_rows(predictor.infer(batches, index, embed=True), limit, deflection=float(fraction))
            error = score(predictor.infer(batches, index), task.targets[test])
            own.append({"deflection": float(fraction), "metric": "mae", "value": error, "unit": task.unit})
    for checkpoint, own in zip(checkpoints, rows, strict=True):
        own = [row | {"value": math.nan} for row in own] if checkpoint.diverged else own
        yield Result(checkpoint.seed, own, diverged=checkpoint.diverged)
