"""``crossres publish``."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a run's output_dir, or a folder of several")
    parser.add_argument("--project", help="the W&B project (default: WANDB_PROJECT, or crossres)")
    parser.add_argument("--entity", help="the W&B team or user (default: WANDB_ENTITY, or your default entity)")


def main(args: argparse.Namespace) -> None:
    from crossres.reporting.publishing import publish

    for address in publish(args.folder, args.project, args.entity):
        print(f"Dashboard: {address}")
