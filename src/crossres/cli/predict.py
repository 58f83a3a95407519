"""``crossres predict``."""

import argparse
import csv
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, nargs="+", help="one .ckpt file under a run's output_dir")
    parser.add_argument("molecules", help="an xyz, extxyz, sdf or PDB file, in Angstrom")
    parser.add_argument(
        "--resolution", choices=["given", "low"], default="given", help="low merges the hydrogens first"
    )
    parser.add_argument("--model", metavar="YAML", help="your own model's config, whose code is then imported")


def main(args: argparse.Namespace) -> None:
    from crossres.training.checkpoint import Checkpoint
    from crossres.training.prediction import predict

    checkpoint, *others = args.checkpoint
    if others:  # a pattern that matches several trainings
        raise ValueError("\n".join(["give one checkpoint, out of these:", *map(_describe, args.checkpoint)]))
    predictions = predict(checkpoint, args.molecules, args.resolution, args.model)
    columns = [f"prediction_{name}" for name in Checkpoint.load(checkpoint).columns] if predictions.ndim > 1 else []
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["molecule", *(columns or ["prediction"])])
    for number, row in enumerate(predictions.reshape(len(predictions), -1).tolist(), 1):
        table.writerow([number, *(f"{value:.10g}" for value in row)])


def _describe(path: Path) -> str:
    from crossres.training.checkpoint import Checkpoint

    trained = Checkpoint.load(path)
    score = next(score for by_metric in trained.val_scores.values() for score in by_metric.values())
    return f"  {path}: {len(trained.history.get('val_loss', []))} epochs, validation score {score:.4g}"
