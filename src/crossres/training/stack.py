"""The Lightning module that trains the networks of many seeds at once."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from crossres.nn.network import Inputs, Model
from crossres.training.batches import Batches, Chunk, DenseBatches
from crossres.training.loop import Resumable
from crossres.training.optimiser import build_optimisers, rate_factor
from crossres.training.predictor import first_seed
from crossres.training.replay import Replayed
from crossres.training.settings import Settings


class Stack(Resumable):
    """Steps several networks together. Each has its own split, order and targets, and keeps its best epoch.

    Args:
        targets: ``(S, N, 1)`` standardised values, or ``(S, N)`` classes.
        train, val: ``(S, count)`` graphs of each seed.
    """

    targets: Tensor
    curves: Tensor
    best_loss: Tensor

    def __init__(
        self,
        networks: Sequence[Model],
        seeds: Sequence[int],
        batches: Batches,
        targets: Tensor,
        train: np.ndarray,
        val: np.ndarray,
        settings: Settings,
    ) -> None:
        self.steps_per_epoch = math.ceil(train.shape[1] / settings.batch_size)
        super().__init__(settings.max_epochs * self.steps_per_epoch)
        self.seeds, self.batches, self.settings = list(seeds), batches, settings
        self.train_index, self.val_index = train, val
        self.template = [copy.deepcopy(networks[0])]  # in a list, so that its own weights are not trained
        parameters, buffers = stack_module_state(list(networks))
        self.names = [*parameters, *buffers]
        values = [*parameters.values(), *buffers.values()]
        self.values = nn.ParameterList(nn.Parameter(value.detach(), value.requires_grad) for value in values)
        self.best = nn.ParameterList(nn.Parameter(value.detach().clone(), False) for value in values)
        self.register_buffer("targets", targets, persistent=False)
        self.register_buffer("best_loss", torch.full((len(seeds),), torch.inf))
        self.register_buffer("curves", torch.zeros(2, settings.max_epochs, len(seeds)))  # training, validation
        self._epoch, self._order = -1, [train]
        replay = settings.cuda_graphs and targets.is_cuda and isinstance(batches, DenseBatches)
        self._replayed = Replayed() if replay else None

    def configure_optimizers(self) -> Any:
        return build_optimisers(self.settings.optimizer, self.values, self.settings.lr, self.settings.weight_decay)

    def forward(self, chunk: Chunk) -> Tensor:
        state = dict(zip(self.names, self.values, strict=True))
        if len(chunk.index) < len(self.seeds):
            return self._outputs({name: value[chunk.seeds] for name, value in state.items()}, chunk.inputs)
        if self._replayed and torch.is_grad_enabled():
            return self._replayed(self._outputs, state, chunk.inputs)
        return self._outputs(state, chunk.inputs)

    def _outputs(self, state: dict[str, Tensor], inputs: Inputs) -> Tensor:
        def call(state: dict[str, Tensor], inputs: Inputs) -> Tensor:
            return functional_call(self.template[0], state, (inputs,))

        if len(state[self.names[0]]) == 1:  # without vmap, which a user's module may not allow
            return call(first_seed(state), first_seed(inputs)).unsqueeze(0)
        return vmap(call)(state, inputs)

    def _losses(self, chunk: Chunk) -> Tensor:
        """Each seed's summed loss over its graphs."""
        out, targets = self(chunk), self.targets[chunk.seeds]
        where = torch.as_tensor(chunk.index).to(self.device, non_blocking=True)
        if targets.is_floating_point():
            return (out - targets.take_along_dim(where.unsqueeze(-1), 1)).abs().sum((1, 2))
        return F.cross_entropy(out.mT, targets.gather(1, where), reduction="none").sum(1)

    def _total_loss(self, index: np.ndarray) -> Tensor:
        """The same for the graphs ``index``, leaving the gradients of their mean if those are enabled."""
        total = torch.zeros_like(self.best_loss)
        for chunk in self.batches.chunks(index):
            losses = self._losses(chunk)
            if torch.is_grad_enabled():
                (losses.sum() / index.shape[1]).backward()
            total[chunk.seeds] += losses.detach()
        return total

    def _within_memory(self, index: np.ndarray) -> Tensor:
        """``_total_loss``, in ever smaller chunks until they fit the GPU."""
        while True:
            try:
                return self._total_loss(index)
            except torch.OutOfMemoryError:
                if not self.batches.shrink():
                    raise
                self.zero_grad()

    def _batch(self, epoch: int, number: int) -> np.ndarray:
        if epoch != self._epoch:
            rows = zip(self.seeds, self.train_index, strict=True)
            order = np.stack([np.random.default_rng([seed, 2, epoch]).permutation(row) for seed, row in rows])
            self._epoch, self._order = epoch, np.array_split(order, self.steps_per_epoch, axis=1)
        return self._order[number]

    def training_step(self, step: int) -> None:
        epoch, number = divmod(step, self.steps_per_epoch)
        if len(self.seeds) == 1:  # dropout is then the same after a restart
            torch.manual_seed(self.seeds[0] * 1_000_003 + step)
        self.curves[0, epoch] += self._within_memory(self._batch(epoch, number)) / self.train_index.shape[1]
        for optimiser in self.trainer.optimizers:
            optimiser.param_groups[0]["lr"] = self.settings.lr * rate_factor(step, self.steps)
            optimiser.step()
            optimiser.zero_grad()
        if number == self.steps_per_epoch - 1:
            self._validate(epoch)

    @torch.no_grad()
    def _validate(self, epoch: int) -> None:
        self.template[0].eval()
        loss = self.curves[1, epoch]
        for part in np.array_split(self.val_index, math.ceil(self.val_index.shape[1] / 1024), axis=1):
            loss += self._within_memory(part) / self.val_index.shape[1]
        self.template[0].train()
        better = loss < self.best_loss
        self.best_loss = loss.where(better, self.best_loss)
        for best, value in zip(self.best, self.values, strict=True):
            best.copy_(value.where(better.view(-1, *[1] * (value.ndim - 1)), best))

    def teardown(self, stage: str) -> None:
        del self.batches, self._replayed

    def unstack(self, networks: Sequence[Model]) -> None:
        """Give each network the weights of its best epoch."""
        for row, network in enumerate(networks):
            own = dict([*network.named_parameters(), *network.named_buffers()])
            for name, best in zip(self.names, self.best, strict=True):
                own[name].data.copy_(best[row])
