"""Time FGSD features beside karateclub's, which takes a pseudo-inverse of each graph.

Each row is the fastest of a few passes over a whole data set. karateclub, if it is installed, gets the graphs from
the smallest up and is stopped at ``--limit``; ``graphs`` then says how many it finished.
"""

import importlib
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from importlib.util import find_spec, module_from_spec
from pathlib import Path

from measuring import RESULTS, Row, apart, record
from torch_geometric.utils import to_networkx

from crossres.datasets.tu import load_tu
from crossres.fgsd import FGSD

METHODS = [
    ("karateclub", "networkx", "harmonic"),
    ("crossres", "networkx", "harmonic"),
    ("crossres", "pyg", "harmonic"),
    ("crossres", "pyg", "biharmonic"),
]
REPEAT_FOR = 2.0
"""Seconds after which no further pass starts."""


def karateclub_fgsd() -> type:
    """The class alone: the packages' ``__init__`` files import every other model's dependencies."""
    for package in ("karateclub", "karateclub.graph_embedding"):
        sys.modules[package] = module_from_spec(find_spec(package))
    return importlib.import_module("karateclub.graph_embedding.fgsd").FGSD


def karateclub_pass(graphs: list, limit: float) -> Callable[[], int]:
    model, graphs = karateclub_fgsd()(), sorted(graphs, key=len)

    def run() -> int:
        start, done = time.perf_counter(), 0
        while done < len(graphs) and time.perf_counter() - start < limit:
            batch = graphs[done : done + (100 if len(graphs[done]) < 100 else 1)]
            model.fit(batch)
            done += len(model.get_embedding())
        return done

    return run


def measure(dataset: str, library: str, graph_type: str, distance: str, limit: float) -> Row:
    graphs = load_tu(dataset)
    if graph_type == "networkx":
        graphs = [to_networkx(graph, to_undirected=True) for graph in graphs]
    if library == "karateclub":
        run = karateclub_pass(graphs, limit)
    else:

        def run() -> int:
            return FGSD(distance).fit_transform(graphs).shape[0]

    seconds: list[float] = []
    while sum(seconds) < REPEAT_FOR:
        start = time.perf_counter()
        done = run()
        seconds.append(time.perf_counter() - start)
    return {
        "dataset": dataset,
        "library": library,
        "input": graph_type,
        "distance": distance,
        "graphs": done,
        "total_graphs": len(graphs),
        "passes": len(seconds),
        "seconds": min(seconds),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=["MUTAG", "PROTEINS", "DD"])
    parser.add_argument("--limit", type=float, default=40, help="seconds that karateclub gets for a data set")
    parser.add_argument("--output", type=Path, default=RESULTS, metavar="FOLDER")
    args = parser.parse_args()
    methods = [method for method in METHODS if find_spec(method[0])]
    record(
        "fgsd",
        ["dataset", "library", "input", "distance"],
        (apart(measure, name, *method, args.limit) for name in args.datasets for method in methods),
        args.output,
    )


if __name__ == "__main__":
    main()
