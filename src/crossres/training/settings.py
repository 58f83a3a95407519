"""How a network is trained, and on which levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from crossres.nn.checks import check_choice, check_count, check_number
from crossres.training.devices import ACCELERATORS
from crossres.training.losses import VALUE_LOSSES
from crossres.training.optimiser import OPTIMISERS

STEPS = 1500  # that a training of open length aims at
NODE_VISITS = 6e6  # beyond which it takes fewer


@dataclass(frozen=True)
class Settings:
    """The config group ``trainer``, which documents each field."""

    max_epochs: int = 40
    batch_size: int = 128
    optimizer: str = "adamw"
    lr: float = 0.01
    weight_decay: float = 0.01
    loss: str | None = None
    schedule: str = "linear"
    select: str = "loss"
    patience: int | None = None
    accelerator: str = "auto"
    cuda_graphs: bool = False
    max_stack: int = 32
    save_seconds: float = 30

    def __post_init__(self) -> None:
        for name in ("max_epochs", "batch_size", "max_stack", *["patience"] * (self.patience is not None)):
            check_count(f"trainer.{name}", getattr(self, name))
        for name in ("lr", "weight_decay", "save_seconds"):
            check_number(f"trainer.{name}", getattr(self, name))
        check_choice("trainer.optimizer", self.optimizer, OPTIMISERS)
        check_choice("trainer.schedule", self.schedule, ["linear", "constant"])
        check_choice("trainer.select", self.select, ["loss", "accuracy"])
        check_choice("trainer.accelerator", self.accelerator, ACCELERATORS)
        if not isinstance(self.cuda_graphs, bool):
            raise ValueError(f"trainer.cuda_graphs must be true or false, not {self.cuda_graphs!r}")

    @classmethod
    def suited(cls, given: Mapping[str, Any], graphs: int, nodes: int, per_node: bool, classify: bool) -> Self:
        """``given``, with an open batch size or length suited to a training set of so many graphs and nodes."""
        known = [entry.name for entry in fields(cls)]
        if unknown := [key for key in given if key not in known]:
            raise ValueError(f"there is no setting trainer.{unknown[0]}; choose from {', '.join(known)}")
        values = dict(given)
        if values.get("batch_size", 1) is None:  # a graph with targets on its nodes is many examples already
            values["batch_size"] = int(
                np.clip(graphs / 8, *((1, max(1, 4096 * graphs / nodes)) if per_node else (8, 128)))
            )
        check_count("trainer.batch_size", batch_size := values.get("batch_size", cls.batch_size))
        if values.get("max_epochs", 1) is None:
            steps = math.ceil(graphs / batch_size)
            epochs = min(STEPS / steps, max(NODE_VISITS / nodes, STEPS / 15 / steps))
            values["max_epochs"] = int(np.clip(epochs, 10, 300))
        settings = cls(**values)
        if settings.loss is not None:
            check_choice("trainer.loss", settings.loss, ["cross_entropy"] if classify else VALUE_LOSSES)
        if settings.select == "accuracy" and not classify:
            raise ValueError("trainer.select is accuracy, but the targets are values; choose loss")
        return settings


@dataclass(frozen=True)
class Stage:
    """Some epochs in which every batch is shown at each of the ``levels``."""

    levels: tuple[str, ...]
    epochs: range
