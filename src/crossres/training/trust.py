"""At which levels a trained model can be trusted, judged on validation data once training is over."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.graph_set import GraphSet

SLACK = 1.25  # how many times its error at the training level a model may have elsewhere
CLASS_SLACK = 2.0  # and how many points more, or else one target's worth
ALIKE = 0.05  # node weights whose logarithms differ by less do not tell levels apart


@dataclass(frozen=True)
class Trial:
    """
    Attributes:
        error: The mean absolute error, or the percentage of wrong classes.
        node_weights: The least and the greatest of its graphs' mean node weights.
        nodes: The geometric mean of their sizes.
        beads: Whether the level is one of beads, named by their share of the heavy atoms.
    """

    error: float
    trusted: bool
    node_weights: tuple[float, float]
    nodes: float
    beads: bool = False

    @classmethod
    def on(cls, graphs: GraphSet, error: float, trusted: bool, beads: bool) -> Self:
        weights, nodes = graphs.masses / graphs.sizes, float(np.exp(np.log(graphs.sizes).mean()))
        return cls(error, trusted, (float(weights.min()), float(weights.max())), nodes, beads)


def error(predictions: Tensor, targets: Tensor) -> float:
    wrong = (predictions - targets).abs() if targets.is_floating_point() else 100.0 * (predictions != targets)
    return wrong.mean().item()


def holds(found: float, at_home: float, targets: Tensor, by_design: bool) -> bool:
    """Whether an error elsewhere matches that at the training level.

    A model that has learned little does equally badly everywhere. That shows no transfer, unless it is built for it.
    """
    values = targets.is_floating_point()
    guess = error(targets.median(0).values if values else torch.mode(targets).values, targets)
    slack = 1e-6 * guess if values else max(CLASS_SLACK, 100.001 / len(targets))
    return found <= SLACK * at_home + slack and (by_design or found <= guess / 2)


def first_distrusted(trials: Mapping[str, Trial], graphs: GraphSet) -> tuple[int, str] | None:
    """A graph that seems to be at an untrusted level, and that level.

    A graph's mean node weight shows its level. Between levels of equal node weights, the graphs' sizes decide.
    """
    names, weights = list(trials), np.log(graphs.masses / graphs.sizes)[:, None]
    spans = np.log([trial.node_weights for trial in trials.values()]).reshape(-1, 2)
    gaps = abs(weights - weights.clip(*spans.T))
    possible = gaps <= gaps.min(1, keepdims=True, initial=np.inf) + ALIKE
    for row in np.unique(possible, axis=0) if trials else []:
        which, levels = np.flatnonzero((possible == row).all(1)), [names[i] for i in np.flatnonzero(row)]
        if np.ptp(spans[row], axis=0).max() < ALIKE:
            size = np.log(graphs.sizes[which]).mean()
            misfit = {name: abs(np.log(trials[name].nodes) - size) for name in levels}
            levels = [name for name in levels if misfit[name] <= min(misfit.values()) + ALIKE]
        if not any(trials[name].trusted for name in levels):
            return which[0], levels[0]
    return None
