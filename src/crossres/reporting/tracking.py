"""Logs a command to W&B as it runs. A failure there is reported, and costs no result."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from crossres.reporting.choices import Score
from crossres.reporting.report import Report
from crossres.reporting.wandb_runs import epoch_row, finished_run, seed_run, summary_run
from crossres.reporting.wandb_session import SETTINGS, Destination, Session, Writer, client, one_line
from crossres.store import Job, Store, digest, locked, read_record, write_record

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

MAX_OPEN = 128  # each open run holds files; a job's further seeds are logged when it ends


def _receipt(folder: Path, destination: Destination, *name: object) -> Path:
    """Exists once a run has reached its destination in full."""
    place = "offline" if destination.mode == "offline" else [destination.entity, destination.project]
    return folder / "wandb" / "sent" / digest([place, *name])


def unlogged(store: Store, job: Job, destination: Destination) -> list[int]:
    seeds = () if destination.mode == "disabled" else job.seeds
    return [seed for seed in seeds if not _receipt(store.folder, destination, job.key, seed).exists()]


def _warn(error: Exception) -> None:
    print(f"W&B failed: {one_line(error)}. Results are kept; the same command logs what is missing.", file=sys.stderr)


class Tracker:
    """One job's runs, one for each seed. The caller has claimed the seeds. On closing, all stored seeds are logged."""

    def __init__(self, store: Store, job: Job, destination: Destination) -> None:
        self.store, self.job, self.destination = store, job, destination
        self.working = destination.mode != "disabled"
        self.writers: dict[int, Writer] = {}
        self._open = ExitStack()

    def watch(self, seeds: list[int]) -> "Logger | None":
        """A Lightning logger for a stack of seeds. The runs of earlier stacks are finished."""
        if not self.working:
            return None
        from crossres.reporting.stack_logger import StackLogger  # Lightning takes seconds to import

        with self._shielded():
            self._finish(list(self.writers))
            for seed in seeds[: max(0, MAX_OPEN - len(self.writers))]:
                if seed not in self.writers and not self._session.holds(run := seed_run(self.job, seed)):
                    self._receipt(seed).unlink(missing_ok=True)
                    self.writers[seed] = self._session.open(run)
        return StackLogger(self.log)

    def log(self, seed: int, epoch: int, values: Mapping[str, float]) -> None:
        if self.working and seed in self.writers:
            with self._shielded():
                self.writers[seed].log(epoch, epoch_row(epoch, values))

    def close(self) -> None:
        try:
            if self.working:
                with self._shielded():
                    self._finish(unlogged(self.store, self.job, self.destination))
        finally:
            for writer in self.writers.values():
                with suppress(Exception):
                    writer.abandon()
            with self._shielded():
                self._open.close()

    @cached_property
    def _session(self) -> Session:
        wandb = self._open.enter_context(client(self.store.folder))
        filters = {"config.job": seed_run(self.job, 0).config["job"]}
        return Session(wandb, self.store.folder, self.destination, filters)

    def _receipt(self, seed: int) -> Path:
        return _receipt(self.store.folder, self.destination, self.job.key, seed)

    def _finish(self, seeds: list[int]) -> None:
        for result in self.store.results(replace(self.job, seeds=seeds)):
            run = finished_run(self.job, result)
            if result.seed in self.writers:
                self.writers[result.seed].finish(run)
                del self.writers[result.seed]
            else:
                self._session.send(run)
            self._receipt(result.seed).parent.mkdir(parents=True, exist_ok=True)
            self._receipt(result.seed).touch()

    @contextmanager
    def _shielded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.working:
                _warn(error)
            self.working = False


def log_summaries(report: Report, destination: Destination) -> None:
    """One run for each experiment whose results changed. Offline, it replaces the earlier one."""
    for chapter in (chapter for chapter in report.chapters if len(chapter.frame) and destination.mode != "disabled"):
        run, receipt = summary_run(chapter, report), _receipt(report.folder, destination, chapter.experiment)
        try:
            with locked([receipt]):
                earlier = (read_record(receipt) or {}).get("identity")
                if earlier != run.identity:
                    with client(report.folder) as wandb:
                        session = Session(wandb, report.folder, destination, {"config.job": "summary"})
                        session.send(run)
                        if earlier:
                            session.discard(earlier)
                    write_record(receipt, {"identity": run.identity})
        except Exception as error:
            _warn(error)


def under_agent() -> bool:
    return "WANDB_SWEEP_ID" in os.environ


def log_trial(folder: Path, scores: Sequence[Score]) -> None:
    """Give ``wandb agent`` the run that it waits for, with the mean validation score of the command's jobs."""
    try:
        with client(folder, trial=True) as wandb:
            mode = "online" if wandb.login(prompt=False, verify=False) else "offline"
            with wandb.init(mode=mode, job_type="trial", reinit="create_new", dir=folder, settings=SETTINGS) as trial:
                metrics = {score.metric for score in scores}
                trial.log({name: fmean(s.value for s in scores if s.metric == name) for name in metrics})
    except Exception as error:
        _warn(error)
