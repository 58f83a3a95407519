"""``crossres predict``."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, nargs="+", help="one .ckpt file under a run's output_dir")
    parser.add_argument("molecules", help="an xyz, extxyz or sdf file, in Angstrom")
    parser.add_argument(
        "--resolution", choices=["given", "low"], default="given", help="low merges the hydrogens first"
    )
    parser.add_argument("--model", metavar="YAML", help="your own model's config, whose code is then imported")


def main(args: argparse.Namespace) -> None:
    from crossres.training.prediction import predict

    checkpoint, *others = args.checkpoint
    if others:  # a pattern that matches several trainings
        raise ValueError("\n".join(["give one checkpoint, out of these:", *map(_describe, args.checkpoint)]))
    predictions = predict(checkpoint, args.molecules, args.resolution, args.model)
    print("molecule,prediction", *(f"{number},{value:.10g}" for number, value in enumerate(predictions, 1)), sep="\n")


def _describe(path: Path) -> str:
    from crossres.training.checkpoint import Checkpoint

    trained = Checkpoint.load(path)
    return f"  {path}: {len(trained.history.get('val_loss', []))} epochs, validation score {trained.val_score:.4g}"
