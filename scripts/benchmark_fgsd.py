"""Time FGSD features beside karateclub's, which takes a pseudo-inverse of each graph.

karateclub pins old versions of NumPy and networkx, and its FGSD needs neither pin::

    pip install --no-deps karateclub==1.3.3
    python scripts/benchmark_fgsd.py

Each row is the fastest of a few passes over a whole data set, in a process of its own. karateclub gets the
graphs from the smallest up and is stopped at ``--limit``; ``graphs`` then says how many it finished.
"""

import argparse
import csv
import importlib
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec, module_from_spec
from multiprocessing import get_context
from pathlib import Path

from torch_geometric.utils import to_networkx

from crossres.datasets.tu import load_tu
from crossres.fgsd import FGSD

OUTPUT = Path(__file__).parents[1] / "docs/results/benchmark_fgsd.csv"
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
        spec = find_spec(package)
        if spec is None:
            raise SystemExit("karateclub is missing: pip install --no-deps karateclub==1.3.3")
        sys.modules[package] = module_from_spec(spec)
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


def measure(dataset: str, library: str, graph_type: str, distance: str, limit: float) -> dict[str, object]:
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "dataset": dataset,
        "library": library,
        "input": graph_type,
        "distance": distance,
        "graphs": done,
        "total_graphs": len(graphs),
        "passes": len(seconds),
        "seconds": round(min(seconds), 4),
        "peak_gb": round(peak / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--datasets", nargs="+", default=["MUTAG", "PROTEINS", "DD"])
    parser.add_argument("--limit", type=float, default=40, help="seconds that karateclub gets for a data set")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    args = parser.parse_args()
    rows = []
    for dataset in args.datasets:
        for method in METHODS:
            with ProcessPoolExecutor(1, get_context("fork")) as process:
                rows.append(process.submit(measure, dataset, *method, args.limit).result())
            print(*rows[-1].values(), flush=True)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with args.output.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
