"""Checkpoints: plain values and tensors, from which only a built-in model can be rebuilt unasked."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from crossres.nn.closed_form import AtomCounts, ClosedForm
from crossres.nn.pyg_module import PyGModule
from crossres.nn.registry import Unsuited, build_model
from crossres.nn.user_code import sources
from crossres.store import atomic, digest, intact
from crossres.training.predictor import Predictor
from crossres.training.trust import Trial

FORMAT = 2


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to build a predictor.

    Attributes:
        model: The config group ``model``, with what was chosen from the data.
        elements: For molecules, the atomic number of each feature column.
        per_node: Whether it predicts for nodes.
        classes: The user's label of each class, if it predicts classes.
    """

    model: dict[str, Any]
    in_channels: int
    out_channels: int
    elements: list[int] | None = None
    per_node: bool = False
    classes: list[int] | list[str] | None = None

    def build(self, seed: int = 0, example: Batch | None = None) -> Predictor:
        """An ``example`` gives the lazy layers of a user's module their sizes."""
        options = dict(self.model)
        counted = options.pop("count_baseline", False)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = build_model(options, self.in_channels, self.out_channels, self.elements, self.per_node)
            if example and isinstance(network, PyGModule) and any(map(nn.parameter.is_lazy, network.parameters())):
                network.try_on(example)
        baseline = AtomCounts(self.in_channels, self.out_channels, not network.constant_free) if counted else None
        if (baseline or isinstance(network, ClosedForm)) and (self.classes or self.per_node):
            part = " with count_baseline" if baseline else ""
            raise Unsuited(f"{options['name']}{part} is a regression on whole graphs, so it cannot take this task")
        return Predictor(network, self.out_channels, baseline)


def code_digest(model: Mapping[str, Any]) -> str | None:
    """For a user's module, names the text of its file and of all their own files that it imports."""
    texts = sources(model)
    return digest(texts if len(texts) > 1 else texts[0]) if texts else None


@dataclass(frozen=True)
class Checkpoint:
    """One seed's trained model.

    Attributes:
        resolution: The levels that it was trained on, as the column ``train`` shows them.
        trained_features: For molecules, which feature columns were ever non-zero in training.
        val_scores: By level of the last stage of training, and by metric.
        seconds: This seed's share of the training time.
        trials: How it fared on validation data at each level that its data had.
        charges: For molecules, the net charges that training saw.
        columns: The names of the target's columns.
        code: The ``code_digest`` of a user's module.
        mesh_areas: If it was trained on mesh files, the least, the median and the greatest of their areas.
        data: The name of its data set, which includes the target.
    """

    blueprint: Blueprint
    state: dict[str, Tensor]
    seed: int
    resolution: str
    unit: str
    trained_features: list[bool]
    val_scores: dict[str, dict[str, float]]
    seconds: float
    diverged: bool = False
    history: dict[str, list[float]] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)
    charges: list[float] = field(default_factory=lambda: [0.0])
    columns: list[str] = field(default_factory=list)
    code: str | None = None
    mesh_areas: list[float] = field(default_factory=list)
    data: str = ""

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()  # torch would report a full disk as a RuntimeError without the cause
        torch.save({"format": FORMAT, **asdict(self)}, buffer)
        with atomic(path) as partial:
            partial.write_bytes(buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise FileNotFoundError(f"there is no checkpoint file {path}")
        if not intact(path):
            raise ValueError(f"{path} is damaged, or is not a checkpoint")
        try:
            content = torch.load(path, weights_only=True, map_location="cpu")
            version = content.pop("format")
            if version not in (1, FORMAT):
                raise ValueError(f"{path} has format {version}, but this release reads {FORMAT}; upgrade crossres")
            content = _from_format_1(content) if version == 1 else content
            trials = {level: Trial(**trial) for level, trial in content.get("trials", {}).items()}
            return cls(**content | {"blueprint": Blueprint(**content["blueprint"]), "trials": trials})
        except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a crossres checkpoint") from error

    def restore(self, model: Mapping[str, Any] | None = None) -> Predictor:
        """The trained predictor. A user's own module needs its config ``model``, from a source that they trust."""
        trained = self.blueprint.model
        if "_target_" in trained:
            if model is None:
                raise ValueError(f"this checkpoint holds your own model {trained['name']!r}: give its YAML file")
            for key in sorted((trained.keys() | model.keys()) - {"name"}):
                if trained.get(key) != model.get(key):
                    raise ValueError(f"the YAML file has {key}: {model.get(key)}, but {trained.get(key)} was trained")
            if self.code not in (None, code_digest(model)):
                raise ValueError(f"the code of {model['_target_']} has changed since training; restore it, or retrain")
        predictor = self.blueprint.build()
        try:
            predictor.load_state_dict(self.state)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()
            raise ValueError(f"the checkpoint's weights do not fit the model's settings: {cause}") from error
        return predictor.eval()


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It had one target column, or classes that it knew by their rank alone."""
    outputs = content["blueprint"]["out_channels"]
    content["blueprint"]["classes"] = list(range(outputs)) if outputs > 1 else None
    content["val_scores"] = {content["resolution"]: {"accuracy" if outputs > 1 else "mae": content.pop("val_score")}}
    content["state"] |= {name: content["state"][name].repeat(outputs) for name in ("offset", "scale")}
    return content
