"""A user's ordinary PyG module as a model."""

import inspect
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.nn import global_mean_pool

from crossres.nn.graphs import Graphs
from crossres.nn.network import Inputs, Model


def look_in(folders: Iterable[str | Path]) -> None:
    """Let the modules in these folders be imported, after all installed ones."""
    sys.path += [path for folder in folders if (path := str(Path(folder).absolute())) not in sys.path]


def locate(name: str) -> Any:
    """The object that a dotted name stands for."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}") from error


def read_model_file(path: Path) -> dict[str, Any]:
    """A model's YAML file. Its module may lie beside the file, one folder up, or in the working directory."""
    from omegaconf import OmegaConf

    try:
        options: Any = OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    options = options.get("model", options) if isinstance(options, dict) else {}  # a file may set the trainer too
    if "_target_" not in options:
        raise ValueError(f"{path} names no class under `_target_`")
    look_in([path.parent, path.absolute().parent.parent, "."])
    return options


class PyGModule(Model):
    """Calls a module with what its ``forward`` names, out of ``x``, ``edge_index``, ``edge_weight``,
    ``node_weight`` and ``batch``, or with the whole batch if it takes one argument. Outputs for nodes are averaged.
    """

    def __init__(self, _target_: str, in_channels: int, out_channels: int, **options: Any) -> None:
        super().__init__()
        factory = locate(_target_)
        sizes = {"in_channels": in_channels, "out_channels": out_channels}
        accepted = inspect.signature(factory).parameters
        self.module = factory(**{name: size for name, size in sizes.items() if name in accepted} | options)
        self.out_channels = out_channels
        self.arguments = list(inspect.signature(self.module.forward).parameters)
        pair = Data(torch.ones(2, in_channels), torch.tensor([[0, 1], [1, 0]]))
        pair.edge_weight, pair.node_weight = torch.ones(2), torch.ones(2)
        try:  # sizes lazy layers, and finds a module that does not fit before any training
            self.eval()({"batch": Batch.from_data_list([pair] * 2)})
        except (RuntimeError, TypeError, AttributeError) as error:
            raise ValueError(f"{_target_} fails on graphs with {in_channels} features: {error}") from error
        self.train()

    def prepare(self, graphs: Graphs) -> Inputs:
        """For one large graph."""
        edges = graphs.adjacency.coalesce()
        x = graphs.x if isinstance(graphs.x, Tensor) else graphs.x.to_dense()
        graph = Data(x, edges.indices().flip(0), edge_weight=edges.values().float())
        return {"batch": Batch.from_data_list([graph.update({"node_weight": graphs.node_weight.float()})])}

    def forward(self, inputs: Inputs) -> Tensor:
        batch = inputs["batch"]
        if len(self.arguments) == 1:
            out = self.module(batch)
        else:
            out = self.module(**{name: batch[name] for name in self.arguments if name in batch})
        out = out.reshape(len(out) if out.ndim else 1, -1)
        if out.shape[1] != self.out_channels:
            raise ValueError(f"the module gives {out.shape[1]} outputs, but the task needs {self.out_channels}")
        if "nodes" in inputs:
            if len(out) != batch.num_nodes:
                raise ValueError("the module pools its nodes, but this task needs an output for each")
            return out[inputs["nodes"]]
        return out if len(out) == batch.num_graphs else global_mean_pool(out, batch.batch, batch.num_graphs)
