"""``crossres run``: check the whole sweep, let Hydra launch it, then report."""

import os
import shlex
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra._internal.utils import get_args_parser
from hydra.errors import CompactHydraException
from omegaconf import DictConfig

from crossres.cli.report import show
from crossres.experiments.grid import Grid, plain
from crossres.experiments.job import Config, NotApplicable, execute, experiment_of
from crossres.nn.pyg_module import look_in
from crossres.reporting import tracking
from crossres.reporting.report import write_report
from crossres.store import Job, Store


def main(arguments: list[str]) -> int:
    flags = get_args_parser().parse_intermixed_args(arguments)
    config_dir = flags.config_dir and os.path.abspath(flags.config_dir)
    user_folders = [os.getcwd(), *([config_dir, f"{config_dir}/model"] if config_dir else [])]
    worker = Worker(shlex.join(["crossres", "run", *arguments]), user_folders)
    # Hydra wants the overrides in one piece, and an experiment even to show its help.
    options = [argument for argument in arguments if argument not in flags.overrides]
    if flags.help or flags.hydra_help or flags.cfg or flags.info or flags.shell_completion:
        return _launch(worker, [*(flags.overrides or ["experiment=table1"]), *options])

    look_in(user_folders)
    planned = _plan(Grid(flags.overrides, flags.multirun, config_dir))
    for config, job in planned:
        Store(config["output_dir"]).announce(job)
    finished = sum(not _unfinished(config, job) for config, job in planned)
    if finished:
        print(f"{finished} of {len(planned)} jobs are finished already", file=sys.stderr)
    status = _launch(worker, [*flags.overrides, *options]) if finished < len(planned) else 0
    for folder, config in {config["output_dir"]: config for config, _ in planned}.items():
        chapters, page = write_report(Path(folder))
        tracking.log_summaries(Path(folder), chapters, config["logger"])
        show(chapters, page)
    if failed := [job.label for config, job in planned if Store(config["output_dir"]).pending(job)]:
        raise ValueError(f"{len(failed)} of {len(planned)} jobs did not finish: {'; '.join(failed)}")
    return status


def _plan(grid: Grid) -> list[tuple[Config, Job]]:
    planned, skipped = [], {}
    for point, config in [(point, grid.config(point)) for point in grid.points]:
        tracking.check(config["logger"])
        try:
            planned.append((config, grid.with_changes(experiment_of(config).plan(config), point)))
        except NotApplicable as reason:
            skipped[str(reason)] = True
    if not planned:
        raise ValueError("; ".join(skipped))
    for message in skipped:
        print(f"Left out: {message}", file=sys.stderr)
    return planned


def _unfinished(config: Config, job: Job) -> bool:
    store = Store(config["output_dir"])
    return bool(store.pending(job) or tracking.unlogged(store, job, config["logger"]))


@dataclass
class Worker:
    """Runs one job, in this process or wherever the launcher sends it."""

    command: str
    user_folders: list[str]

    def run(self, composed: DictConfig) -> None:
        config = plain(composed)
        look_in(self.user_folders)
        try:
            with suppress(NotApplicable):
                job = execute(config, self.command)
                tracking.log_job(Store(config["output_dir"]), job, config["logger"])
        except Exception as error:  # Hydra would go on in silence until the sweep ends
            if not isinstance(error, ValueError | OSError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
                traceback.print_exc()
            print(f"Job failed ({config['model']['name']}, seed {config['seed']}): {error}", file=sys.stderr)
            raise CompactHydraException("Some jobs failed; the same command tries them again.") from None


def _launch(worker: Worker, arguments: list[str]) -> int:
    @hydra.main(config_path="pkg://crossres.configs", config_name="config", version_base="1.3")
    def task(config: DictConfig) -> None:
        worker.run(config)

    with patch.object(sys, "argv", ["crossres run", *arguments]):
        try:
            task()
        except SystemExit as stop:
            return int(bool(stop.code))
    return 0
