"""What happens after each epoch: choosing the best one, stopping, and the training curves."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from crossres.training.task import Task


@dataclass
class Record:
    """One seed's best epoch so far: that with the highest score, and then the lowest loss."""

    weights: list[Tensor]
    rank: tuple[float, float] = (-math.inf, -math.inf)
    lowest_loss: float = math.inf
    improved_at: int = 0

    def observe(self, epoch: int, score: float, loss: float) -> bool:
        """Whether this epoch is the best. A better score or a better loss renews the patience."""
        if score > self.rank[0] or loss < self.lowest_loss:
            self.improved_at, self.lowest_loss = epoch, min(self.lowest_loss, loss)
        best = math.isfinite(loss) and (score, -loss) > self.rank
        self.rank = (score, -loss) if best else self.rank
        return best


class BestEpoch(pl.Callback):
    """Stops each seed when its patience ends, and gives it back the weights of its best epoch of the last stage.

    Lightning's ``ModelCheckpoint`` and ``EarlyStopping`` follow one number, and a stack has one for each seed.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.first = task, task.data.stages[-1].epochs.start
        self.records = [Record([value.clone() for value in self._weights(row)]) for row in task.running]

    def _weights(self, row: int) -> list[Tensor]:
        network = self.task.stack.networks[row]
        return [value.data for value in (*network.parameters(), *network.buffers())]

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        task, epoch = self.task, trainer.current_epoch
        if epoch < self.first:
            return
        scores, losses, patience = task.val_score.tolist(), task.val_loss.tolist(), task.settings.patience or math.inf
        for row in task.running:
            if self.records[row].observe(epoch, round(scores[row], 2), losses[row]):
                for best, value in zip(self.records[row].weights, self._weights(row), strict=True):
                    best.copy_(value)
        task.running = [row for row in task.running if epoch - self.records[row].improved_at < patience]
        trainer.should_stop = not task.running

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for row, record in enumerate(self.records):
            for best, value in zip(record.weights, self._weights(row), strict=True):
                value.copy_(best)

    def state_dict(self) -> dict[str, Any]:
        return {"records": [asdict(record) for record in self.records], "running": self.task.running}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.records, self.task.running = [Record(**record) for record in state_dict["records"]], state_dict["running"]
        for record in self.records:
            record.weights = [value.to(self.task.scale.device) for value in record.weights]


class Curves(pl.Callback):
    """Keeps each seed's history, and gives it to the logger as it grows.

    If there is a logger, it also scores the ``(seeds, count)`` items ``probes`` at each of the ``levels``, ``every``
    so many epochs. That is for display: nothing in training reads it.
    """

    def __init__(self, task: Task, metric: str, levels: Sequence[str], probes: np.ndarray, every: int) -> None:
        self.task, self.metric, self.levels, self.probes, self.every = task, metric, levels, probes, every
        self.epochs: list[dict[str, dict[int, float]]] = []  # by key, then by row
        in_unit = metric == "mae" and task.settings.loss in (None, "l1") and task.scale.shape[1] == 1
        self.unit = task.scale[:, 0].tolist() if in_unit else [1.0] * len(task.scale)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for epoch in range(len(self.epochs)):  # a resumed run's
            self._log(trainer, epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        task, epoch = self.task, trainer.current_epoch
        losses = {"train_loss": task.train_loss.tolist(), "val_loss": task.val_loss.tolist()}
        values = {key: {row: own[row] * self.unit[row] for row in task.running} for key, own in losses.items()}
        if trainer.logger and (epoch % self.every == 0 or epoch == task.settings.max_epochs - 1):
            with task.evaluating():
                for level in self.levels:
                    own = task.measure(task.data.step("probe", (level,), self.probes), scored=True)[1].tolist()
                    values[f"val_{self.metric}/{level}"] = {row: own[row] for row in task.running}
        self.epochs.append(values)
        self._log(trainer, epoch)

    def _log(self, trainer: pl.Trainer, epoch: int) -> None:
        if trainer.logger:
            seeds, values = self.task.data.seeds, self.epochs[epoch]
            metrics = {f"seed_{seeds[row]}/{key}": value for key in values for row, value in values[key].items()}
            trainer.logger.log_metrics(metrics, step=epoch)

    def history(self, row: int) -> dict[str, list[float]]:
        """One value an epoch, or NaN where none was measured."""
        epochs = [values for values in self.epochs if row in values["train_loss"]]
        keys = dict.fromkeys(key for values in epochs for key in values)
        return {key: [values[key][row] if key in values else math.nan for values in epochs] for key in keys}

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epochs = state_dict["epochs"]
