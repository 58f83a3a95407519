"""A model together with what turns its outputs into the target's unit; its predictions and their scores."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from crossres.datasets.ladder import Ladder, Level
from crossres.nn.closed_form import AtomCounts, Descriptors
from crossres.nn.model import Model
from crossres.training.batches import Batch, PreparedLevel
from crossres.training.prepared import in_blocks


class Predictor(nn.Module):
    """``offset + scale * network``, plus with ``count_baseline`` a least-squares fit on atom counts."""

    offset: Tensor
    scale: Tensor

    def __init__(self, network: Model, outputs: int, baseline: AtomCounts | None = None) -> None:
        super().__init__()
        self.network, self.baseline = network, baseline
        self.register_buffer("offset", torch.zeros(outputs, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(outputs, dtype=torch.float64))

    @property
    def device(self) -> torch.device:
        return self.offset.device

    def fit_scale(self, level: Level, train: np.ndarray) -> None:
        """Fit the baseline, the offset and the scale to the values of the items ``train``."""
        numbers = level.select(train)
        if self.baseline:
            fitted = level.graphs.totals[numbers].to(self.device), level.targets[numbers].to(self.device)
            self.baseline.fit(*fitted, *fitted)
        left = (level.targets.to(self.device) - self._baseline(level))[numbers]
        spread = left.std(0, correction=0)
        self.offset, self.scale = left.mean(0) * (not self.network.constant_free), spread.where(spread > 0, 1)

    def standardised(self, level: Level) -> Tensor:
        """What the network should predict."""
        return ((level.targets.to(self.device) - self._baseline(level) - self.offset) / self.scale).float()

    def _baseline(self, level: Level, numbers: Tensor | slice = slice(None)) -> Tensor | float:
        return self.baseline(Descriptors(level.graphs.totals[numbers].to(self.device))) if self.baseline else 0.0

    def predict(self, level: Level, batch: Batch) -> Tensor:
        """For one seed's batch, values in the target's unit, or class numbers."""
        out = self.network(batch.inputs)
        out = out.reshape(1, -1, out.shape[-1])
        if not level.targets.is_floating_point():  # class -1 stands for outputs that are not numbers
            return batch.at_targets(out.argmax(-1, keepdim=True).where(out.isfinite().all(-1, True), -1))[0, :, 0]
        out = self.offset + self.scale * batch.at_targets(out)[0].double()
        return out + self._baseline(level, batch.numbers[0].cpu())

    def embed(self, level: Level, batch: Batch) -> Tensor:
        return self.network.embed(batch.inputs).reshape(batch.numbers.shape[1], -1)


@torch.no_grad()
def infer(
    predictors: Sequence[Predictor],
    level: Level,
    items: Sequence[np.ndarray],
    prepared: PreparedLevel | None = None,
    output: Callable[[Predictor, Level, Batch], Tensor] = Predictor.predict,
) -> list[Tensor]:
    """Each predictor's output for the targets ``level.select(its items)``, on the CPU.

    The predictors share one design. Unless they are ``prepared``, graphs are taken a block at a time.
    """
    outputs: list[list[Tensor]] = [[] for _ in predictors]
    numbers: list[list[Tensor]] = [[] for _ in predictors]
    for block, ready in _blocks(predictors[0], level, np.unique(np.concatenate(items)), prepared):
        for row, predictor in enumerate(predictors):
            if len(own := items[row][np.isin(items[row], block)]):
                for batch in ready.batches(own[None]):
                    outputs[row].append(output(predictor.eval(), level, batch).cpu())
                    numbers[row].append(batch.numbers[0].cpu())
    ranks = (level.select(own).argsort().argsort() for own in items)
    return [
        torch.cat(out)[torch.cat(seen).argsort()[rank]] for out, seen, rank in zip(outputs, numbers, ranks, strict=True)
    ]


def _blocks(
    predictor: Predictor, level: Level, items: np.ndarray, prepared: PreparedLevel | None
) -> Iterator[tuple[np.ndarray, PreparedLevel]]:
    for block in [items] if prepared or level.single else in_blocks(predictor.network, level.graphs, items):
        yield block, prepared or PreparedLevel(predictor.network, level, block, predictor.device)


def scores(ladder: Ladder, predictions: Tensor, targets: Tensor) -> dict[str, float]:
    """Accuracy in percent, or the mean absolute error: of all columns and, if there are several, of each."""
    if ladder.classes:
        accuracy = 100 * (predictions == targets).double().mean().item()
        return {"accuracy": accuracy if (predictions >= 0).all() else np.nan}
    errors = (predictions - targets).abs()
    named = zip(ladder.columns, errors.mean(0).tolist(), strict=True) if errors.shape[1] > 1 else ()
    return {"mae": errors.mean().item()} | {f"mae_{column}": error for column, error in named}
