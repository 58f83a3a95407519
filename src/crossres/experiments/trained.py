"""The training that a config describes. Experiments that agree on it share its checkpoints."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np

from crossres.datasets.graph_set import blocks
from crossres.datasets.ladder import Level
from crossres.datasets.molecules import Molecules
from crossres.datasets.splits import Split
from crossres.experiments.arrangement import arrange
from crossres.experiments.job import Config, flatten, without
from crossres.experiments.ladders import SPLIT, further_keys, splits_of
from crossres.nn.closed_form import AtomCounts, ClosedForm, Descriptors
from crossres.nn.graphs import Graphs
from crossres.nn.network import Network
from crossres.nn.sharp_mixture import SharpMixture
from crossres.store import digest, file_name
from crossres.training.checkpoint import Blueprint, code_digest
from crossres.training.prepared import check_fit
from crossres.training.settings import Settings, Stage
from crossres.training.training import Training

REVISION = 1  # raise it when the same settings would give other numbers
INCIDENTAL = ("accelerator", "cuda_graphs", "max_stack", "save_seconds")  # these change only the rounding
OPTIONAL = ("loss", "schedule", "select", "patience")  # these name a result only if they are changed
SCALE_EDGES = 2**19  # of the training graphs, from which a filter's scale is chosen


def model_settings(model: Config) -> Config:
    """A model's settings and, for a user's own module, a digest of its source files."""
    if not isinstance(model.get("name"), str):
        raise ValueError("the model's YAML file needs a `name`")
    own = "_target_" in model  # whose null may differ from its constructor's default
    settings = flatten(without(model, ["name"]), "model.") | {"code": code_digest(model)}
    return {key: "null" if own and value is None and key != "code" else value for key, value in settings.items()}


class Setup:
    """A config's levels, splits, model and trainer, checked.

    Attributes:
        settings: What determines a seed's checkpoints.
        reads: The keys of the config that have an effect.
    """

    def __init__(self, config: Config) -> None:
        self.arranged = arranged = arrange(config)
        self.ladder = ladder = arranged.ladder
        self.splits, split_settings = splits_of(ladder, config["data"])
        model, original = arranged.model, ladder.original
        settings = model_settings(model) | {"data.checksum": ladder.checksum, "revision": REVISION}
        settings |= flatten(split_settings) | flatten(further_keys(config["data"]), "data.") | arranged.training
        sizes = original.graphs.num_features, ladder.num_outputs
        self.blueprint = Blueprint(model, *sizes, ladder.elements, ladder.per_node, ladder.classes)
        network = self.blueprint.build().network
        for level in ladder.levels.values():
            check_fit(network, model["name"], level.graphs)
        self.family, self.code = network.family, cast(str | None, settings["code"])
        has_scale = network.family == "ltf" or network.needs_positions
        self.fits_scale = bool(config["experiment"].get("fit_scale")) and has_scale
        training = original.graphs.sizes[original.graphs_of(self.splits[0].train_val(0)[0])]
        self.trainer = Settings.suited(
            config["trainer"], len(training), training.sum(), ladder.per_node, bool(ladder.classes)
        )
        self.stages = _stages(arranged.stages, self.trainer.max_epochs)
        trained = [ladder.levels[name] for stage in self.stages for name in stage.levels]
        if isinstance(network.members()[0], SharpMixture) and all(map(_lists_hydrogens, trained)):
            raise ValueError(
                f"{model['name']} needs a training level without hydrogens, or its layers for molecules that have none"
                " stay untrained; add low to protocol.train, or choose model=ltf_sharp_beads"
            )
        idle = ["batch_size"] if original.single else []
        if isinstance(network, ClosedForm):  # a training's length may be given, so that one line serves every model
            idle += ["optimizer", "lr", "weight_decay", *OPTIONAL]
        else:
            usual = [key for key in OPTIONAL if getattr(self.trainer, key) == getattr(Settings, key)]
            settings |= flatten(without(asdict(self.trainer), [*INCIDENTAL, *usual, *idle]), "trainer.")
        settings["experiment.fit_scale"] = self.fits_scale or None
        self.settings = {key: value for key, value in settings.items() if value is not None}
        pooling = ["readout"] if ladder.per_node and model.get("readout") != "none" else []
        self.reads = (
            *(f"model.{key}" for key in without(model, pooling)),
            *(f"trainer.{key}" for key in without(asdict(self.trainer), idle)),
            *(f"data.{key}" for key in without(config["data"], SPLIT)),
            *split_settings,
            *arranged.reads,
            *(["experiment.fit_scale"] if has_scale else []),
        )
        identity = [model["name"], arranged.label, ladder.unit, self.settings]
        self.folder = Path("checkpoints", file_name(model["name"], arranged.label, digest(identity)))

    def trainings(self) -> Iterator[tuple[Training, Path]]:
        """Each fold's training, and its folder below the output folder."""
        for fold, split in enumerate(self.splits):
            blueprint = replace(self.blueprint, model=self.blueprint.model | self._scale(split) | self._readout(split))
            training = Training(
                blueprint, self.ladder, split, self.stages, self.trainer, self.arranged.label, self.code
            )
            yield training, self.folder / f"fold-{fold}" if len(self.splits) > 1 else self.folder

    def _scale(self, split: Split) -> Config:
        """The filters' open settings, chosen on the coarsest level that is trained on."""
        if not self.fits_scale:
            return {}
        levels = [self.ladder.levels[name] for stage in self.stages for name in stage.levels]
        level = min(levels, key=lambda level: level.graphs.sizes.sum())
        index = level.graphs_of(split.known) if level.single else split.known
        first = next(filter(len, blocks(index, (level.graphs.edges + level.graphs.sizes)[index], SCALE_EDGES)))
        return self.blueprint.build().network.scale_for(Graphs.side_by_side(level.graphs.pyg(first)))

    def _readout(self, split: Split) -> Config:
        """If a built-in network leaves it open, the read-out that suits the target."""
        if self.ladder.per_node or self.blueprint.model.get("readout", "given") is not None:
            return {}
        if not isinstance(network := self.blueprint.build().network.members()[0], Network):
            return {}
        suited = self.ladder.readout or ("additive" if _adds_up(self.ladder.original, split.known) else None)
        if suited not in network.readouts:
            return {"readout": "signed_mass"}
        return {"readout": suited} | ({} if suited == "additive" else {"count_baseline": False})


def _lists_hydrogens(level: Level) -> bool:
    """Whether most of its molecules have nodes beyond their heavy atoms."""
    return isinstance(level.graphs, Molecules) and float(np.mean(level.graphs.sizes > level.graphs.heavy_atoms)) > 0.5


def _adds_up(level: Level, items: np.ndarray) -> bool:
    """Whether atom counts explain most of each target, and do so nearly as well without a constant.

    Conformers of one formula cannot tell. A sum fits them as well as anything, and is right for their energies.
    """
    if not level.targets.is_floating_point():
        return False
    counts, targets, errors = level.graphs.totals[items], level.targets[items], []
    if (counts == counts[0]).all():
        return True
    for constant in (False, True):
        fit = AtomCounts(counts.shape[1], targets.shape[1], constant)
        fit.fit(counts, targets, counts, targets)
        errors.append((fit(Descriptors(counts)) - targets).square().mean(0).sqrt() / targets.std(0))
    return bool((errors[0] <= (1.25 * errors[1] + 1e-6).clamp(max=0.5)).all())


def _stages(stages: list[tuple[tuple[str, ...], float]], epochs: int) -> list[Stage]:
    shares = np.cumsum([0, *(share for _, share in stages)])
    ends = np.round(epochs * shares / shares[-1]).astype(int).tolist()
    if len(set(ends)) < len(ends):
        raise ValueError(f"{epochs} epochs are too few for protocol.stages to give each stage one")
    return [Stage(levels, range(*span)) for (levels, _), span in zip(stages, pairwise(ends), strict=True)]
