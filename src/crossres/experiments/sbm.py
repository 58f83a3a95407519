"""Figure 10: block models against their collapsed graphs. There are no labels, so the weights are random."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from crossres.datasets.coarse_levels import collapsed
from crossres.datasets.synthetic import block_model
from crossres.datasets.user_graphs import checked
from crossres.experiments.family import Member, distances
from crossres.experiments.job import Config, NotApplicable, Plan, Watch, flatten, numbers, seeds_of, without
from crossres.experiments.trained import model_settings
from crossres.nn.checks import check_count, check_number
from crossres.nn.closed_form import ClosedForm
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Blueprint
from crossres.training.devices import training_device
from crossres.training.prepared import example

REVISION = 1
SHAPE = ("graphs", "communities", "community_size", "features")


def plan(config: Config) -> Plan:
    experiment, name = config["experiment"], config["model"]["name"]
    for key in SHAPE:
        check_count(f"experiment.{key}", experiment[key], least=2)
    numbers(config, "p_connect", high=1 + 1e-9)
    check_number("experiment.p_inter", experiment["p_inter"], high=1)
    settings = model_settings(config["model"]) | flatten(without(experiment, ["name", "p_inter"]), "experiment.")
    blueprint = Blueprint(config["model"], experiment["features"], 1)
    if isinstance(network := blueprint.build().network, ClosedForm):
        raise NotApplicable(f"{name} has no embedding before it is fitted")
    axes = {"p_inter": float(experiment["p_inter"])}
    job = Job("sbm", "sbm", name, settings | {"revision": REVISION}, seeds_of(config), axes, family=network.family)
    return Plan(job, partial(_run, blueprint, config), ("model.", "experiment."))


@lru_cache(maxsize=32)
def _member(p_connect: float, p_inter: float, count: int, communities: int, size: int, features: int) -> Member:
    """All models and seeds see the same graphs."""
    rng = np.random.default_rng(0)
    graphs = [block_model(rng, communities, size, p_connect, p_inter, features) for _ in range(count)]
    fine = checked(graphs, "the block models")
    return Member({"p_connect": float(p_connect)}, fine, collapsed(fine.graphs, [g.cluster for g in graphs])[0])


def _run(blueprint: Blueprint, config: Config, seeds: list[int], store: Store, watch: Watch) -> Iterator[Result]:
    experiment, device = config["experiment"], training_device(config["trainer"]["accelerator"])
    members = [_member(p, experiment["p_inter"], *(experiment[key] for key in SHAPE)) for p in experiment["p_connect"]]
    predictors = [blueprint.build(seed, example(members[0].fine)).to(device) for seed in seeds]
    return map(Result, seeds, distances(predictors, members, np.arange(experiment["graphs"])))
