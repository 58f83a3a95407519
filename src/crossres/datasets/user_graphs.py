"""A user's PyG graphs, checked and completed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from crossres.datasets.graph_set import GraphList, blocks
from crossres.graph.laplacian import Laplacian, edge_weights
from crossres.nn.graphs import union
from crossres.nn.pyg_module import CODES

MASKS = ("train_mask", "val_mask", "test_mask")
HIDDEN = ("y", *MASKS, "cluster", "coarse", "parent", "batch", "ptr", "num_nodes")  # no model sees these


def as_list(graphs: Any, name: str) -> list[Data]:
    """One graph, a batch, a PyG data set or any other iterable of graphs or batches."""
    iterable = hasattr(graphs, "__iter__") or hasattr(graphs, "__getitem__")
    entries = graphs if iterable and not isinstance(graphs, Data) else [graphs]
    listed = [graph for entry in entries for graph in (entry.to_data_list() if isinstance(entry, Batch) else [entry])]
    if not listed:
        raise ValueError(f"{name} holds no graphs")
    for graph in listed:
        if not isinstance(graph, Data):
            raise ValueError(f"{name} must hold PyG Data objects, but holds {type(graph).__name__}")
    return listed


@contextmanager
def naming(number: int, name: str) -> Iterator[None]:
    """Says which graph an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"graph {number} of {name}: {error}") from error


def checked(graphs: Sequence[Data], name: str, num_features: int | None = None) -> GraphList:
    """Copies without targets. Features and weights are ones where a graph has none.

    Attributes that cannot be batched, as only some graphs have them or their shapes differ, are left out.
    """
    copies: list[Data] = []
    for number, graph in enumerate(graphs):
        with naming(number, name):
            copies.append(copy := _complete(graph))
            num_features = num_features or copy.x.shape[1]
            if copy.x.shape[1] != num_features:
                raise ValueError(f"all graphs, fine and coarse, need {num_features} features, not {copy.x.shape[1]}")
    if len({copy.x.is_sparse for copy in copies}) > 1:
        raise ValueError(f"x must be sparse in all the graphs of {name}, or in none")
    for key in {key for copy in copies for key in copy.to_dict()} - {"x"}:
        if len({_form(key, copy.get(key)) for copy in copies}) > 1:
            for copy in copies:
                copy[key] = None
    complete = GraphList(copies)
    for block in blocks(np.arange(len(copies)), complete.edges + complete.sizes, 2**20):
        try:
            Laplacian.from_data(union(complete.pyg(block)))  # checks the weights of many graphs at once
        except ValueError:
            for number in block:
                with naming(number, name):
                    Laplacian.from_data(copies[number])
    return complete


def _complete(graph: Data) -> Data:
    given = {key: _plain(value) for key, value in graph.to_dict().items() if key not in HIDDEN}
    counted = any(key in graph for key in ("num_nodes", "x", "pos", "z", "node_weight", "edge_index"))
    if not counted or not (nodes := graph.num_nodes):
        raise ValueError("it has no nodes")
    edges = given.pop("edge_index", None)
    if edges is None and any(key in given for key in ("face", "adj_t", "adj")):
        raise ValueError("it has no edge_index; for a mesh, crossres.from_mesh gives one")
    edges = torch.empty(2, 0, dtype=torch.long) if edges is None else edges
    if not isinstance(edges, Tensor) or edges.is_floating_point() or edges.ndim != 2 or len(edges) != 2:
        raise ValueError("edge_index must be an integer tensor of shape (2, edges)")
    if edges.numel() and not 0 <= edges.min() <= edges.max() < nodes:
        raise ValueError(f"edge_index must name nodes from 0 to {nodes - 1}")
    given["edge_weight"] = _plain(edge_weights(graph))
    if isinstance(x := given.get("x"), Tensor) and x.dtype in (torch.int32, torch.int64) and not x.is_sparse:
        given[CODES] = x
    values = {}
    for key, count in {"x": nodes, "edge_weight": edges.shape[1], "node_weight": nodes}.items():
        value = torch.ones(count) if (value := given.pop(key, None)) is None else torch.as_tensor(value).float()
        if value.shape[:1] != (count,) or (key != "x" and value.numel() != count):
            raise ValueError(f"{key} needs {count} {'rows' if key == 'x' else 'numbers'}, not {tuple(value.shape)}")
        values[key] = value if key == "x" else value.reshape(count)
    rows = values.pop("x")
    rows = rows.reshape(nodes, -1) if rows.layout == torch.strided else rows.to_sparse().coalesce()
    if not (rows.values() if rows.is_sparse else rows).isfinite().all():
        raise ValueError("x needs a finite row for each node")
    return Data(x=rows, edge_index=edges.long(), **values, **given)


def _form(key: str, value: Any) -> object:
    """What must agree between the graphs of a batch. PyG joins indices along their last dimension."""
    if not isinstance(value, Tensor):
        return value is None
    return value.layout, value.shape[:-1] if "index" in key or key == "face" else value.shape[1:]


def _plain(value: Any) -> Any:
    value = torch.as_tensor(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value
    if not isinstance(value, Tensor):
        return value
    return value.detach().cpu().float() if value.is_floating_point() else value.cpu()


def contents(graph: Data) -> list[np.ndarray]:
    """All its attributes, as arrays to hash."""
    return [array for key, value in graph.to_dict().items() if key != CODES for array in _arrays(value)]


def _arrays(value: Any) -> list[np.ndarray]:
    if isinstance(value, list | tuple):
        return [array for entry in value for array in _arrays(entry)]
    if not isinstance(value, Tensor):  # other objects' text may hold their address
        return [np.array(str(value) if isinstance(value, str | int | float) else "")]
    if value.layout == torch.strided:
        return [value.numpy()]
    entries = value.to_sparse().coalesce()
    return [entries.indices().numpy(), entries.values().numpy()]
