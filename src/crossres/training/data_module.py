"""The Lightning data module: which items each seed sees at each step, and at which levels."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from crossres.training.batches import Batch, PreparedLevel
from crossres.training.predictor import Predictor
from crossres.training.replay import Tensors
from crossres.training.settings import Stage

VAL_GRAPHS = 1024  # that are sorted and padded together


@dataclass(frozen=True)
class Lesson:
    """A batch with its ``(S, T, ...)`` targets, and the ``(S, T)`` or ``(S, 1)`` share of each in its step's mean."""

    batch: Batch
    targets: Tensor
    shares: Tensor

    def tensors(self) -> Tensors:
        """All that a dense batch of whole graphs trains on."""
        return self.batch.inputs.tensors() | {"targets": self.targets, "shares": self.shares}

    def on(self, tensors: Tensors) -> "Lesson":
        """The same lesson with other such tensors."""
        inputs = replace(self.batch.inputs, **{name: tensors[name] for name in self.batch.inputs.kinds()})
        return Lesson(replace(self.batch, inputs=inputs), tensors["targets"], tensors["shares"])


Step = Callable[[slice], Iterator[Lesson]]  # for some seeds, all that one step of the optimiser averages over


@dataclass(frozen=True)
class Loader:
    """Each epoch's steps, made when it begins."""

    length: int
    steps: Callable[[], list[Step]]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Step]:
        yield from self.steps()


class LadderDataModule(pl.LightningDataModule):
    """Each seed has its own split, its own order and its own standardised targets.

    Args:
        prepared: Gives a level by its name, ready for the model.
        train, val: ``(seeds, count)`` items.
    """

    def __init__(
        self,
        prepared: Callable[[str], PreparedLevel],
        stages: Sequence[Stage],
        predictors: Sequence[Predictor],
        seeds: Sequence[int],
        train: np.ndarray,
        val: np.ndarray,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.prepared, self.stages, self.predictors, self.seeds = prepared, stages, predictors, seeds
        self.train_items, self.val_items = train, val
        self.single = prepared(stages[0].levels[0]).level.single
        self.steps_per_epoch = 1 if self.single else math.ceil(train.shape[1] / batch_size)
        self._targets: dict[str, Tensor] = {}
        self._taught: dict[str, PreparedLevel] = {}  # the levels of the present epoch
        self._lessons: dict[tuple[str, tuple[str, ...], int], list[Lesson]] = {}

    def stage(self, epoch: int) -> Stage:
        return next(stage for stage in self.stages if epoch in stage.epochs)

    def train_dataloader(self) -> Loader:
        return Loader(self.steps_per_epoch, lambda: self.training_steps(self._epoch))

    def val_dataloader(self) -> Loader:
        return Loader(1, lambda: [self.validation(self._epoch)])

    @property
    def _epoch(self) -> int:
        return self.trainer.current_epoch if self.trainer else 0

    def training_steps(self, epoch: int) -> list[Step]:
        for name in set(self.stage(max(epoch - 1, 0)).levels) - set(self.stage(epoch).levels):
            self.prepared(name).graphs.release()
        self._taught = {name: self.prepared(name).redrawn(self.train_items, epoch) for name in self.stage(epoch).levels}
        parts = [self.train_items]
        if not self.single:
            rows = zip(self.seeds, self.train_items, strict=True)
            order = np.stack([np.random.default_rng([seed, 2, epoch]).permutation(row) for seed, row in rows])
            parts = np.array_split(order, self.steps_per_epoch, axis=1)
        return [self.step("train", self.stage(epoch).levels, items) for items in parts]

    def validation(self, epoch: int) -> Step:
        return self.step("val", self.stage(epoch).levels, self.val_items)

    def step(self, purpose: str, levels: tuple[str, ...], items: np.ndarray) -> Step:
        """On a single graph each ``purpose`` has the same items every time, so its batches are kept."""

        def fresh(seeds: slice) -> Iterator[Lesson]:
            for name in levels:
                yield from self._level(name, items[seeds], seeds.start, 1 / len(levels), purpose == "train")

        def kept(seeds: slice) -> Iterator[Lesson]:
            if (key := (purpose, levels, seeds.start)) not in self._lessons:
                self._lessons[key] = list(fresh(seeds))
            return iter(self._lessons[key])

        return kept if self.single else fresh

    def _level(self, name: str, items: np.ndarray, first: int, weight: float, training: bool) -> Iterator[Lesson]:
        prepared, targets = self._taught[name] if training else self.prepared(name), self._standardised(name)
        counts = prepared.level.counts(items).sum(1, keepdims=True).clip(min=1)
        shares = torch.as_tensor(weight / counts, dtype=torch.float32).to(prepared.device, non_blocking=True)
        parts = 1 if training or self.single else math.ceil(items.shape[1] / VAL_GRAPHS)
        for part in np.array_split(items, parts, axis=1):
            for batch in prepared.batches(part, training):
                seeds = slice(first + batch.seeds.start, first + batch.seeds.stop)
                numbers = batch.numbers.unsqueeze(-1)
                own = targets[seeds].take_along_dim(numbers, 1) if targets.ndim == 3 else targets[batch.numbers]
                share = shares[batch.seeds] if batch.mask is None else shares[batch.seeds] * batch.mask
                yield Lesson(replace(batch, seeds=seeds), own, share)

    def _standardised(self, name: str) -> Tensor:
        """``(seeds, targets, columns)`` values, or the classes, which all seeds share."""
        if name not in self._targets:
            level, device = self.prepared(name).level, self.prepared(name).device
            if level.targets.is_floating_point():
                self._targets[name] = torch.stack([each.standardised(level) for each in self.predictors]).to(device)
            else:
                self._targets[name] = level.targets.to(device)
        return self._targets[name]

    def shrink(self, levels: Sequence[str]) -> bool:
        """Make smaller batches from now on, if that is possible."""
        shrunk = [level.graphs.shrink() for level in {*map(self.prepared, levels), *self._taught.values()}]
        return all(shrunk) and not self.single

    def teardown(self, stage: str) -> None:
        """Lightning's reference cycles would keep the data alive long after training."""
        del self.prepared, self._taught, self._targets, self._lessons
