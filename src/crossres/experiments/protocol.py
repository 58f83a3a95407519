"""The one protocol of Table 1, the cliques and the ladders: train on some levels, and test on all."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from crossres.experiments.job import Config, Plan, Watch, seeds_of
from crossres.experiments.trained import Setup
from crossres.store import Job, Result, Store, atomic
from crossres.training.checkpoint import Checkpoint
from crossres.training.predictor import infer
from crossres.training.training import Training

Scores = dict[tuple[str, str], float]  # by level and metric


def plan(config: Config) -> Plan:
    setup = Setup(config)
    arranged, ladder = setup.arranged, setup.ladder
    settings = setup.settings | arranged.testing | ({"unit": ladder.unit} if arranged.column == "infer" else {})
    name, model = config["experiment"]["name"], config["model"]["name"]
    job = Job(name, ladder.name, model, settings, seeds_of(config), arranged.axes, family=setup.family)
    return Plan(job, partial(_run, setup, config["experiment"].get("test", True)), setup.reads)


def _run(setup: Setup, test: bool, seeds: list[int], store: Store, watch: Watch) -> Iterator[Result]:
    """Each seed's scores are the mean over its folds. The first fold gives its curves and its checkpoint."""
    arranged, ladder = setup.arranged, setup.ladder
    folds: list[list[tuple[Path, Checkpoint, Scores]]] = []
    for training, folder in setup.trainings():
        paths = list(training.checkpoints(seeds, store.folder / folder, (lambda seeds: None) if folds else watch))
        checkpoints = [Checkpoint.load(path) for path in paths]
        folds.append(list(zip(paths, checkpoints, _scores(setup, training, checkpoints, test), strict=True)))
    weights = [len(split.test) for split in setup.splits]
    for own in zip(*folds, strict=True):
        (path, first, scores), checkpoints = own[0], [checkpoint for _, checkpoint, _ in own]
        if len(own) > 1:
            scores = {key: float(np.average([fold[key] for *_, fold in own], weights=weights)) for key in scores}
        diverged = any(each.diverged for each in checkpoints) or not all(map(math.isfinite, scores.values()))
        rows = [
            {arranged.column: arranged.values.get(level, level), "metric": metric}
            | {"value": math.nan if diverged else value, "unit": "%" if ladder.classes else ladder.unit}
            for (level, metric), value in scores.items()
            if level in arranged.shown or not arranged.validates_all
        ]
        chosen = {f"model.{k}": value for k, value in first.blueprint.model.items() if value != arranged.model.get(k)}
        facts = {"seconds": sum(each.seconds for each in checkpoints), "shares": ladder.shares, "chosen": chosen}
        if test and ladder.meshes and ladder.per_node and not diverged:
            _save_example(setup, first, path.with_suffix(".npz"))
        yield Result(first.seed, rows, first.history, diverged, path.relative_to(store.folder).as_posix(), facts)


def _save_example(setup: Setup, checkpoint: Checkpoint, path: Path) -> None:
    """The first test mesh, for the report's picture."""
    ladder, item = setup.ladder, setup.splits[0].test[:1]
    (mesh,), numbers = ladder.original.graphs.pyg(item), ladder.original.select(item)
    (prediction,) = infer([checkpoint.restore(setup.arranged.model)], ladder.original, [item])
    truth = ladder.original.targets[numbers].flatten()
    cluster = np.asarray(ladder.levels[setup.stages[-1].levels[0]].node)[numbers]
    with atomic(path) as written, written.open("wb") as file:
        np.savez(file, pos=mesh.pos, face=mesh.face, truth=truth, cluster=cluster, prediction=prediction.flatten())


def _scores(setup: Setup, training: Training, checkpoints: list[Checkpoint], test: bool) -> list[Scores]:
    """Validation scores where training ended, and test scores at every level that is asked for."""
    predictors = [checkpoint.restore(setup.arranged.model).to(training.device) for checkpoint in checkpoints]
    scores: list[Scores] = [
        {(level, f"val_{metric}"): value for level, own in each.val_scores.items() for metric, value in own.items()}
        for each in checkpoints
    ]
    shown, split = setup.arranged.shown, training.split
    parts = {"val_": [split.tuning(each.seed) for each in checkpoints]} if setup.arranged.validates_all else {}
    parts |= {"": [split.test] * len(checkpoints)} if test else {}
    for prefix, items in parts.items():
        found = {name: training.scores(predictors, name, items) for name in set(shown.values())}
        for level, name in shown.items():
            for own, by_metric in zip(scores, found[name], strict=True):
                own.update({(level, prefix + metric): value for metric, value in by_metric.items()})
    return scores
