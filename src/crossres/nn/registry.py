"""The models that a config or a checkpoint may name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from crossres.nn import baselines
from crossres.nn.checks import check_choice, check_count
from crossres.nn.closed_form import AtomCounts
from crossres.nn.ensemble import Ensemble
from crossres.nn.fgsd_ridge import FGSDRidge
from crossres.nn.ltf import LTFExp, LTFRes
from crossres.nn.model import Model
from crossres.nn.mpnn import MPNN
from crossres.nn.network import Network
from crossres.nn.pyg_module import PyGModule
from crossres.nn.resolvnet import ResolvNet
from crossres.nn.sharp import LTFSharp
from crossres.nn.sharp_mixture import SharpMixture
from crossres.nn.sharp_moments import SharpMoments
from crossres.nn.surface import LTFSurface

ARCHITECTURES: dict[str, type[Model]] = {
    **{name: getattr(baselines, name) for name in baselines.__all__},
    "AtomCounts": AtomCounts,
    "FGSDRidge": FGSDRidge,
    "LTFExp": LTFExp,
    "LTFRes": LTFRes,
    "LTFSharp": LTFSharp,
    "LTFSurface": LTFSurface,
    "MPNN": MPNN,
    "ResolvNet": ResolvNet,
    "SharpMixture": SharpMixture,
    "SharpMoments": SharpMoments,
}


class Unsuited(ValueError):
    """A model cannot take this input or give this output."""


def build_model(
    config: Mapping[str, Any],
    in_channels: int,
    out_channels: int,
    elements: Sequence[int] | None = None,
    per_node: bool = False,
) -> Model:
    """The model for a config that names a built-in ``architecture``, or a user's class under ``_target_``."""
    name, options = config.get("name"), {key: config[key] for key in config if key not in ("name", "architecture")}
    factory: type[Model] = PyGModule
    members = 1
    if "_target_" in options:
        options["per_node"] = per_node
    else:
        check_choice("model.architecture", config.get("architecture"), ARCHITECTURES)
        factory = ARCHITECTURES[config["architecture"]]
        if per_node and not (issubclass(factory, Network) and factory.keeps_nodes):
            raise Unsuited(f"{name} gives one output for a whole graph, so it cannot predict for nodes")
        if options.get("readout") == "none" and not per_node:
            raise ValueError("model.readout=none predicts for nodes, but this task needs one value a graph")
        options |= {"readout": "none"} if per_node else {}
        if issubclass(factory, Network):
            check_count("model.members", members := options.pop("members", 1))
    if "elements" in inspect.signature(factory).parameters:
        if elements is None:
            raise Unsuited(f"{name} reads its features as elements, so it needs molecules")
        options["elements"] = elements
    build: Callable[..., Any] = factory
    try:
        built = [build(in_channels=in_channels, out_channels=out_channels, **options) for _ in range(members)]
    except TypeError as error:
        raise ValueError(f"the settings of {name} do not fit it: {error}") from error
    return Ensemble(built) if members > 1 else built[0]
