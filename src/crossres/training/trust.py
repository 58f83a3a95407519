"""At which levels a trained model can be trusted, judged on validation data once training is over."""

from dataclasses import dataclass

import torch
from torch import Tensor

SLACK = 1.25  # how many times its error at the training level a model may have elsewhere
CLASS_SLACK = 2.0  # and how many points more, or else one target's worth


@dataclass(frozen=True)
class Trial:
    """
    Attributes:
        error: The mean absolute error, or the percentage of wrong classes.
        node_weight: The mean over the level's nodes, which tells graphs of different levels apart.
        beads: Whether the level is one of beads, named by their share of the heavy atoms.
    """

    error: float
    trusted: bool
    node_weight: float
    beads: bool = False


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
