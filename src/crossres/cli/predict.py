"""``crossres predict``."""

import argparse
from pathlib import Path
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, nargs="+", help="one .ckpt file under a run's output_dir")
    parser.add_argument("file", type=Path, help="molecules (xyz, extxyz, sdf, pdb; Angstrom) or a mesh (off, obj, ply)")
    parser.add_argument(
        "--resolution", choices=["given", "low"], default="given", help="low merges the hydrogens first"
    )
    parser.add_argument("--model", metavar="YAML", help="your own model's config, whose code is then imported")
    parser.add_argument("--output", type=Path, metavar="PLY", help="also write the mesh, coloured by its labels")


def main(args: argparse.Namespace) -> None:
    import pandas as pd

    from crossres.reporting.formats import as_csv
    from crossres.training.checkpoint import Checkpoint
    from crossres.training.prediction import predict

    checkpoint, *others = args.checkpoint
    if others:  # a pattern that matches several trainings
        raise ValueError("\n".join(["give one checkpoint, out of these:", *map(_describe, args.checkpoint)]))
    trained = Checkpoint.load(checkpoint)
    row = "molecule" if not trained.mesh_areas else "vertex" if trained.blueprint.per_node else "shape"
    if args.output:
        _check_output(args.output, args.file, row)
    predictions = predict(checkpoint, args.file, args.resolution, args.model)
    if args.output:
        _write_mesh(args.output, args.file, predictions, trained.blueprint.classes)
    columns = [f"prediction_{name}" for name in trained.columns] if predictions.ndim > 1 else ["prediction"]
    table = pd.DataFrame(predictions, columns=columns)
    table = table.map(lambda value: float(f"{value:.10g}")) if predictions.dtype.kind == "f" else table
    table.insert(0, row, table.index + 1)
    print(as_csv(table), end="")


def _check_output(output: Path, given: Path, row: str) -> None:
    if row != "vertex":
        raise ValueError("--output colours a mesh, so it needs a checkpoint that labels the vertices of meshes")
    if output.suffix.lower() != ".ply":
        raise ValueError(f"--output writes a PLY file, so its name must end in .ply, unlike {output}")
    if output.exists() and output.samefile(given):
        raise ValueError(f"--output would replace the input {given}; choose another name")


def _write_mesh(output: Path, given: Path, predictions: Any, classes: list[Any] | None) -> None:
    import numpy as np

    from crossres.datasets.mesh_files import read_mesh, write_coloured_ply
    from crossres.reporting.surfaces import colours

    labels = np.searchsorted(classes, predictions) if classes else predictions
    write_coloured_ply(output, *read_mesh(given), colours(labels))


def _describe(path: Path) -> str:
    from crossres.training.checkpoint import Checkpoint

    trained = Checkpoint.load(path)
    score = next(score for by_metric in trained.val_scores.values() for score in by_metric.values())
    epochs, data = len(trained.history.get("val_loss", [])), f" on {trained.data}" * bool(trained.data)
    return f"  {path}: {epochs} epochs{data}, validation score {score:.4g} {trained.unit}".rstrip()
