"""The Lightning module that trains any model on any targets, for several seeds at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from crossres.training.data_module import LadderDataModule, Lesson, Step
from crossres.training.losses import losses, scores
from crossres.training.optimiser import build_optimisers, rate_factor
from crossres.training.replay import Replayed
from crossres.training.settings import Settings
from crossres.training.stack import Stack


class Task(pl.LightningModule):
    """Measures come as one value for each seed, which ``self.log`` would average; callbacks read them here.

    Attributes:
        replayed: On a GPU it may run the passes and the updates as CUDA graphs. Gradients then keep their place.
        running: The seeds, as rows of the stack, that have not stopped early.
        train_loss, val_loss, val_score: Of the latest epoch. The score is measured only if it selects the epoch.
    """

    def __init__(self, stack: Stack, data: LadderDataModule, settings: Settings, replays: bool) -> None:
        super().__init__()
        self.automatic_optimization = False  # a step adds up the gradients of several batches
        self.stack, self.data, self.settings = stack, data, settings
        self.replayed = Replayed() if replays else None
        self.running = list(range(len(data.seeds)))
        self.scale = torch.stack([predictor.scale for predictor in data.predictors]).float()
        self.train_loss = self.val_loss = self.val_score = self.scale.new_zeros(len(data.seeds))

    def configure_optimizers(self) -> Any:
        name, lr, decay = self.settings.optimizer, self.settings.lr, self.settings.weight_decay
        return build_optimisers(name, self.stack.trained(), lr, decay, self.stack.together)

    def transfer_batch_to_device(self, batch: Step, device: torch.device, dataloader_idx: int) -> Step:
        return batch  # it is there already

    def training_step(self, step: Step, number: int) -> None:
        epoch, steps = self.current_epoch, self.data.steps_per_epoch
        done = epoch * steps + number
        loss = self.measure(step, draw=done)[0] / steps
        self.train_loss = self.train_loss + loss if number else loss
        factor = rate_factor(done, self.settings.max_epochs * steps)
        rate = self.settings.lr * (factor if self.settings.schedule == "linear" else 1)
        if self.replayed:
            self.replayed("update", lambda given: self._update(**given), {"rate": self.scale.new_full((), rate)})
        else:
            self._update(rate)
        if self.data.single:  # an epoch is then a step, which can cost less than starting Lightning's validation loop
            with self.evaluating():
                self.validation_step(self.data.validation(epoch), 0)

    def _update(self, rate: float | Tensor) -> None:
        capturing = bool(self.replayed) and torch.cuda.is_current_stream_capturing()
        for optimiser in self.trainer.optimizers:
            optimiser.param_groups[0].update(lr=rate, capturable=capturing)
            optimiser.step()
            optimiser.zero_grad(set_to_none=not self.replayed)

    def validation_step(self, step: Step, number: int) -> None:
        self.val_loss, self.val_score = self.measure(step, scored=self.settings.select == "accuracy")

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        networks = [self.stack.networks[row].eval() for row in ([0] if self.stack.together else self.running)]
        with torch.no_grad():
            yield
        for network in networks:
            network.train()

    def measure(self, step: Step, draw: int | None = None, scored: bool = False) -> Tensor:
        """Each seed's mean loss and score, in ever smaller batches until they fit the GPU.

        With ``draw``, which numbers the random draws of each seed, it leaves the gradients of the losses.
        """
        while True:
            try:
                return self._measure(step, draw, scored)
            except torch.OutOfMemoryError:
                if not self.data.shrink(self.data.stage(self.current_epoch).levels):
                    raise
                self.zero_grad(set_to_none=not self.replayed)

    def _measure(self, step: Step, draw: int | None, scored: bool) -> Tensor:
        totals = self.scale.new_zeros(2, len(self.data.seeds))
        everyone = [slice(0, len(self.data.seeds))]
        for seeds in everyone if self.stack.together else (slice(row, row + 1) for row in self.running):
            if draw is not None:  # so dropout depends on neither the other seeds nor a restart
                self._generator().manual_seed(self.data.seeds[seeds.start] * 1_000_003 + draw)
            for lesson in step(seeds):
                batch, rows = lesson.batch, lesson.batch.seeds
                if draw is not None:
                    totals[0, rows].add_(self._learn(lesson))
                    continue
                out, loss = self._loss(lesson)
                totals[0, rows].add_(loss)
                if scored:
                    totals[1, rows].add_((scores(out, batch, lesson.targets, self.scale[rows]) * lesson.shares).sum(1))
        return totals

    def _loss(self, lesson: Lesson, member: int | None = None) -> tuple[Tensor, Tensor]:
        """The outputs, and each seed's loss."""
        out = self.stack(lesson.batch.inputs, lesson.batch.seeds, member)
        return out, (losses(out, lesson.batch, lesson.targets, self.settings.loss) * lesson.shares).sum(1)

    def _backward(self, lesson: Lesson) -> Tensor:
        own = [self._loss(lesson, member)[1] for member in range(self.stack.num_members)]
        loss = sum(own[1:], start=own[0])
        loss.sum().backward()
        return loss.detach() / len(own)

    def _learn(self, lesson: Lesson) -> Tensor:
        """Adds to the gradients, and gives each seed's loss."""
        if not self.replayed:
            return self._backward(lesson)
        seeds = lesson.batch.seeds
        return self.replayed(
            (seeds.start, seeds.stop), lambda given: self._backward(lesson.on(given)), lesson.tensors()
        )

    def _generator(self) -> torch.Generator:
        device = self.scale.device
        return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
