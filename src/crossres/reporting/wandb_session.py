"""Talks to W&B: where runs go, and how one is opened, continued and finished."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any

from crossres.reporting.wandb_runs import Row, Run

MODES = ("offline", "online", "disabled")
MODES_OF_WANDB = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}
AGENT = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")  # `wandb agent` imposes its trial on every run
SETTINGS = {
    "silent": True,
    "console": "off",
    "save_code": False,
    "symlink": False,
    "disable_git": True,
    "x_disable_stats": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "finish_timeout": 300,
    "finish_timeout_raises": True,
}


@dataclass(frozen=True)
class Destination:
    mode: str
    project: str
    entity: str | None

    @classmethod
    def of(cls, logger: Mapping[str, Any]) -> "Destination":
        """From the group ``logger``, then the environment. ``WANDB_MODE`` can hold runs back, never send them."""
        if logger["mode"] not in MODES:
            raise ValueError(f"logger.mode is {logger['mode']!r}; choose from {', '.join(MODES)}")
        held_back = MODES_OF_WANDB.get(os.environ.get("WANDB_MODE", ""))
        mode = logger["mode"] if logger["mode"] == "disabled" else held_back or logger["mode"]
        project = logger.get("project") or os.environ.get("WANDB_PROJECT") or "crossres"
        entity = logger.get("entity") or os.environ.get("WANDB_ENTITY")
        return cls(mode, str(project), str(entity) if entity else None)

    def check(self) -> None:
        if self.mode == "online":
            with client() as wandb:
                if wandb.setup().settings.mode in MODES_OF_WANDB:
                    raise ValueError("W&B is switched off in this folder; run `wandb online`")
                if not wandb.login(prompt=False, verify=False):
                    raise ValueError("no W&B login found; run `wandb login`, or set WANDB_API_KEY")


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    def assign(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    before = {name: os.environ.get(name) for name in values}
    assign(values)
    try:
        yield
    finally:
        assign(before)


@contextmanager
def client(folder: Path | None = None, trial: bool = False) -> Iterator[Any]:
    """The ``wandb`` module, reporting no errors home, with a service that ends with the block.

    ``WANDB_SERVICE`` names a local socket, so none is inherited or left behind for jobs on other nodes. Only a
    ``trial`` sees the variables of ``wandb agent``.
    """
    values: dict[str, str | None] = dict.fromkeys(["WANDB_SERVICE", *(() if trial else AGENT)])
    values |= {"WANDB_ERROR_REPORTING": "false"} | (
        {"WANDB_DATA_DIR": f"{folder.absolute()}/wandb/staging"} if folder else {}
    )
    with _environment(values):
        import wandb

        try:
            yield wandb
        finally:
            with suppress(SystemExit):  # its answer to a service that has died
                wandb.teardown()


def one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


class Writer:
    """An open run. Steps that it holds already are passed over, so a replay adds no duplicates."""

    def __init__(self, wandb: Any, live: Any) -> None:
        self.wandb, self.live, self.step = wandb, live, live.step
        self.curves: set[str] = set()

    def log(self, step: int, row: Row) -> None:
        if step < self.step:
            return
        axis, *keys = row
        for key in (key for key in keys if key not in self.curves):
            self.live.define_metric(key, step_metric=axis)
            self.curves.add(key)
        self.live.log(row, step=step, commit=True)
        self.step = step + 1

    def finish(self, run: Run) -> None:
        for step, row in enumerate(run.rows):
            self.log(step, row)
        media = {name: self.wandb.Table(dataframe=cells) for name, cells in run.tables.items()}
        if media := media | {name: self.wandb.Image(str(path)) for name, path in run.images.items()}:
            self.live.log(media)
        self.live.summary.update(run.summary)
        self.live.finish()

    def abandon(self) -> None:
        """Leave the run as failed, to be continued."""
        self.live.finish(exit_code=1)


class Session:
    """Opens the runs that a filter of W&B's API selects, such as those of one job.

    An id is the run's identity and a random part: W&B refuses the id of a deleted run, so an id is used again only
    if the server still lists it.
    """

    def __init__(self, wandb: Any, folder: Path, destination: Destination, filters: dict[str, Any]) -> None:
        self.wandb, self.folder, self.destination, self.filters = wandb, folder, destination, filters

    @cached_property
    def entity(self) -> str | None:
        if self.destination.entity or self.destination.mode != "online":
            return self.destination.entity
        return self.wandb.setup().settings.entity or self.wandb.Api().default_entity

    @cached_property
    def listed(self) -> dict[str, Any]:
        """The server's runs by identity; the finished one where there are several."""
        if self.destination.mode != "online":
            return {}
        try:
            runs = list(self.wandb.Api().runs(f"{self.entity}/{self.destination.project}", self.filters, per_page=500))
        except ValueError as error:
            if "Could not find project" not in str(error):
                raise
            runs = []
        return {run.id.partition("-")[0]: run for run in sorted(runs, key=lambda run: run.state == "finished")}

    def holds(self, run: Run) -> bool:
        return run.identity in self.listed and self.listed[run.identity].state == "finished"

    def open(self, run: Run) -> Writer:
        """Online, an unfinished run is continued. Offline, W&B cannot do that, so it is written anew."""
        earlier = self.listed.get(run.identity)
        self.discard(run.identity)
        live = self.wandb.init(
            entity=self.entity,
            project=self.destination.project,
            mode=self.destination.mode,
            id=earlier.id if earlier else f"{run.identity}-{token_hex(4)}",
            resume="allow" if earlier else None,
            name=run.name,
            group=run.config["experiment"],
            job_type=run.job_type,
            config=run.config,
            reinit="create_new",
            dir=self.folder,
            settings=SETTINGS,
        )
        return Writer(self.wandb, live)

    def send(self, run: Run) -> None:
        if not self.holds(run):
            writer = self.open(run)
            try:
                writer.finish(run)
            except BaseException:
                writer.abandon()
                raise

    def discard(self, identity: str) -> None:
        """Remove what an offline run wrote."""
        for path in self.folder.glob(f"wandb/offline-run-*-{identity}-*") if self.destination.mode == "offline" else ():
            shutil.rmtree(path)
