"""Edge lists, node weights and clusterings in CSV files. Node names are text: ``07`` is not ``7``."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from crossres.datasets.bare_edges import is_bare, read_bare
from crossres.datasets.csv_columns import Columns, read_columns, read_lines

Edges = dict[tuple[str, str], float]

SOURCE = ("source", "src", "from", "u", "node1")
TARGET = ("target", "dst", "to", "v", "node2")
EDGE_WEIGHT = ("weight", "weights", "edgeweight", "w")
NODE = ("node", "nodeid", "name", "id")
NODE_WEIGHT = ("weight", "weights", "nodeweight", "mass", "mu")
CLUSTER = ("cluster", "clusterid", "community", "group")


def read_edges(path: str | Path, directed: bool = False) -> Edges:
    """The weight of each ``(source, target)``; repeated rows add, and without a column each weighs 1.

    Unless ``directed``, the result holds both directions. The file may list one, or both with equal weights.
    """
    path = Path(path)
    lines = read_lines(path)
    if is_bare(path, lines, SOURCE + TARGET):
        columns = read_bare(path, lines)
    else:
        columns = read_columns(path, lines, {"source": SOURCE, "target": TARGET}, {"weight": EDGE_WEIGHT})
    if "weight" not in columns.text and columns.others:
        raise ValueError(
            f"{path} has no column 'weight', but has {columns.others}; "
            "rename the one that holds the weights, or remove them for an unweighted graph"
        )
    ends = list(zip(columns.text["source"], columns.text["target"], strict=True))
    weights = columns.numbers("weight") if "weight" in columns.text else [1.0] * len(ends)
    edges: Edges = defaultdict(float)
    for row, (edge, weight) in enumerate(zip(ends, weights, strict=True)):
        if weight < 0:
            raise columns.error(row, f"the weight {weight:g} is negative")
        edges[edge] += weight
    if not directed:
        for row, (source, target) in enumerate(ends):
            weight, reverse = edges[source, target], edges.get((target, source))
            if reverse is not None and not math.isclose(weight, reverse):
                problem = f"{source!r} to {target!r} weighs {weight:g} but the way back {reverse:g}"
                raise columns.error(row, f"{problem}; if the graph is directed, pass --directed")
            edges[target, source] = weight
    return dict(edges)


def read_node_weights(path: str | Path) -> dict[str, float]:
    """The positive weight of each node."""
    columns = read_columns(Path(path), read_lines(Path(path)), {"node": NODE, "weight": NODE_WEIGHT})
    weights = columns.numbers("weight")
    for row, weight in enumerate(weights):
        if weight <= 0:
            raise columns.error(row, f"the node weight {weight:g} is not positive")
    if "total" in columns.text["node"][-1].lower() and math.isclose(weights[-1], sum(weights[:-1])):
        raise columns.error(-1, "this row is the total of the others, not a node; remove it")
    return _by_node(columns, weights)


def read_clusters(path: str | Path) -> dict[str, str]:
    """The name of each node's cluster."""
    columns = read_columns(Path(path), read_lines(Path(path)), {"node": NODE, "cluster": CLUSTER})
    return _by_node(columns, columns.text["cluster"])


def _by_node[Value](columns: Columns, values: Sequence[Value]) -> dict[str, Value]:
    result: dict[str, Value] = {}
    for row, (node, value) in enumerate(zip(columns.text["node"], values, strict=True)):
        if result.setdefault(node, value) != value:
            raise columns.error(row, f"node {node!r} has {value!r} here, but {result[node]!r} above")
    return result
