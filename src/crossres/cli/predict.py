"""``crossres predict``."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a .ckpt file under a run's output_dir")
    parser.add_argument("molecules", help="an xyz, extxyz or sdf file, in Angstrom")
    parser.add_argument(
        "--resolution", choices=["given", "low"], default="given", help="low merges the hydrogens first"
    )
    parser.add_argument("--model", metavar="YAML", help="your own model's config, whose code is then imported")


def main(args: argparse.Namespace) -> None:
    from crossres.training.prediction import predict

    predictions = predict(args.checkpoint, args.molecules, args.resolution, args.model)
    print(
        "molecule,prediction",
        *(f"{number},{value:.10g}" for number, value in enumerate(predictions, 1)),
        sep="\n",
    )
