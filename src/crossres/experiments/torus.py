"""Torus refinement (Koke et al. 2026): a random network's response to one impulse, on ever finer grids."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.graph_set import GraphList
from crossres.datasets.ladder import Level
from crossres.datasets.synthetic import torus
from crossres.experiments.family import Member, distances, outputs, unitless
from crossres.experiments.job import Config, NotApplicable, Plan, Watch, numbers, seeds_of
from crossres.experiments.trained import model_settings
from crossres.nn.checks import check_count
from crossres.nn.network import Network
from crossres.store import Job, Result, Store
from crossres.training.batches import Batch
from crossres.training.checkpoint import Blueprint
from crossres.training.predictor import Predictor
from crossres.training.prepared import check_fit

REVISION = 2
THE_GRAPH = np.zeros(1, np.int64)


def plan(config: Config) -> Plan:
    for side in (grids := numbers(config, "grids", high=513)):
        check_count("each of experiment.grids", side, least=4)
    settings = model_settings(config["model"]) | {"experiment.grids": grids, "revision": REVISION}
    blueprint, name = Blueprint(config["model"], 1, 1), config["model"]["name"]
    if not (isinstance(network := blueprint.build().network, Network) and network.keeps_nodes):
        raise NotApplicable(f"{name} does not show its node features, or is an ensemble")
    check_fit(network, name, _impulse(2 * max(grids)))
    job = Job("torus", "torus", name, settings, seeds_of(config), family=network.family)
    return Plan(job, partial(_run, blueprint, grids), ("model.", "experiment.grids"))


def _impulse(side: int) -> GraphList:
    """The torus, with an impulse of unit mass at its first node."""
    graph = torus(side)
    graph.x = torch.zeros(side**2, 1).index_fill(0, torch.tensor(0), 1 / graph.node_weight[0].item())
    return GraphList([graph])


def _random(blueprint: Blueprint, seed: int) -> Predictor:
    """Biases are random too: without them a ReLU network only rescales an impulse, whatever its width."""
    predictor, generator = blueprint.build(seed), torch.Generator().manual_seed(seed)
    for name, parameter in predictor.named_parameters():
        if name.endswith("bias"):
            parameter.data.uniform_(-0.01, 0.01, generator=generator)
    return predictor


def _features(predictor: Predictor, level: Level, batch: Batch) -> Tensor:
    network: Any = predictor.network
    return network.encode(batch.inputs).double().reshape(1, level.graphs.sizes[0], -1)


def _embedding(predictor: Predictor, level: Level, batch: Batch) -> Tensor:
    """In float64: a float32 sum over all nodes would hide their convergence."""
    network: Any = predictor.network
    inputs: Any = batch.inputs
    return network.pool(_features(predictor, level, batch), inputs.mass.double())


def _run(blueprint: Blueprint, grids: list[int], seeds: list[int], store: Store, watch: Watch) -> Iterator[Result]:
    predictors = [_random(blueprint, seed) for seed in seeds]

    def responses(member: Member) -> list[list[Config]]:
        side, rows = member.axes["grid"], []
        both = (outputs(predictors, graphs, THE_GRAPH, _features) for graphs in (member.fine, member.coarse))
        for fine, coarse in zip(*both, strict=True):
            fine, coarse = fine.view(side, 2, side, 2, -1), coarse.view(side, 1, side, 1, -1)
            values = {
                "node_distance": (fine - coarse).norm() * math.pi / side,  # in the weighted norm
                "response_at_source": coarse[0, 0, 0].norm(),
                "response_opposite": coarse[side // 2, 0, side // 2].norm(),
            }
            rows.append(unitless(values))
        return rows

    members = (Member({"grid": side}, _impulse(2 * side), _impulse(side)) for side in grids)
    return map(Result, seeds, distances(predictors, members, THE_GRAPH, responses, _embedding))
