"""Trains one model for many seeds. No weight depends on a test item, or on a level that is not trained on."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.ladder import Ladder
from crossres.datasets.molecules import Molecules
from crossres.datasets.splits import Split
from crossres.nn.closed_form import ClosedForm
from crossres.nn.model import Model
from crossres.nn.network import Network
from crossres.nn.pyg_module import PyGModule
from crossres.store import digest, intact, locked, read_record, write_record
from crossres.training import trust
from crossres.training.batches import PreparedLevel
from crossres.training.checkpoint import Blueprint, Checkpoint
from crossres.training.devices import training_device
from crossres.training.predictor import Predictor, infer, scores
from crossres.training.prepared import example, held_densely
from crossres.training.settings import Settings, Stage

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

    from crossres.training.task import Task

Watch = Callable[[list[int]], "Logger | None"]  # a Lightning logger for one stack of seeds; None with logger=none
History = dict[str, list[float]]
PROBE_GRAPHS, PROBE_NODES = 128, 100_000  # of a seed's validation graphs, the most that are tried at every level
WATCH_SHARE = 0.01  # of the training time, what the curves at every level should cost


@dataclass(frozen=True)
class Training:
    """``label`` names the stages, and ``code`` the source of a user's module."""

    blueprint: Blueprint
    ladder: Ladder
    split: Split
    stages: Sequence[Stage]
    settings: Settings
    label: str
    code: str | None = None
    _prepared: dict[str, PreparedLevel] = field(default_factory=dict, init=False)

    def checkpoints(self, seeds: Sequence[int], folder: Path, watch: Watch = lambda seeds: None) -> Iterator[Path]:
        """Each seed's checkpoint in ``folder``, trained first if it is absent or damaged."""
        paths = {seed: folder / f"seed-{seed}.ckpt" for seed in seeds}
        with locked(paths.values()):
            for stack in self._stacks([seed for seed in seeds if not intact(paths[seed])], seeds, folder):
                note = folder / f"stack-{digest(stack)}.json"
                write_record(note, {"seeds": stack})
                for checkpoint in self._train(stack, note.with_suffix(".resume"), watch):
                    checkpoint.save(paths[checkpoint.seed])
                note.with_suffix(".resume").unlink(missing_ok=True)
                note.unlink()
        yield from paths.values()

    def predictions(self, predictors: Sequence[Predictor], name: str, items: Sequence[np.ndarray]) -> list[Tensor]:
        """``infer`` at the level ``name``, with what training has prepared where that serves."""
        level = self.ladder.levels[name]
        known = name in self._trained and name in self._prepared and np.isin(items, self.split.known).all()
        return infer(predictors, level, items, self.prepared(name) if level.single or known else None)

    def scores(self, predictors: Sequence[Predictor], name: str, items: Sequence[np.ndarray]) -> list[dict[str, float]]:
        """If only some items have no relative among the known ones, as in a published split, also theirs apart."""
        level, groups, found = self.ladder.levels[name], self.ladder.groups, []
        for out, own in zip(self.predictions(predictors, name, items), items, strict=True):
            targets = level.targets[level.select(own)]
            found.append(scores(self.ladder, out, targets))
            unseen = np.ones(len(own), bool) if groups is None else ~np.isin(groups[own], groups[self.split.known])
            if unseen.any() and not unseen.all():
                rows, metric = torch.as_tensor(unseen.repeat(level.counts(own))), self.ladder.metric
                found[-1][f"{metric}_unseen"] = scores(self.ladder, out[rows], targets[rows])[metric]
        return found

    @cached_property
    def device(self) -> torch.device:
        return training_device(self.settings.accelerator)

    @cached_property
    def _model(self) -> Model:
        return self.blueprint.build().network

    @cached_property
    def _trained(self) -> list[str]:
        return list(dict.fromkeys(name for stage in self.stages for name in stage.levels))

    def prepared(self, name: str, items: np.ndarray | None = None) -> PreparedLevel:
        """A training level holds all known items, and another level the ``items`` that it was first asked for."""
        if name not in self._prepared:
            items = self.split.known if items is None or name in self._trained else items
            self._prepared[name] = PreparedLevel(self._model, self.ladder.levels[name], items, self.device)
        return self._prepared[name]

    @cached_property
    def _together(self) -> bool:
        """Whether seeds gain from running under ``vmap``, which takes dense batches."""
        level = self.ladder.levels[self._trained[0]]
        return self._model.stackable and not level.single and any(held_densely(self._model, level.graphs))

    @cached_property
    def _replays(self) -> bool:
        """Whether steps run as CUDA graphs. They must be the same work, on dense batches of a few shapes."""
        wanted = self.settings.cuda_graphs and self.device.type == "cuda" and self._together
        dense = (held_densely(self._model, self.ladder.levels[name].graphs).all() for name in self._trained)
        return wanted and not self.ladder.per_node and all(dense)

    def _stacks(self, missing: list[int], claimed: Sequence[int], folder: Path) -> Iterator[list[int]]:
        """Interrupted stacks carry on as they were, so that even the rounding repeats; other seeds form new ones."""
        for note in filter(None, map(read_record, sorted(folder.glob("stack-*.json")))):
            if set(note["seeds"]) <= set(claimed) and set(note["seeds"]) & set(missing):
                yield note["seeds"]
                missing = [seed for seed in missing if seed not in note["seeds"]]
        size = self.settings.max_stack
        yield from (missing[start : start + size] for start in range(0, len(missing), size))

    def _train(self, seeds: list[int], progress: Path, watch: Watch) -> Iterator[Checkpoint]:
        started = time.perf_counter()
        graphs = example(self.ladder.levels[self._trained[0]].graphs) if isinstance(self._model, PyGModule) else None
        predictors = [self.blueprint.build(seed, graphs).to(self.device) for seed in seeds]
        train, val = map(np.stack, zip(*map(self.split.train_val, seeds), strict=True))
        if isinstance(self._model, ClosedForm):
            histories = [self._solve(*own) for own in zip(predictors, train, val, strict=True)]
        else:
            histories, earlier = self._descend(predictors, seeds, train, val, progress, watch)
            started -= earlier
        seconds = (time.perf_counter() - started) / len(seeds)
        tuning = [self.split.tuning(seed) for seed in seeds]
        val_scores = {name: self.scores(predictors, name, tuning) for name in self.stages[-1].levels}
        for row, trials in enumerate(self._trials(predictors, self._probes(val))):
            own = {name: found[row] for name, found in val_scores.items()}
            measured = [*(found[self.ladder.metric] for found in own.values()), *histories[row].get("train_loss", [])]
            charges, elements, original = self.ladder.charges, self.ladder.elements, self.ladder.original
            yield Checkpoint(
                self.blueprint,
                {name: value.cpu().clone() for name, value in predictors[row].state_dict().items()},
                seeds[row],
                self.label,
                self.ladder.unit,
                original.graphs.totals[train[row]].any(0).tolist() if elements else [],
                own,
                seconds,
                not np.isfinite(measured).all(),
                histories[row],
                trials,
                [0.0] if charges is None else np.unique(charges[train[row]]).astype(float).tolist(),
                self.ladder.columns,
                self.code,
                np.quantile(original.graphs.masses[train[row]], [0, 0.5, 1]).tolist() if self.ladder.meshes else [],
                self.ladder.name,
            )

    def _solve(self, predictor: Predictor, train: np.ndarray, val: np.ndarray) -> History:
        parts = []
        for items in (train, val):
            values, targets = [], []
            for name in self.stages[-1].levels:
                batches: list[Any] = list(self.prepared(name).batches(items[None]))
                order = torch.cat([batch.numbers[0] for batch in batches]).argsort()[items.argsort().argsort()]
                values.append(torch.cat([batch.inputs.values for batch in batches])[order])
                targets.append(self.ladder.levels[name].targets[items].to(self.device))
            parts += [torch.cat(values), torch.cat(targets)]
        network: Any = predictor.network
        network.fit(*parts)
        return {}

    def _descend(
        self,
        predictors: list[Predictor],
        seeds: list[int],
        train: np.ndarray,
        val: np.ndarray,
        progress: Path,
        watch: Watch,
    ) -> tuple[list[History], float]:
        """Each seed's history, and the seconds spent before an interruption."""
        from crossres.training.callbacks import BestEpoch, Curves  # Lightning takes seconds to import
        from crossres.training.loop import fit

        task, probes = self.task(predictors, seeds, train, val), self._probes(val)
        logger = watch(seeds)
        for name in self.ladder.levels if logger else []:
            self.prepared(name, probes)
        curves = Curves(task, self.ladder.metric, list(self.ladder.levels), probes, self._interval(train[0], probes[0]))
        label = f"{self.blueprint.model['name']} on {self.label}, {len(seeds)} seed{'s' * (len(seeds) > 1)}"
        earlier = fit(task, [curves, BestEpoch(task)], logger, label, progress)
        for name in set(self._prepared) - set(self._trained) if not self.ladder.original.single else []:
            del self._prepared[name]
        for predictor in predictors:
            predictor.to(self.device)  # Lightning leaves its module on the CPU
        return [curves.history(row) for row in range(len(seeds))], earlier

    def task(self, predictors: list[Predictor], seeds: list[int], train: np.ndarray, val: np.ndarray) -> "Task":
        """The Lightning module, with each predictor scaled to its training items."""
        from crossres.training.data_module import LadderDataModule
        from crossres.training.stack import Stack
        from crossres.training.task import Task

        first = self.prepared(self._trained[0])
        for predictor, items in zip(predictors, train, strict=True):
            if not self.ladder.classes:
                predictor.fit_scale(first.level, items)
            for network in predictor.network.members():
                if isinstance(network, Network) and not self.ladder.per_node:
                    batches: Any = first.batches(items[None, :256])
                    network.calibrate(batch.inputs.mass for batch in batches)
        stack = Stack([predictor.network for predictor in predictors], self._together and len(seeds) > 1)
        data = LadderDataModule(self.prepared, self.stages, predictors, seeds, train, val, self.settings.batch_size)
        return Task(stack, data, self.settings, self._replays)

    def _probes(self, val: np.ndarray) -> np.ndarray:
        level = self.ladder.original
        return val if level.single else val[:, : int(np.clip(PROBE_NODES / level.graphs.sizes.mean(), 1, PROBE_GRAPHS))]

    def _interval(self, train: np.ndarray, probes: np.ndarray) -> int:
        """The epochs between two looks at every level. Training on a node costs three times as much as a look."""

        def nodes(names: Sequence[str], items: np.ndarray) -> int:
            levels = [self.ladder.levels[name] for name in names]
            return sum(level.graphs.sizes[level.graphs_of(items)].sum() for level in levels)

        every = nodes(list(self.ladder.levels), probes) / (3 * WATCH_SHARE * nodes(self.stages[0].levels, train))
        return max(1, min(math.ceil(every), self.settings.max_epochs // 4))

    def _trials(self, predictors: Sequence[Predictor], probes: np.ndarray) -> list[dict[str, trust.Trial]]:
        errors, targets, home = {}, {}, self.stages[-1].levels
        for name, level in self.ladder.levels.items():
            targets[name] = [level.targets[level.select(own)] for own in probes]
            errors[name] = list(map(trust.error, self.predictions(predictors, name, list(probes)), targets[name]))

        def trial(name: str, row: int) -> trust.Trial:
            at_home, graphs = max(errors[own][row] for own in home), self.ladder.levels[name].graphs
            trusted = name in home or trust.holds(errors[name][row], at_home, targets[name][row], self._model.transfers)
            beads = isinstance(graphs, Molecules) and name[0].isdigit()
            return trust.Trial.on(graphs, errors[name][row], trusted, beads)

        return [{name: trial(name, row) for name in errors} for row in range(len(predictors))]
