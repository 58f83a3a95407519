"""A user's ordinary PyG module as a model."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.nn import global_mean_pool

from crossres.nn.inputs import Inputs
from crossres.nn.model import Model
from crossres.nn.user_code import locate

CODES = "x_codes"  # whole-number features as they were given, which a module with an embedding gets as ``x``


@dataclass(frozen=True)
class PyGInputs(Inputs):
    """``nodes`` are the only nodes whose outputs are wanted."""

    graphs: Batch
    nodes: Tensor | None = None


class PyGModule(Model[PyGInputs]):
    """Calls a module with the graphs' attributes that its ``forward`` names, or with the whole batch if its only
    argument names none. For a graph's target, outputs for nodes are averaged.
    """

    family = "own"

    def __init__(self, in_channels: int, out_channels: int, per_node: bool = False, **options: Any) -> None:
        super().__init__()
        self.name, self.out_channels, self.per_node = options["_target_"], out_channels, per_node
        sizes = {"in_channels": in_channels, "out_channels": out_channels}
        accepted = inspect.signature(locate(self.name)).parameters
        self.module = _instantiate({name: size for name, size in sizes.items() if name in accepted} | options)
        self.embeds = any(isinstance(part, torch.nn.Embedding) for part in self.module.modules())
        arguments = inspect.signature(self.module.forward).parameters.values()
        self.arguments = [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]

    @torch.no_grad()
    def try_on(self, graphs: Batch) -> None:
        """Sizes lazy layers, and finds a module that does not fit before any training."""
        try:
            self.eval()(PyGInputs(graphs))
        except (RuntimeError, TypeError, AttributeError, ImportError, IndexError, AssertionError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(f"{self.name} fails on these graphs: {type(error).__name__}: {cause}") from error
        self.train()

    def restrict(self, inputs: PyGInputs, nodes: Tensor) -> PyGInputs:
        return replace(inputs, nodes=nodes)

    def _call(self, graphs: Batch) -> Tensor:
        missing = [each.name for each in self.arguments if each.name not in graphs and each.default is each.empty]
        if len(self.arguments) <= 1 and not any(each.name in graphs for each in self.arguments):
            return self.module(graphs)
        if missing:
            raise ValueError(
                f"{self.name} takes {missing[0]}, but the graphs have only {', '.join(sorted(graphs.keys()))}"
            )
        return self.module(**{each.name: graphs[each.name] for each in self.arguments if each.name in graphs})

    def forward(self, inputs: PyGInputs) -> Tensor:
        graphs = inputs.graphs
        own = graphs.clone()  # a module may change its input, and a lone graph's batch is reused
        if self.embeds and CODES in own:
            own.x = own[CODES]
        out = self._call(own)
        out = out.reshape(len(out) if out.ndim else 1, -1)
        if out.shape[1] != self.out_channels:
            raise ValueError(f"{self.name} gives {out.shape[1]} outputs, but the task needs {self.out_channels}")
        if not self.per_node:
            return out if len(out) == graphs.num_graphs else global_mean_pool(out, graphs.batch, graphs.num_graphs)
        if len(out) != graphs.num_nodes:
            raise ValueError(f"{self.name} pools its nodes, but this task needs an output for each")
        return out if inputs.nodes is None else out[inputs.nodes]


def _instantiate(config: Any) -> Any:
    """A mapping with a ``_target_`` becomes that class's object, at any depth."""
    if not isinstance(config, Mapping):
        return config
    options = {key: _instantiate(value) for key, value in config.items()}
    return locate(options.pop("_target_"))(**options) if "_target_" in options else options
