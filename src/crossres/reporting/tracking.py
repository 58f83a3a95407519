"""Sends stored results to W&B, or by default to offline runs under ``<output_dir>/wandb``."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from crossres.reporting.report import Chapter
from crossres.reporting.wandb_runs import Run, job_run, summary_run
from crossres.store import Job, Store, digest, locked, read_record, write_record

Logger = Mapping[str, Any]
MODES = ("offline", "online", "disabled")


@contextmanager
def client() -> Iterator[Any]:
    """The ``wandb`` module, which reports no errors home, and whose own errors become ``OSError``."""
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb

    try:
        yield wandb
    except wandb.Error as error:
        raise OSError(f"W&B: {error}") from error


def check(logger: Logger) -> None:
    if logger["mode"] not in MODES:
        raise ValueError(f"logger.mode is {logger['mode']!r}; choose from {', '.join(MODES)}")
    if logger["mode"] == "online":
        with client() as wandb:
            if not wandb.login(prompt=False, verify=False):
                raise ValueError("no W&B login found; run `wandb login`, or set WANDB_API_KEY")


def _destination(logger: Logger) -> str:
    return "offline" if logger["mode"] == "offline" else f"{logger['entity']}/{logger['project']}"


def _ledger(store: Store, name: str) -> Path:
    return store.folder / "wandb" / "ledger" / f"{name}.json"


def batches(store: Store, job: Job) -> list[dict[str, Any]]:
    """The job's stored seeds as runs: those logged before keep their run, so that no seed appears in two."""
    runs = (read_record(_ledger(store, job.key)) or {"runs": []})["runs"]
    new = [result.seed for result in store.results(job) if not any(result.seed in run["seeds"] for run in runs)]
    return runs + ([{"seeds": new, "sent": []}] if new else [])


@contextmanager
def fixed_batches(store: Store, job: Job) -> Iterator[list[dict[str, Any]]]:
    """The same, with the ledger locked. From now on the grouping stays."""
    with locked([_ledger(store, job.key)]):
        runs = batches(store, job)
        write_record(_ledger(store, job.key), {"runs": runs})
        yield runs


def unlogged(store: Store, job: Job, logger: Logger) -> bool:
    return logger["mode"] != "disabled" and any(_destination(logger) not in run["sent"] for run in batches(store, job))


def log_job(store: Store, job: Job, logger: Logger) -> None:
    if logger["mode"] == "disabled":
        return
    with fixed_batches(store, job) as runs:
        for run in (run for run in runs if _destination(logger) not in run["sent"]):
            if results := store.results(replace(job, seeds=run["seeds"])):
                send(job_run(job, results), store.folder, logger)
                run["sent"].append(_destination(logger))
                write_record(_ledger(store, job.key), {"runs": runs})


def log_summaries(folder: Path, chapters: Sequence[Chapter], logger: Logger) -> None:
    """One run for each experiment whose results changed. Offline, it replaces the earlier one."""
    for chapter in (chapter for chapter in chapters if len(chapter.frame) and logger["mode"] != "disabled"):
        run = summary_run(chapter, folder)
        ledger = _ledger(Store(folder), digest([chapter.experiment, _destination(logger)]))
        with locked([ledger]):
            earlier = (read_record(ledger) or {}).get("id")
            if earlier != run.id:
                send(run, folder, logger)
                if earlier and logger["mode"] == "offline":
                    _remove_offline(folder, earlier)
                write_record(ledger, {"id": run.id})


def _remove_offline(folder: Path, run_id: str) -> None:
    for path in (folder / "wandb").glob("offline-run-*"):
        if path.name.endswith(f"-{run_id}"):
            shutil.rmtree(path)


def send(run: Run, folder: Path, logger: Logger) -> None:
    """Write one run. Its id is fixed, so that a second attempt completes or replaces the first."""
    home, offline = (folder / "wandb").absolute(), logger["mode"] == "offline"
    home.mkdir(exist_ok=True)
    staging = patch.dict(os.environ, WANDB_DATA_DIR=str(home / "staging"))
    with client() as wandb, staging, TemporaryDirectory(prefix=".partial-", dir=home) as scratch:
        private = {"x_disable_stats": True, "x_disable_meta": True, "x_disable_machine_info": True, "disable_git": True}
        with wandb.init(
            entity=logger["entity"],
            project=logger["project"],
            id=run.id,
            name=run.name,
            group=run.config["experiment"],
            job_type=run.config["model"],
            config=run.config,
            mode=logger["mode"],
            resume=None if offline else "allow",
            reinit="create_new",
            dir=scratch,
            settings=wandb.Settings(silent=True, console="off", save_code=False, x_save_requirements=False, **private),
        ) as live:
            written = Path(live.dir).parent
            rows = []
            for series in run.series:
                live.define_metric("*", step_metric=series.index.name)
                rows += series.reset_index().to_dict("records")
            for step, row in enumerate(rows):
                live.log(row, step=step)
            media = {name: wandb.Table(dataframe=cells) for name, cells in run.tables.items()}
            live.log(media | {name: wandb.Image(str(path)) for name, path in run.images.items()}, step=len(rows))
            live.summary.update(run.summary)
        if offline:
            _remove_offline(folder, run.id)
            written.rename(home / written.name)
