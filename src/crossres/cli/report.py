"""``crossres report``."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a run's output_dir, or a folder of several")


def main(args: argparse.Namespace) -> None:
    from crossres.reporting.report import write_report

    show(*write_report(args.folder))


def show(chapters: list, page: Path) -> None:
    print(*(chapter.text() for chapter in chapters), f"Report: {page.absolute()}", sep="\n\n")
