"""``crossres run``: check the whole sweep, let Hydra launch it, then report."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from omegaconf import DictConfig

from crossres.cli.worker import Worker
from crossres.experiments.grid import Grid
from crossres.experiments.job import Config, NotApplicable, Plan, plan_of
from crossres.nn.user_code import look_in
from crossres.reporting import tracking
from crossres.reporting.choices import validation
from crossres.reporting.report import write_report
from crossres.reporting.wandb_session import Destination
from crossres.store import Job, Store


def main(arguments: list[str]) -> int:
    flags, other_flags = _parser().parse_known_intermixed_args(arguments)
    config_dir = flags.config_dir and os.path.abspath(flags.config_dir)
    worker = Worker(shlex.join(["crossres", "run", *arguments]), os.getcwd(), config_dir)
    # Hydra wants the overrides in one piece, and an experiment even to show its help.
    options = [argument for argument in arguments if argument not in flags.overrides]
    if flags.show or other_flags:
        return _launch(worker, [*(flags.overrides or ["experiment=table1"]), *options])

    look_in(worker.user_folders)
    grid = Grid(flags.overrides, flags.multirun, config_dir)
    checked = _plan(grid)
    worker.sampled, worker.plans = grid.sampled, {repr(config): plan for config, plan in checked}
    planned = [(config, plan.job) for config, plan in checked if plan and not grid.sampled]
    for config, job in planned:
        Store(config["output_dir"]).announce(job)
    finished = sum(not _unfinished(config, job) for config, job in planned)
    if finished:
        print(f"{finished} of {len(planned)} jobs are finished already", file=sys.stderr)
    status = _launch(worker, [*flags.overrides, *options]) if grid.sampled or finished < len(planned) else 0
    for folder, config in {Path(config["output_dir"]): config for config, plan in checked if plan}.items():
        if Store(folder).jobs():
            report = write_report(folder)
            if not tracking.under_agent():  # each trial would add a summary
                tracking.log_summaries(report, Destination.of(config["logger"]))
            print(report.text())
    if failed := [job.label for config, job in planned if Store(config["output_dir"]).pending(job)]:
        raise ValueError(f"{len(failed)} of {len(planned)} jobs did not finish: {'; '.join(failed)}")
    if tracking.under_agent() and planned:
        scores = [validation(job, Store(config["output_dir"]).results(job)) for config, job in planned]
        tracking.log_trial(Path(planned[0][0]["output_dir"]), [score for score in scores if score])
    return status


def _parser() -> argparse.ArgumentParser:
    """Those of Hydra's flags that matter here, or that take a value."""
    parser = argparse.ArgumentParser(prog="crossres run", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--run", "-r", action="store_true")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--cfg", "-c", "--info", "-i", "--package", "-p", dest="show", nargs="?", const=True)
    parser.add_argument("--shell-completion", "-sc", dest="show", action="store_true")
    return parser


def _plan(grid: Grid) -> list[tuple[Config, Plan | None]]:
    """Each point's config and plan; a point that is left out has none."""
    configs = [grid.config(point) for point in grid.points]
    plans: list[Plan | None] = []
    skipped = {}
    for point, config in zip(grid.points, configs, strict=True):
        grid.check_keys(point)
        try:
            plans.append(grid.with_changes(plan_of(config), point))
        except NotApplicable as reason:
            plans.append(None)
            skipped[str(reason)] = True
    if not any(plans):
        raise ValueError("; ".join(skipped))
    grid.check_effect([(point, plan) for point, plan in zip(grid.points, plans, strict=True) if plan])
    for destination in {Destination.of(config["logger"]) for config in configs}:
        destination.check()
    for message in skipped:
        print(f"Left out: {message}", file=sys.stderr)
    return list(zip(configs, plans, strict=True))


def _unfinished(config: Config, job: Job) -> bool:
    store = Store(config["output_dir"])
    return bool(store.pending(job) or tracking.unlogged(store, job, Destination.of(config["logger"])))


@contextmanager
def _help_as_text() -> Iterator[None]:
    """Hydra 1.3 gives argparse an object as one flag's help, which Python 3.14 refuses."""
    parsers: Any = argparse.ArgumentParser
    add_argument = parsers.add_argument

    def with_text(*names: Any, help: object = None, **options: Any) -> argparse.Action:
        return add_argument(*names, help=None if help is None else str(help), **options)

    parsers.add_argument = with_text
    try:
        yield
    finally:
        parsers.add_argument = add_argument


def _launch(worker: Worker, arguments: list[str]) -> int:
    @hydra.main(config_path="pkg://crossres.configs", config_name="config", version_base="1.3")
    def task(config: DictConfig) -> float | None:
        return worker.run(config)

    original, sys.argv = sys.argv, ["crossres run", *arguments]  # the only place where Hydra looks
    try:
        with _help_as_text():
            task()
    except SystemExit as stop:
        return int(bool(stop.code))
    finally:
        sys.argv = original
    return 0
