"""The models that a config or a checkpoint may name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from crossres.nn import baselines
from crossres.nn.closed_form import AtomCounts
from crossres.nn.fgsd_ridge import FGSDRidge
from crossres.nn.ltf import LTFExp, LTFRes
from crossres.nn.mpnn import MPNN
from crossres.nn.network import Model, check_choice
from crossres.nn.pyg_module import PyGModule
from crossres.nn.resolvnet import ResolvNet
from crossres.nn.sharp import LTFSharp

ARCHITECTURES: dict[str, type[Model]] = {
    **{name: getattr(baselines, name) for name in baselines.__all__},
    "AtomCounts": AtomCounts,
    "FGSDRidge": FGSDRidge,
    "LTFExp": LTFExp,
    "LTFRes": LTFRes,
    "LTFSharp": LTFSharp,
    "MPNN": MPNN,
    "ResolvNet": ResolvNet,
}


def build_model(
    config: Mapping[str, Any], in_channels: int, out_channels: int, elements: Sequence[int] | None = None
) -> Model:
    """The model for a config that names a built-in ``architecture``, or a user's class under ``_target_``."""
    options = {key: value for key, value in config.items() if key not in ("name", "architecture")}
    factory: Callable[..., Model] = PyGModule
    if "_target_" not in options:
        check_choice("model.architecture", config.get("architecture"), ARCHITECTURES)
        factory = ARCHITECTURES[config["architecture"]]
    if "elements" in inspect.signature(factory).parameters:
        if elements is None:
            raise ValueError(f"{config.get('name')} reads its features as elements, so it needs molecules")
        options["elements"] = elements
    try:
        return factory(in_channels=in_channels, out_channels=out_channels, **options)
    except TypeError as error:
        raise ValueError(f"the settings of {config.get('name')} do not fit it: {error}") from error
