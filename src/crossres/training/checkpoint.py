"""Checkpoints: plain values and tensors, from which only a built-in model can be rebuilt unasked."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from crossres.nn.closed_form import AtomCounts
from crossres.nn.registry import build_model
from crossres.store import atomic, intact
from crossres.training.predictor import Predictor

FORMAT = 1


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to build a predictor.

    Attributes:
        model: The config group ``model``.
        elements: For molecules, the atomic number of each feature column.
    """

    model: dict[str, Any]
    in_channels: int
    out_channels: int
    elements: list[int] | None = None

    def build(self, seed: int = 0) -> Predictor:
        options = dict(self.model)
        baseline = AtomCounts(self.in_channels, self.out_channels) if options.pop("count_baseline", False) else None
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return Predictor(build_model(options, self.in_channels, self.out_channels, self.elements), baseline)


@dataclass(frozen=True)
class Checkpoint:
    """One seed's trained model.

    Attributes:
        resolution: That of the training graphs.
        trained_features: Which feature columns were ever non-zero in training.
        val_score: MAE or accuracy on the validation graphs.
        seconds: This seed's share of the training time.
    """

    blueprint: Blueprint
    state: dict[str, Tensor]
    seed: int
    resolution: str
    unit: str
    trained_features: list[bool]
    val_score: float
    seconds: float
    diverged: bool = False
    history: dict[str, list[float]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        save_tensors(path, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise FileNotFoundError(f"there is no checkpoint file {path}")
        if not intact(path):
            raise ValueError(f"{path} is damaged, or is not a checkpoint")
        try:
            content = torch.load(path, weights_only=True, map_location="cpu")
            version = content.pop("format")
            if version != FORMAT:
                raise ValueError(f"{path} has format {version}, but this release reads {FORMAT}; upgrade crossres")
            return cls(**content | {"blueprint": Blueprint(**content["blueprint"])})
        except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a crossres checkpoint") from error

    def restore(self, model: Mapping[str, Any] | None = None) -> Predictor:
        """The trained predictor. ``model`` is the config of a user's own module, from a source that they trust."""
        options = self.blueprint.model
        if "_target_" in options:
            if model is None:
                raise ValueError(f"this checkpoint holds your own model {options['name']!r}: give its YAML file")
            options = dict(model)
        predictor = replace(self.blueprint, model=options).build()
        try:
            predictor.load_state_dict(self.state)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()
            raise ValueError(f"the checkpoint's weights do not fit the model's settings: {cause}") from error
        return predictor.eval()


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch would report a full disk as a RuntimeError without the cause
    torch.save(content, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())
