"""Torus refinement (Koke et al. 2026): a random network's response to one impulse, on ever finer grids."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from crossres.datasets.synthetic import torus
from crossres.experiments.job import Config, NotApplicable, numbers, seeds_of
from crossres.experiments.trained import model_settings
from crossres.nn.graphs import Graphs
from crossres.nn.network import Network, check_count
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Blueprint

REVISION = 2


def plan(config: Config) -> Job:
    for side in (grids := numbers(config, "grids", high=513)):
        check_count("each of experiment.grids", side, least=4)
    _response(_network(config, 0), 4)
    settings = model_settings(config["model"]) | {"experiment.grids": grids, "revision": REVISION}
    return Job("torus", "torus", config["model"]["name"], settings, seeds_of(config))


def _network(config: Config, seed: int) -> Network:
    """Biases are random too: without them a ReLU network only rescales an impulse, whatever its width."""
    network = Blueprint(config["model"], 1, 1).build(seed).network
    if not isinstance(network, Network):
        raise NotApplicable(f"{config['model']['name']} does not show its node features")
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.data.uniform_(-0.01, 0.01, generator=generator)
    return network.eval()


@torch.no_grad()
def _response(network: Network, side: int) -> tuple[Tensor, Tensor]:
    """Node features ``(side, side, F)`` and embedding, for an impulse of unit mass at the first node."""
    graph = torus(side)
    graph.x = torch.zeros(side**2, 1).index_fill(0, torch.tensor(0), 1 / graph.node_weight[0].item())
    inputs = network.prepare(Graphs.large(graph))
    features = network.encode(inputs).double()  # a float32 sum over all nodes would hide their convergence
    return features.unflatten(0, (side, side)), network.pool(features, inputs["weight"])


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    grids = config["experiment"]["grids"]
    for seed in seeds:
        network, rows = _network(config, seed), []
        responses = {side: _response(network, side) for side in {*grids, *(2 * side for side in grids)}}
        for side in grids:
            (coarse, embedding), (fine, refined) = responses[side], responses[2 * side]
            difference = fine - coarse.repeat_interleave(2, 0).repeat_interleave(2, 1)
            values = {
                "distance": (embedding - refined).norm(),
                "node_distance": difference.norm() * math.pi / side,  # in the weighted norm
                "response_at_source": coarse[0, 0].norm(),
                "response_opposite": coarse[side // 2, side // 2].norm(),
            }
            rows += [{"grid": side, "metric": name, "value": v.item(), "unit": ""} for name, v in values.items()]
        yield Result(seed, rows)
