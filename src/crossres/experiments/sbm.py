"""Figure 10: block models against their collapsed graphs. There are no labels, so the weights are random."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from crossres.datasets.synthetic import block_model
from crossres.datasets.user_graphs import GraphList
from crossres.experiments.embeddings import distance_rows
from crossres.experiments.job import Config, NotApplicable, flatten, numbers, seeds_of, without
from crossres.experiments.trained import model_settings
from crossres.graph import coarsen
from crossres.nn.closed_form import ClosedForm
from crossres.nn.network import check_count, check_number
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Blueprint
from crossres.training.settings import Settings

REVISION = 1
SHAPE = ("graphs", "communities", "community_size", "features")


def plan(config: Config) -> Job:
    experiment, name = config["experiment"], config["model"]["name"]
    for key in SHAPE:
        check_count(f"experiment.{key}", experiment[key], least=2)
    numbers(config, "p_connect", high=1 + 1e-9)
    check_number("experiment.p_inter", experiment["p_inter"], high=1)
    if isinstance(_blueprint(config).build().network, ClosedForm):
        raise NotApplicable(f"{name} has no embedding before it is fitted")
    settings = model_settings(config["model"]) | flatten(without(experiment, ["name", "p_inter"]), "experiment.")
    axes = {"p_inter": float(experiment["p_inter"])}
    return Job("sbm", "sbm", name, settings | {"revision": REVISION}, seeds_of(config), axes)


def _blueprint(config: Config) -> Blueprint:
    return Blueprint(config["model"], config["experiment"]["features"], 1)


@lru_cache(maxsize=32)
def _sample(p_connect: float, p_inter: float, count: int, *shape: int) -> tuple[GraphList, GraphList]:
    """All models and seeds see the same graphs."""
    communities, size, features = shape
    rng = np.random.default_rng(0)
    graphs = [block_model(rng, communities, size, p_connect, p_inter, features) for _ in range(count)]
    return GraphList(graphs), GraphList([coarsen(graph, graph.cluster).graph for graph in graphs])


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    experiment, device = config["experiment"], Settings(**config["trainer"]).device
    predictors = {seed: _blueprint(config).build(seed).to(device) for seed in seeds}
    index = np.arange(experiment["graphs"])
    rows: dict[int, list[dict]] = {seed: [] for seed in seeds}
    for p_connect in experiment["p_connect"]:
        views = _sample(p_connect, experiment["p_inter"], *(experiment[key] for key in SHAPE))
        batches = [predictors[seeds[0]].batches(view, index, device) for view in views]
        for seed, predictor in predictors.items():
            fine, coarse = (predictor.infer(view, index, embed=True) for view in batches)
            rows[seed] += distance_rows(fine, coarse, p_connect=float(p_connect))
    return (Result(seed, own) for seed, own in rows.items())
