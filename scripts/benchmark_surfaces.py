"""LTF-Surface and DiffusionNet on the RNA surfaces: accuracy against training time, and the time for a new mesh.

DiffusionNet gets the processor time of our longest training, once on decimated and once on full meshes. Everything
trains on one thread. Each part records its own rows, so parts can run apart.
"""

import argparse
import json
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
import torch
from diffusion_net_peer import DiffusionNet, Mesh
from measuring import RESULTS, Row, apart, clock, command, record
from threadpoolctl import threadpool_limits
from torch import Tensor

from crossres import from_mesh
from crossres.cli.worker import keep_freed_memory
from crossres.datasets.ladder import Ladder
from crossres.experiments.grid import Grid
from crossres.experiments.ladders import load_ladder, splits_of
from crossres.nn.graphs import Graphs
from crossres.nn.model import Model
from crossres.reporting.style import panels
from crossres.training.checkpoint import Checkpoint

DATA = {"name": "rna", "kind": "rna", "val_size": 0.05, "split_seed": 0}
OURS = {"rna": "LTF-Surface, coarse only", "rna_staged": "LTF-Surface, in stages"}
THEIRS = {"decimated": 0.05, "full": 1.0}
PARTS = [*OURS, *THEIRS, "inference"]
SCORED, TIMED = 4, 12  # every so many test meshes


def train_ours(experiment: str, folder: Path) -> Row:
    """From the archive to a checkpoint, with nothing cached."""
    with TemporaryDirectory() as cache, threadpool_limits(1):
        os.environ["CROSSRES_CACHE"], started = cache, process_time()
        settings = f"experiment={experiment}", "seed=0", "experiment.test=false", "logger=none"
        return command("run", *settings, f"output_dir={folder}") | {"processor_seconds": process_time() - started}


def cost(experiment: str, work: Path) -> Row:
    if not (note := work / f"{experiment}.json").exists():
        if (work / experiment).exists():
            raise SystemExit(f"the training in {work / experiment} was interrupted and cannot be timed; delete it")
        note.write_text(json.dumps(apart(train_ours, experiment, work / experiment)))
    return json.loads(note.read_text())


def meshes_of(ladder: Ladder, items: np.ndarray) -> list[Mesh]:
    labels = ladder.original.targets.split(ladder.original.graphs.sizes.tolist())
    graphs = ladder.original.graphs.pyg(items)
    return [Mesh(graph.pos, graph.face, labels[item]) for item, graph in zip(items, graphs, strict=True)]


def label(network: Model, mesh: Mesh) -> Tensor:
    graph = from_mesh(mesh.pos, mesh.face).update({"x": torch.ones(len(mesh.pos), 1)})
    return network(network.prepare(Graphs.large(graph)).to(torch.device("cpu"))).argmax(1)


def accuracy(predictions: list[Tensor], meshes: list[Mesh]) -> float:
    return 100 * (torch.cat(predictions) == torch.cat([mesh.labels for mesh in meshes])).double().mean().item()


def checkpoint(experiment: str, work: Path) -> Checkpoint:
    return Checkpoint.load(next((work / experiment).glob("checkpoints/*/seed-0.ckpt")))


def untrained(model: str, work: Path) -> Model:
    """With the scales that training chooses. Its weights do not change its speed."""
    trained, settings = checkpoint("rna", work).blueprint, ["experiment=rna", f"model={model}"]
    scales = {key: trained.model[key] for key in ("time_scale", "length_scale")}
    return replace(trained, model=Grid(settings).config(settings)["model"] | scales).build().network.eval()


@torch.no_grad()
def our_point(experiment: str, test: list[Mesh], work: Path) -> Iterator[Row]:
    measured, network = cost(experiment, work), checkpoint(experiment, work).restore().network
    yield {
        "model": OURS[experiment],
        "point": 0,
        "minutes": measured["processor_seconds"] / 60,
        "accuracy": accuracy([label(network, mesh) for mesh in test], test),
        "wall_minutes": measured["seconds"] / 60,
        "peak_gb": measured["peak_gb"],
    }


def their_curve(peer: DiffusionNet, name: str, train: list[Mesh], test: list[Mesh]) -> Iterator[Row]:
    rows = pd.read_csv(RESULTS / "benchmark_surfaces.csv")
    with threadpool_limits(1):
        trained = list(
            peer.train(train, 60 * rows[rows["model"] == OURS["rna_staged"]]["minutes"].item(), THEIRS[name])
        )
    prepared = list(map(peer.prepare, test))
    for point, (seconds, state) in enumerate(trained):
        network = peer.network(state)
        with torch.no_grad():
            found = accuracy([network(**inputs).argmax(1) for inputs in prepared], test)
        yield {"model": f"DiffusionNet, {name} meshes", "point": point, "minutes": seconds / 60, "accuracy": found}


@torch.no_grad()
def inference(peer: DiffusionNet, test: list[Mesh], work: Path) -> Iterator[Row]:
    """From a mesh's vertices and faces to its labels, taking turns."""
    theirs = peer.network()
    ways: dict[str, Callable[[Mesh], object]] = {
        "diffusion_net": lambda mesh: theirs(**peer.prepare(mesh)).argmax(1),
        **{model: partial(label, untrained(model, work)) for model in ("ltf_surface", "ltf_surface_small")},
    }
    for threads in (1, 2):
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            times = pd.DataFrame({name: clock(way, mesh) for name, way in ways.items()} for mesh in [test[0], *test])
        for model, seconds in times[1:].mean().items():  # the first mesh warms up
            yield {"model": model, "threads": threads, "meshes": len(test), "seconds": seconds}


def plot(path: Path) -> None:
    rows = pd.read_csv(RESULTS / "benchmark_surfaces.csv")
    figure, (axis,) = panels(1, width=6.4, height=4)
    for (name, own), marker in zip(rows.groupby("model", sort=False), "o*s^", strict=False):
        line = "-" if len(own) > 1 else "none"
        axis.plot(own["minutes"], own["accuracy"], marker=marker, linestyle=line, markersize=9, label=name)
    axis.set(xlabel="Minutes on one core, preparation included", ylabel="Accuracy on original test meshes in %")
    axis.set_xlim(left=0)
    axis.legend(loc="lower right")
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clone", type=Path, help="a clone of https://github.com/nmwsharp/diffusion-net")
    parser.add_argument("--work", type=Path, default=Path("outputs/benchmark-surfaces"), metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    arguments = parser.parse_args()
    work, peer = arguments.work, DiffusionNet(arguments.clone)
    work.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()  # as our command does for itself
    warnings.filterwarnings("ignore", module="diffusion_net")
    ladder = load_ladder(DATA)
    (split,), _ = splits_of(ladder, DATA)
    train, test = meshes_of(ladder, split.train_val(0)[0]), meshes_of(ladder, split.test[::SCORED])
    for part in arguments.only:
        if part == "inference":
            record(
                "surfaces_inference",
                ["model", "threads"],
                inference(peer, meshes_of(ladder, split.test[::TIMED]), work),
            )
        else:
            rows = our_point(part, test, work) if part in OURS else their_curve(peer, part, train, test)
            record("surfaces", ["model", "point"], rows)
            plot(RESULTS / "rna-time.png")


if __name__ == "__main__":
    main()
