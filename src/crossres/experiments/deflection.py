"""Figure 9: embeddings and errors as the hydrogens move towards their heavy atoms."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from crossres.datasets.molecules import Molecules
from crossres.experiments.family import Member, distances, outputs
from crossres.experiments.job import Config, Plan, Watch, numbers, seeds_of
from crossres.experiments.trained import Setup
from crossres.store import Job, Result, Store, intact
from crossres.training.checkpoint import Checkpoint
from crossres.training.predictor import Predictor, scores

UNUSED = ("protocol.infer", "protocol.coarsen_first", "coarsening.keep", "data.folds")


def plan(config: Config) -> Plan:
    setup = Setup(config)
    ladder = setup.ladder
    if "high" not in ladder.levels or not isinstance(molecules := ladder.original.graphs, Molecules):
        raise ValueError("deflection needs molecules with the positions of their hydrogens")
    settings = setup.settings | {"experiment.deflections": numbers(config, "deflections", high=1)}
    settings |= {"protocol.train": setup.arranged.label, "unit": ladder.unit}
    job = Job("deflection", ladder.name, config["model"]["name"], settings, seeds_of(config), family=setup.family)
    reads = (*(key for key in setup.reads if key not in UNUSED), "experiment.deflections", "experiment.reuse")
    return Plan(job, partial(_run, setup, molecules, config["experiment"]), reads)


def _run(
    setup: Setup, molecules: Molecules, experiment: Config, seeds: list[int], store: Store, watch: Watch
) -> Iterator[Result]:
    ladder, (training, folder) = setup.ladder, next(setup.trainings())
    paths = {seed: Path(experiment["reuse"], folder, f"seed-{seed}.ckpt") for seed in seeds if experiment["reuse"]}
    missing = [seed for seed in seeds if seed not in paths or not intact(paths[seed])]
    paths |= zip(missing, training.checkpoints(missing, store.folder / folder, watch), strict=True)
    checkpoints = [Checkpoint.load(paths[seed]) for seed in seeds]
    predictors = [checkpoint.restore(setup.arranged.model).to(training.device) for checkpoint in checkpoints]
    test, low = training.split.test, ladder.levels["low"].graphs

    def errors(member: Member) -> list[list[Config]]:
        predictions = outputs(predictors, member.fine, test, Predictor.predict)
        found = (scores(ladder, each, ladder.original.targets[test]) for each in predictions)
        return [[{"metric": key, "value": value, "unit": ladder.unit} for key, value in own.items()] for own in found]

    members = (Member({"deflection": float(f)}, molecules.deflect(f), low) for f in experiment["deflections"])
    for checkpoint, rows in zip(checkpoints, distances(predictors, members, test, errors), strict=True):
        rows = [row | {"value": math.nan} for row in rows] if checkpoint.diverged else rows
        yield Result(checkpoint.seed, rows, diverged=checkpoint.diverged)
