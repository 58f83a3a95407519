"""The Lightning module that trains any model on any targets, for several seeds at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from crossres.training.data_module import LadderDataModule, Step
from crossres.training.losses import losses, scores
from crossres.training.optimiser import build_optimisers, rate_factor
from crossres.training.settings import Settings
from crossres.training.stack import Stack


class Task(pl.LightningModule):
    """Measures come as one value for each seed, which ``self.log`` would average; callbacks read them here.

    Attributes:
        running: The seeds, as rows of the stack, that have not stopped early.
        train_loss, val_loss, val_score: Of the latest epoch. The score is measured only if it selects the epoch.
    """

    def __init__(self, stack: Stack, data: LadderDataModule, settings: Settings) -> None:
        super().__init__()
        self.automatic_optimization = False  # a step adds up the gradients of several batches
        self.stack, self.data, self.settings = stack, data, settings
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
        for optimiser in self.trainer.optimizers:
            optimiser.param_groups[0]["lr"] = self.settings.lr * (factor if self.settings.schedule == "linear" else 1)
            optimiser.step()
            optimiser.zero_grad()
        if self.data.single:  # an epoch is then a step, which can cost less than starting Lightning's validation loop
            with self.evaluating():
                self.validation_step(self.data.validation(epoch), 0)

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
                self.zero_grad()

    def _measure(self, step: Step, draw: int | None, scored: bool) -> Tensor:
        totals = self.scale.new_zeros(2, len(self.data.seeds))
        everyone = [slice(0, len(self.data.seeds))]
        for seeds in everyone if self.stack.together else (slice(row, row + 1) for row in self.running):
            if draw is not None:  # so dropout depends on neither the other seeds nor a restart
                self._generator().manual_seed(self.data.seeds[seeds.start] * 1_000_003 + draw)
            for lesson in step(seeds):
                batch, rows = lesson.batch, lesson.batch.seeds
                out = self.stack(batch.inputs, rows)
                loss = (losses(out, batch, lesson.targets, self.settings.loss) * lesson.shares).sum(1)
                if draw is not None:
                    loss.sum().backward()
                totals[0, rows].add_(loss.detach())
                if scored:
                    totals[1, rows].add_((scores(out, batch, lesson.targets, self.scale[rows]) * lesson.shares).sum(1))
        return totals

    def _generator(self) -> torch.Generator:
        device = self.scale.device
        return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
