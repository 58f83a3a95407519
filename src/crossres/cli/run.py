"""``crossres run``: check the whole sweep, let Hydra launch it, then report."""

import argparse
import os
import shlex
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import CompactHydraException
from omegaconf import DictConfig

from crossres.cli.report import show
from crossres.experiments.grid import Grid, plain
from crossres.experiments.job import Config, NotApplicable, Plan, execute, plan_of
from crossres.nn.pyg_module import look_in
from crossres.reporting import tracking
from crossres.reporting.report import write_report
from crossres.store import Job, Store


def main(arguments: list[str]) -> int:
    flags, other_flags = _parser().parse_known_intermixed_args(arguments)
    config_dir = flags.config_dir and os.path.abspath(flags.config_dir)
    user_folders = [os.getcwd(), *([config_dir, f"{config_dir}/model"] if config_dir else [])]
    worker = Worker(shlex.join(["crossres", "run", *arguments]), user_folders)
    # Hydra wants the overrides in one piece, and an experiment even to show its help.
    options = [argument for argument in arguments if argument not in flags.overrides]
    if flags.show or other_flags:
        return _launch(worker, [*(flags.overrides or ["experiment=table1"]), *options])

    look_in(user_folders)
    checked = _plan(Grid(flags.overrides, flags.multirun, config_dir))
    worker.plans = {repr(config): plan for config, plan in checked}
    planned = [(config, plan.job) for config, plan in checked if plan]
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
        tracking.check(config["logger"])
        try:
            plans.append(grid.with_changes(plan_of(config), point))
        except NotApplicable as reason:
            plans.append(None)
            skipped[str(reason)] = True
    if not any(plans):
        raise ValueError("; ".join(skipped))
    grid.check_effect([(point, plan) for point, plan in zip(grid.points, plans, strict=True) if plan])
    for message in skipped:
        print(f"Left out: {message}", file=sys.stderr)
    return list(zip(configs, plans, strict=True))


def _unfinished(config: Config, job: Job) -> bool:
    store = Store(config["output_dir"])
    return bool(store.pending(job) or tracking.unlogged(store, job, config["logger"]))


@dataclass
class Worker:
    """Runs one job, in this process or wherever the launcher sends it."""

    command: str
    user_folders: list[str]
    plans: dict[str, Plan | None] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"plans": {}}  # another process makes the one plan that it needs

    def run(self, composed: DictConfig) -> None:
        config = plain(composed)
        look_in(self.user_folders)
        try:
            with suppress(NotApplicable):
                if plan := self.plans[repr(config)] if repr(config) in self.plans else plan_of(config):
                    store = Store(config["output_dir"])
                    plan = replace(plan, job=replace(plan.job, changed=store.announced(plan.job).changed))
                    with store.claim(plan.job):
                        execute(plan, store, self.command, lambda seeds: None)
                    tracking.log_job(store, plan.job, config["logger"])
        except Exception as error:  # Hydra would go on in silence until the sweep ends
            if not isinstance(error, ValueError | OSError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
                traceback.print_exc()
            print(f"Job failed ({config['model']['name']}, seed {config['seed']}): {error}", file=sys.stderr)
            raise CompactHydraException("Some jobs failed; the same command tries them again.") from None


def _launch(worker: Worker, arguments: list[str]) -> int:
    @hydra.main(config_path="pkg://crossres.configs", config_name="config", version_base="1.3")
    def task(config: DictConfig) -> None:
        worker.run(config)

    original, sys.argv = sys.argv, ["crossres run", *arguments]  # the only place where Hydra looks
    try:
        task()
    except SystemExit as stop:
        return int(bool(stop.code))
    finally:
        sys.argv = original
    return 0
