"""The levels, targets, groups and masks that a user's graphs bring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.datasets.coarse_levels import collapsed
from crossres.datasets.copies import copy_labels
from crossres.datasets.graph_copies import graph_copy_labels
from crossres.datasets.graph_set import GraphList, checksum
from crossres.datasets.ladder import Ladder, Level
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR
from crossres.datasets.splits import Split, joined
from crossres.datasets.user_graphs import MASKS, as_list, checked, contents, naming
from crossres.nn.model import DENSE_ONLY


def graph_ladder(
    name: str, unit: str, given: Any, classify: bool, per_node: bool = False, group: str | None = None
) -> Ladder:
    """``given`` is some graphs, or a mapping from the names of levels to the same graphs at each."""
    sources = {str(level): as_list(graphs, name) for level, graphs in _by_level(given, name).items()}
    originals = sources.pop("high")
    high = checked(originals, name)
    levels = {"high": _labelled(originals, high, name, per_node)}
    if any("coarse" in graph or "cluster" in graph for graph in originals) and "low" not in sources:
        levels["low"] = _low(originals, levels["high"], name)
    for level, graphs in sources.items():
        if len(graphs) != len(originals):
            raise ValueError(f"the level {level} of {name} has {len(graphs)} graphs, but high has {len(originals)}")
        levels[level] = _partner(graphs, levels["high"], f"the level {level} of {name}")
    if len({level.targets.shape[1] for level in levels.values()}) > 1:
        raise ValueError(f"y has more columns at one level of {name} than at another")
    classes = _classes(levels, name) if classify else None
    if classes is not None:
        levels = {key: replace(v, targets=torch.searchsorted(classes, v.targets[:, 0])) for key, v in levels.items()}
    groups = _groups(originals, high, levels["high"], group, name)
    split = _masked_split(originals[0], levels["high"], groups) if levels["high"].single else None
    labels = None if classes is None else classes.long().tolist()
    columns = [] if classify else [str(column) for column in range(levels["high"].targets.shape[1])]
    return Ladder(name, unit, _checksum(levels, labels), levels, labels, columns, groups=groups, split=split)


def _by_level(given: Any, name: str) -> Mapping[Any, Any]:
    if isinstance(given, Mapping) and "high" not in given:
        raise ValueError(f"{name} must call its original level high, but has only {', '.join(map(str, given))}")
    return given if isinstance(given, Mapping) else {"high": given}


def _labelled(originals: Sequence[Data], graphs: GraphList, name: str, per_node: bool) -> Level:
    """The level with the graphs' own ``y``. A node is unlabelled if its ``y`` is NaN, or no mask holds it."""
    rows: list[Tensor] = []
    for number, (graph, size) in enumerate(zip(originals, graphs.sizes, strict=True)):
        with naming(number, name):
            rows.append(_target(graph, size if per_node else None))
            if rows[-1].shape[1] != rows[0].shape[1]:
                hint = "" if per_node else "; for a target on each node, set data.predict=nodes"
                raise ValueError(
                    f"y has {rows[-1].shape[1]} columns, but the first graph's has {rows[0].shape[1]}{hint}"
                )
            if per_node and len(originals) > 1 and any(mask in graph for mask in MASKS):
                raise ValueError("masks split the nodes of one graph, but many graphs are split whole; remove them")
    targets = torch.cat(rows)
    if not per_node:
        if targets.shape[1] > 1 and (graphs.sizes == targets.shape[1]).all() and originals[0].y.shape[0] > 1:
            raise ValueError(f"y of {name} has an entry for each node; set data.predict=nodes, or give it one row")
        return Level.of_graphs(graphs, targets)
    labelled = ~targets.isnan().any(1).numpy()
    if masks := _masks(originals[0], len(targets)):
        labelled &= np.any(list(masks.values()), 0)
    if not labelled.any():
        raise ValueError(f"no node of {name} has a target")
    owner = np.repeat(np.arange(len(originals)), graphs.sizes)[labelled]
    node = np.flatnonzero(labelled) - (np.cumsum(graphs.sizes) - graphs.sizes)[owner]
    return Level(graphs, targets[labelled], owner if len(originals) > 1 else np.arange(len(node)), node)


def _target(graph: Data, nodes: int | None) -> Tensor:
    try:
        y = torch.as_tensor([] if graph.y is None else graph.y, dtype=torch.float64).detach().cpu()
    except (TypeError, ValueError) as error:
        raise ValueError("y must hold numbers") from error
    if nodes is None:
        if not y.numel() or not y.isfinite().all():
            raise ValueError("y must be one finite number, or a row of them")
        return y.reshape(1, -1)
    if y.shape[:1] != (nodes,) or y.isinf().any():
        raise ValueError(f"with data.predict=nodes, y needs a finite row for each of {nodes} nodes")
    return y.reshape(nodes, -1)


def _node_labels(graph: Data, key: str, count: int, limit: float = np.inf) -> Tensor:
    labels = torch.as_tensor(graph[key]).cpu()
    if labels.shape != (count,) or labels.is_floating_point():
        raise ValueError(f"`{key}` needs a whole number for each of {count} nodes")
    if limit < np.inf and not 0 <= labels.min() <= labels.max() < limit:
        raise ValueError(f"`{key}` must name nodes from 0 to {limit - 1}")
    return labels.long()


def _low(originals: Sequence[Data], high: Level, name: str) -> Level:
    """From each graph's ``coarse`` partner, or else from its ``cluster`` by the sum rule."""
    clusters = {}
    for number, (graph, size) in enumerate(zip(originals, high.graphs.sizes, strict=True)):
        with naming(number, name):
            if "cluster" in graph:
                clusters[number] = _node_labels(graph, "cluster", size)
            elif "coarse" not in graph:
                raise ValueError("it needs `cluster` or `coarse`, as the other graphs have")
    bare = np.array([number for number, graph in enumerate(originals) if "coarse" not in graph], np.int64)
    if len(bare) == len(originals):
        return high.merged(*collapsed(high.graphs.pyg(bare), list(clusters.values())))
    made = iter(collapsed(high.graphs.pyg(bare), [clusters[i] for i in bare])[0].graphs if len(bare) else [])
    partners = [as_list(g.coarse, name)[0].clone() if "coarse" in g else next(made) for g in originals]
    for number, cluster in clusters.items():
        partners[number].cluster = cluster.unique(return_inverse=True)[1]
    return _partner(partners, high, f"the level low of {name}")


def _partner(originals: Sequence[Data], high: Level, name: str) -> Level:
    """Another level of the same graphs. For targets on nodes, ``cluster``, ``parent`` or ``y`` ties it to ``high``."""
    graphs = checked(originals, name, high.graphs.num_features)
    if high.node is None:
        return replace(high, graphs=graphs)

    def maps(key: str, counts: np.ndarray, limits: np.ndarray) -> np.ndarray:
        found = []
        for number, graph in enumerate(originals):
            with naming(number, name):
                found.append(_node_labels(graph, key, counts[number], limits[number]))
        return torch.cat(found).numpy()

    if all("cluster" in graph for graph in originals):
        return high.merged(graphs, maps("cluster", high.graphs.sizes, graphs.sizes))
    own = _labelled(originals, graphs, name, True) if all("y" in graph for graph in originals) else None
    if own and not high.single:
        return own
    if not all("parent" in graph for graph in originals):
        raise ValueError(f"{name} needs `cluster`, its node for each node of high, or `parent`, the reverse")
    return _refined(high, graphs, maps("parent", graphs.sizes, high.graphs.sizes), own)


def _refined(high: Level, graphs: GraphList, parent: np.ndarray, own: Level | None) -> Level:
    """Each node takes its parent's side of the split and, unless it has its ``own``, its parent's target."""
    starts, fine_starts = (np.cumsum(each.sizes) - each.sizes for each in (high.graphs, graphs))
    target_at = np.full(high.graphs.sizes.sum(), -1)
    target_at[high.nodes_overall] = np.arange(len(high.item))
    owner = np.repeat(np.arange(len(graphs.sizes)), graphs.sizes)
    nodes = np.arange(len(owner)) if own is None or own.node is None else own.node
    inherited = target_at[parent + starts[owner]][nodes]
    kept = np.flatnonzero(inherited >= 0)
    kept = kept[high.item[inherited[kept]].argsort(kind="stable")]
    targets = own.targets[kept] if own else high.targets[inherited[kept]]
    return Level(graphs, targets, high.item[inherited[kept]], (nodes - fine_starts[owner[nodes]])[kept])


def _classes(levels: Mapping[str, Level], name: str) -> Tensor:
    if levels["high"].targets.shape[1] != 1:
        raise ValueError(f"y of {name} has several columns, but a class is one number; use data.task=regression")
    classes = torch.cat([level.targets[:, 0] for level in levels.values()]).unique()
    if (fractions := classes[classes != classes.round()]).numel():
        raise ValueError(f"y of {name} holds {fractions[0]:g}, not a class number; use data.task=regression")
    return classes


def _masks(graph: Data, nodes: int) -> dict[str, np.ndarray]:
    masks = {key: np.asarray(torch.as_tensor(graph[key]).cpu()) for key in MASKS if key in graph}
    for key, mask in masks.items():
        if mask.shape != (nodes,) or not np.isin(mask, (0, 1)).all():
            raise ValueError(f"{key} needs true or false for each of {nodes} nodes, but has shape {mask.shape}")
    if masks and np.sum(list(masks.values()), 0).max() > 1:
        raise ValueError(f"some nodes are in two of {', '.join(masks)}")
    return {key: mask.astype(bool) for key, mask in masks.items()}


def _masked_split(graph: Data, level: Level, groups: np.ndarray | None) -> Split | None:
    """Without a ``val_mask``, the split has no validation items yet."""
    parts = {key: np.flatnonzero(mask[level.node]) for key, mask in _masks(graph, level.graphs.sizes[0]).items()}
    if not parts:
        return None
    if groups is not None:
        raise ValueError("the graph's masks are its split, so data.group has no effect; leave out one of them")
    for key in {"train_mask": None, "test_mask": None} | parts:
        if not len(parts.get(key, ())):
            raise ValueError(f"the graph has masks, so it needs a {key} with labelled nodes in it")
    val = parts.get("val_mask", np.empty(0, np.int64))
    return Split(np.concatenate([val, parts["train_mask"]]), parts["test_mask"], len(val), fixed=True)


def _groups(originals: Sequence[Data], high: GraphList, level: Level, key: str | None, name: str) -> np.ndarray | None:
    """Graphs belong together if they agree in the attribute ``key``, or are copies."""
    if key is not None and not all(key in graph for graph in originals):
        raise ValueError(f"data.group is {key}, but not every graph of {name} has that attribute")
    if level.single:
        if key is not None and np.shape(originals[0][key]) != (high.sizes[0],):
            raise ValueError(f"on one graph, data.group needs a value for each node, and {key} has none")
        return None if key is None else joined(np.asarray(originals[0][key])[level.node])
    labelings = [graph_copy_labels(high)]
    if key is not None:
        labelings.append(np.array([str(np.asarray(graph[key]).ravel().tolist()) for graph in originals]))
    if molecules := _as_molecules(high):
        labelings.append(copy_labels(molecules))
    return joined(*labelings)


def _as_molecules(graphs: GraphList) -> Molecules | None:
    if graphs.sizes.max() > DENSE_ONLY or not all(torch.is_tensor(graphs.graphs[0].get(key)) for key in ("z", "pos")):
        return None
    z, pos = (torch.cat([graph[key] for graph in graphs.graphs]).numpy() for key in ("z", "pos"))
    if z.dtype.kind != "i" or pos.shape != (*z.shape, 3) or z.min() < 1 or not np.isfinite(pos).all():
        return None
    return Molecules.from_atoms(z, pos / BOHR, graphs.sizes)


def _checksum(levels: Mapping[str, Level], classes: list[int] | None) -> str:
    high, arrays = levels["high"], []
    for name, level in levels.items():
        arrays += [] if name in ("high", "low") else [np.array(name)]
        arrays += [] if level.node is None else [level.targets.numpy(), level.item, level.node]
        graphs = level.graphs.pyg(np.arange(len(level.graphs.sizes)))
        arrays += [array for graph in graphs for array in contents(graph)]
    relabelled = [] if classes is None or classes == list(range(len(classes))) else [np.array(classes)]
    return checksum(high.targets.numpy(), *arrays, *relabelled)
