"""Trains one model for many seeds. It is handed one resolution, and never reads the test graphs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.task import GraphSet, Split, equal_sized
from crossres.nn.closed_form import ClosedForm
from crossres.store import digest, intact, locked, read_record, write_record
from crossres.training.batches import Batches, DenseBatches
from crossres.training.checkpoint import Blueprint, Checkpoint
from crossres.training.predictor import Predictor, score
from crossres.training.settings import Settings


@dataclass(frozen=True)
class Training:
    """``targets`` are those of ``split.known``, in that order."""

    blueprint: Blueprint
    graphs: GraphSet
    targets: Tensor
    split: Split
    settings: Settings
    resolution: str
    unit: str

    def checkpoints(self, seeds: Sequence[int], folder: Path) -> Iterator[Path]:
        """Each seed's checkpoint in ``folder``, trained first if it is absent or damaged."""
        paths = {seed: folder / f"seed-{seed}.ckpt" for seed in seeds}
        with locked(paths.values()):
            for stack in self._stacks([seed for seed in seeds if not intact(paths[seed])], seeds, folder):
                note = folder / f"stack-{digest(stack)}.json"
                write_record(note, {"seeds": stack})
                for checkpoint in self._train(stack, note.with_suffix(".progress")):
                    checkpoint.save(paths[checkpoint.seed])
                note.with_suffix(".progress").unlink(missing_ok=True)
                note.unlink()
        yield from paths.values()

    def _stacks(self, missing: list[int], claimed: Sequence[int], folder: Path) -> Iterator[list[int]]:
        """Interrupted stacks carry on as they were, so that even the rounding repeats; other seeds form new ones."""
        for note in filter(None, map(read_record, sorted(folder.glob("stack-*.json")))):
            if set(note["seeds"]) <= set(claimed) and set(note["seeds"]) & set(missing):
                yield note["seeds"]
                missing = [seed for seed in missing if seed not in note["seeds"]]
        if missing:
            size = self.settings.max_stack if self.blueprint.build().stackable else 1
            yield from (missing[start : start + size] for start in range(0, len(missing), size))

    @cached_property
    def _batches(self) -> Batches:
        return self.blueprint.build().batches(self.graphs, self.split.known, self.settings.device)

    @cached_property
    def _features_present(self) -> np.ndarray:
        present = np.zeros((len(self.graphs.sizes), self.graphs.num_features), dtype=bool)
        if self.blueprint.elements:
            for group in equal_sized(self.graphs, self.split.known):
                present[group] = self.graphs.dense(group).x.any(1).numpy()
        return present[self.split.known]

    def _train(self, seeds: list[int], progress: Path) -> Iterator[Checkpoint]:
        started = time.perf_counter()
        predictors = [self.blueprint.build(seed).to(self.settings.device) for seed in seeds]
        train, val = map(np.stack, zip(*map(self.split.train_val, seeds), strict=True))
        targets = self.targets.to(self.settings.device)
        histories: list[dict[str, list[float]]] = [{}]
        if isinstance(network := predictors[0].network, ClosedForm) and isinstance(self._batches, DenseBatches):
            inputs = self._batches.per_graph
            network.fit(inputs(train[0]), targets[train[0]], inputs(val[0]), targets[val[0]])
        else:
            histories = self._descend(predictors, seeds, targets, train, val, progress)
        seconds = (time.perf_counter() - started) / len(seeds)
        for row, (predictor, history) in enumerate(zip(predictors, histories, strict=True)):
            val_score = score(predictor.infer(self._batches, val[row]), self.targets[val[row]])
            yield Checkpoint(
                self.blueprint,
                {name: value.cpu() for name, value in predictor.state_dict().items()},
                seeds[row],
                self.resolution,
                self.unit,
                self._features_present[train[row]].any(0).tolist(),
                val_score,
                seconds,
                not np.isfinite([val_score, *history.get("train_loss", [])]).all(),
                history,
            )

    def _descend(
        self,
        predictors: list[Predictor],
        seeds: list[int],
        targets: Tensor,
        train: np.ndarray,
        val: np.ndarray,
        progress: Path,
    ) -> list[dict[str, list[float]]]:
        from crossres.training.loop import fit  # Lightning takes seconds to import
        from crossres.training.stack import Stack

        scaled = [p.standardise(self._batches, targets, index) for p, index in zip(predictors, train, strict=True)]
        networks = [predictor.network for predictor in predictors]
        stack = Stack(networks, seeds, self._batches, torch.stack(scaled), train, val, self.settings)
        label = (
            f"{self.blueprint.model['name']}, {self.resolution} resolution, {len(seeds)} seed{'s' * (len(seeds) > 1)}"
        )
        fit(stack, self.settings.device, label, progress, self.settings.save_seconds)
        stack.unstack(networks)
        curves = stack.curves.cpu() * torch.tensor([predictor.scale.item() for predictor in predictors])
        return [{"train_loss": losses[0], "val_loss": losses[1]} for losses in curves.permute(2, 0, 1).tolist()]
