"""The one evaluation of deflection, block models and the torus: embedding distance along a family of graphs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.graph_set import GraphSet
from crossres.datasets.ladder import Level
from crossres.experiments.job import Config
from crossres.training.batches import Batch
from crossres.training.predictor import Predictor, infer

Output = Callable[[Predictor, Level, Batch], Tensor]


@dataclass(frozen=True)
class Member:
    """The same graphs at two resolutions, at the point ``axes`` of a family."""

    axes: Config
    fine: GraphSet
    coarse: GraphSet


def outputs(
    predictors: Sequence[Predictor], graphs: GraphSet, index: np.ndarray, output: Output = Predictor.embed
) -> list[Tensor]:
    """Each predictor's output for the graphs ``index``."""
    level = Level.of_graphs(graphs, torch.zeros(len(graphs.sizes), 1))
    return infer(predictors, level, [index] * len(predictors), output=output)


def distances(
    predictors: Sequence[Predictor],
    members: Iterable[Member],
    index: np.ndarray,
    more: Callable[[Member], list[list[Config]]] | None = None,
    embed: Output = Predictor.embed,
) -> list[list[Config]]:
    """Each predictor's rows: for each member, the mean distance between the two resolutions, and then ``more``.

    A constant embedding must not win, so the distance is also given relative to that between different graphs.
    """
    rows: list[list[Config]] = [[] for _ in predictors]
    limit, limits = None, []
    for member in members:
        if member.coarse is not limit:
            limit, limits = member.coarse, outputs(predictors, member.coarse, index, embed)
        further = more(member) if more else [[] for _ in predictors]
        embeddings = outputs(predictors, member.fine, index, embed)
        for own, fine, coarse, extra in zip(rows, embeddings, limits, further, strict=True):
            values = {"distance": (fine - coarse).norm(dim=-1).mean()}
            if len(index) > 1:
                values["relative_distance"] = values["distance"] / (coarse - coarse.roll(1, 0)).norm(dim=-1).mean()
            own += [member.axes | row for row in [*unitless(values), *extra]]
    return rows


def unitless(values: dict[str, Tensor]) -> list[Config]:
    return [{"metric": metric, "value": value.item(), "unit": ""} for metric, value in values.items()]
