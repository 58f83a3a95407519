"""``crossres report``."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a run's output_dir, or a folder of several")


def main(args: argparse.Namespace) -> None:
    from crossres.reporting.report import write_report

    print(write_report(args.folder).text())
