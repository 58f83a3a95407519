"""Time whole commands, with their peak memory, at a usual size and at ten times that."""

import argparse
import gzip
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd

CROSSRES = [sys.executable, "-m", "crossres"]
Case = tuple[str, str, list[object]]


def write_molecules(path: Path, count: int) -> Path:
    """The bundled molecules, over and over."""
    lines = iter(
        gzip.decompress((files("crossres.datasets") / "demo_molecules.extxyz.gz").read_bytes()).splitlines(True)
    )
    frames = [header + b"".join(islice(lines, int(header) + 1)) for header in lines]
    path.write_bytes(b"".join(islice(cycle(frames), count)))
    return path


def write_grid(path: Path, nodes: int) -> Path:
    """A square grid with a tenth of its edges heavy."""
    edges = nx.to_pandas_edgelist(nx.convert_node_labels_to_integers(nx.grid_2d_graph(*[round(nodes**0.5)] * 2)))
    edges.assign(weight=np.random.default_rng(0).choice([1, 1000], len(edges), p=[0.9, 0.1])).to_csv(path, index=False)
    return path


def cases(folder: Path) -> Iterator[Case]:
    def run(out: str, *overrides: str) -> list[object]:
        return [*CROSSRES, "run", *overrides, "logger=none", f"output_dir={folder / out}"]

    yield "crossres --help", "", [*CROSSRES, "--help"]
    yield "import torch and PyG", "", [sys.executable, "-c", "import torch, torch_geometric"]
    molecules = {count: write_molecules(folder / f"{count}.extxyz", count) for count in (1, 10_000, 100_000)}
    for count in (10_000, 100_000):
        own = [
            "data=molecules",
            f"data.path={molecules[count]}",
            "data.target=energy",
            "seed=0",
            "trainer.max_epochs=1",
        ]
        yield (
            "table1, ltf_sharp, 1 epoch",
            f"{count} molecules",
            run(f"own{count}", "experiment=table1", "model=ltf_sharp", "protocol=high", *own),
        )
        deflect = ["experiment=deflection", "model=ltf_res", "experiment.deflections=[0,0.9]"]
        yield "deflection, ltf_res, 1 epoch", f"{count} molecules", run("deflection", *deflect, *own)
    for count, path in molecules.items():
        yield "predict", f"{count} molecules", [*CROSSRES, "predict", next(folder.glob("own10000/**/*.ckpt")), path]
    for nodes in (1000, 10_000):
        yield (
            "compare",
            f"{nodes} nodes",
            [*CROSSRES, "compare", write_grid(folder / "grid.csv", nodes), "--threshold=100"],
        )
    for count in (10, 100):
        blocks = ["experiment=sbm", "model=ltf_res", "experiment.p_inter=0.005", f"experiment.graphs={count}"]
        yield "sbm, ltf_res", f"{count} graphs a point", run("sbm", *blocks)
    for side in (32, 101):
        yield (
            "torus, ltf_res",
            f"{4 * side**2} nodes",
            run("torus", "experiment=torus", "model=ltf_res", "seed=0", f"experiment.grids=[{side}]"),
        )
    for k in (1, 10):
        yield (
            "cliques, gcn",
            f"k = {k}",
            run("cliques", "experiment=cliques", "model=gcn", "data=cora", "seed=0", f"experiment.k={k}"),
        )
    if Path("outputs/table1/results.csv").exists():
        yield "finished table1, again", "", [*CROSSRES, "run", "experiment=table1"]
        yield "report", "Table 1", [*CROSSRES, "report", "outputs/table1"]


def measure(command: list[object], cache: Path) -> dict[str, float]:
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | {"CROSSRES_CACHE": str(cache)}}
    process = subprocess.Popen(list(map(str, command)), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return {"seconds": round(time.perf_counter() - started, 2), "peak_gb": round(usage.ru_maxrss / 2**20, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("docs/results/benchmark_commands.csv"))
    output, rows = parser.parse_args().output, []
    with TemporaryDirectory() as folder:
        for name, size, command in cases(Path(folder)):
            rows.append({"command": name, "size": size, **measure(command, Path(folder, "cache"))})
            print(*rows[-1].values(), sep=", ", flush=True)
    pd.DataFrame(rows).to_csv(output, index=False)


if __name__ == "__main__":
    main()
