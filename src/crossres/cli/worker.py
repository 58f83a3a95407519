"""Runs one job of ``crossres run``, in this process or wherever the launcher sends it."""

import ctypes
import math
import os
import platform
import sys
import traceback
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from omegaconf import DictConfig

from crossres.experiments.grid import Grid, decisive, plain
from crossres.experiments.job import Config, NotApplicable, Plan, execute, plan_of
from crossres.nn.user_code import look_in
from crossres.reporting.choices import Score, validation
from crossres.reporting.tracking import Tracker
from crossres.reporting.wandb_session import Destination
from crossres.store import Store


@dataclass
class Worker:
    """``plans`` holds those that the check of the sweep made, by config; ``None`` for a point that is left out."""

    command: str
    working_dir: str
    config_dir: str | None
    sampled: bool = False
    plans: dict[str, Plan | None] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"plans": {}}  # another process makes the one plan that it needs

    @property
    def user_folders(self) -> list[str]:
        return [self.working_dir, *([self.config_dir, f"{self.config_dir}/model"] if self.config_dir else [])]

    def run(self, composed: DictConfig) -> float | None:
        """The job's mean validation score, turned so that the sweeper's direction leads to better models."""
        config, hydra = plain(composed), HydraConfig.get()
        keep_freed_memory()
        look_in(self.user_folders)
        try:
            score = self._score(config, list(hydra.overrides.task), hydra.runtime.choices["model"])
            if score is None and self.sampled:
                raise ValueError(f"{config['experiment']['name']} has no validation score for a sweeper to follow")
        except Exception as error:  # Hydra would go on in silence until the sweep ends
            if not isinstance(error, ValueError | OSError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
                traceback.print_exc()
            print(f"Job failed ({config['model']['name']}, seed {config['seed']}): {error}", file=sys.stderr)
            raise CompactHydraException("Some jobs failed; the same command tries them again.") from None
        maximize = "maximize" in str(getattr(hydra.sweeper, "direction", ""))
        return None if score is None else score.merit if maximize else score.error

    def _score(self, config: Config, overrides: list[str], model_file: str) -> Score | None:
        try:
            plan = self.plans[repr(config)] if repr(config) in self.plans else plan_of(config)
        except NotApplicable:
            plan = None
        if plan is None:
            return Score("", math.nan)
        store = Store(config["output_dir"])
        if self.sampled:  # the command could not know this point
            store.announce(Grid(overrides, config_dir=self.config_dir).with_changes(plan, overrides).job)
        job = replace(plan.job, changed=store.announced(plan.job).changed)
        repeat = decisive(overrides, plan)
        repeat = [f"--config-dir={self.config_dir}", *repeat] if self.config_dir else repeat
        origin = {"command": self.command, "overrides": repeat, "model_file": model_file}
        with store.claim(job), closing(Tracker(store, job, Destination.of(config["logger"]))) as tracker:
            execute(replace(plan, job=job), store, origin, tracker.watch)
        return validation(job, store.results(job))


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, and each step would pay to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
