"""Time every model, experiment, command and library call at a usual size and at ten times that, with peak memory."""

import os
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd
import torch
from measuring import RESULTS, Row, apart, clock, command, record, write_molecules
from scipy.spatial import Delaunay
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import crossres
from crossres.datasets.synthetic import block_model
from crossres.filters import heat_basis, resolvent_basis

VARIANTS = {"fgsd_sharp", "fgsd_sharp_counts", "gcn_mass", "ltf_res_k0"}  # cost what their models do
MODELS = sorted({path.stem for path in (files("crossres.configs") / "model").glob("*.yaml")} - VARIANTS)
Case = tuple[str, str, int, str, Callable[[], Row]]  # kind, name, size, unit of the size, what to run


def triangulation(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges, once each, between random points in a square; a tenth of them weigh 1000."""
    rng = np.random.default_rng(0)
    corners = np.sort(Delaunay(rng.random((nodes, 2))).simplices)
    edges = np.unique(np.concatenate([corners[:, :2], corners[:, 1:], corners[:, ::2]]), axis=0).T
    return edges, rng.choice([1.0, 1000.0], edges.shape[1], p=[0.9, 0.1])


def layer(basis: Callable[[], list], nodes: int) -> Row:
    """Set-up and three training steps of an ``LTFConv`` of width 32."""
    edges, weights = triangulation(nodes)
    graph = to_undirected(torch.from_numpy(edges).long(), torch.from_numpy(weights))
    conv, x = crossres.nn.LTFConv(32, 32, basis()), torch.randn(nodes, 32, requires_grad=True)

    def train() -> None:
        laplacian = crossres.Laplacian(*graph)
        for _ in range(3):
            conv(x, laplacian).square().mean().backward()

    return {"seconds": clock(train)}


def small_worlds(count: int, nodes: int) -> list[nx.Graph]:
    return [nx.newman_watts_strogatz_graph(nodes, 4, 0.1 + 0.1 * (seed % 2), seed) for seed in range(count)]


def features(count: int, nodes: int) -> Row:
    return {"seconds": clock(crossres.FGSD().fit_transform, small_worlds(count, nodes))}


def clustered(count: int) -> Iterator[Data]:
    for seed in range(count):
        yield block_model(np.random.default_rng(seed), 4, 4 + seed % 4, 0.8, 0.1, 8).update({"y": seed % 4})


clustered_1, clustered_10 = partial(clustered, 1000), partial(clustered, 10_000)  # named, for `data.source`


def write_tu(folder: Path, count: int) -> Path:
    """Two classes of small-world graphs, in the TU format."""
    folder.mkdir()
    edges = [np.array(graph.to_directed().edges) + 20 * i + 1 for i, graph in enumerate(small_worlds(count, 20))]
    parts = {"A": np.concatenate(edges), "graph_indicator": np.arange(count).repeat(20) + 1}
    for name, values in (parts | {"graph_labels": np.arange(count) % 2}).items():
        np.savetxt(folder / f"{folder.name}_{name}.txt", values, "%d", ",")
    return folder


def cases(folder: Path, scale: int) -> Iterator[Case]:
    def run(out: str, *overrides: str) -> Callable[[], Row]:
        return partial(command, "run", *overrides, "logger=none", f"output_dir={folder / out}")

    count = 10_000 * scale
    molecules = write_molecules(folder / "molecules.extxyz", count)
    own = ["data=molecules", f"data.path={molecules}", "data.target=energy", "protocol=high", "trainer.max_epochs=1"]
    table1 = ["experiment=table1", *own]
    yield "command", "first read of a file", count, "molecules", run("read", *table1, "model=atom_counts", "seed=0")
    for model in MODELS:
        yield "model", model, count, "molecules", run(model, *table1, f"model={model}", "seed=0")
    for checkpoint in folder.glob("ltf_sharp/checkpoints/*/seed-0.ckpt"):
        yield "command", "predict, ltf_sharp", count, "molecules", partial(command, "predict", checkpoint, molecules)

    graphs = [
        "data=graphs",
        f"data.source=benchmark_scaling.clustered_{scale}",
        "protocol=high",
        "trainer.max_epochs=1",
    ]
    own_graphs = run("graphs", "experiment=table1", "model=ltf_res", "seed=0", *graphs)
    yield "experiment", "table1 on own graphs, ltf_res", 1000 * scale, "graphs", own_graphs
    seeds = 23 * scale
    stored = run("seeds", "experiment=demo", "model=atom_counts", f"seed={list(range(seeds))}".replace(" ", ""))
    yield "experiment", "demo, atom_counts", seeds, "seeds", stored
    yield "command", "report", seeds, "seeds", partial(command, "report", folder / "seeds")
    (source, target), weight = triangulation(1000 * scale)
    pd.DataFrame({"source": source, "target": target, "weight": weight}).to_csv(folder / "edges.csv", index=False)
    compare = partial(command, "compare", folder / "edges.csv", "--threshold=100")
    yield "command", "compare", 1000 * scale, "nodes", compare

    side, tu = round(64 * scale**0.5), write_tu(folder / "worlds", 200 * scale)
    clique = ["data=cora", f"experiment.k={scale}", "trainer.max_epochs=100"]
    for name, model, size, unit, overrides in [
        ("deflection", "ltf_res", count, "molecules", own),
        ("sbm", "ltf_res", 30 * scale, "graphs", [f"experiment.graphs={30 * scale}", "experiment.p_inter=0.005"]),
        ("torus", "ltf_res", 4 * side**2, "nodes", [f"experiment.grids=[{side}]"]),
        ("cliques", "gcn", scale, "copies of Cora", clique),
        ("cliques", "resolvnet", scale, "copies of Cora", clique),
        ("fgsd", "svm/harmonic", 200 * scale, "graphs", ["data=tu", f"data.path={tu}", "experiment.nested_seeds=0"]),
    ]:
        job = run(name, f"experiment={name}", f"model={model}", "seed=0", *overrides)
        yield "experiment", f"{name}, {model}", size, unit, job

    for name, basis in (("resolvent", resolvent_basis), ("heat", heat_basis)):
        yield "library", f"LTFConv, {name}", 10_000 * scale, "nodes", partial(layer, basis, 10_000 * scale)
    yield "library", "FGSD, graphs of 40 nodes", 1000 * scale, "graphs", partial(features, 1000 * scale, 40)
    yield "library", "FGSD, one graph", 500 * scale, "nodes", partial(features, 1, 500 * scale)


def rows(scratch: Path, only: list[str] | None) -> Iterator[Row]:
    for scale in (1, 10):
        (folder := scratch / str(scale)).mkdir()
        for kind, name, size, unit, function in cases(folder, scale):
            if not only or any(word in name for word in only):
                yield {"kind": kind, "name": name, "scale": scale, "size": size, "unit": unit} | apart(function)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the cases with one of these in their name")
    parser.add_argument("--output", type=Path, default=RESULTS, metavar="FOLDER")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ["CROSSRES_CACHE"] = scratch
        record("scaling", ["name", "scale"], rows(Path(scratch), args.only), args.output)


if __name__ == "__main__":
    main()
