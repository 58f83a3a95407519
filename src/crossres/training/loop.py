"""Runs a Lightning module step by step: quietly, with time left, and resumable."""

import ctypes
import logging
import platform
import signal
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from tqdm import tqdm

from crossres.store import intact
from crossres.training.checkpoint import save_tensors


class Resumable(pl.LightningModule):
    """A module whose step depends only on the step's number, its state and its optimisers' state.

    Lightning's reference cycles keep it alive long after training, so its ``teardown`` should let go of the data.
    """

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.steps = steps


class _Progress(pl.Callback):
    """Shows the time left, and saves the module's and the optimisers' state now and then."""

    def __init__(self, bar: tqdm, path: Path | None, seconds: float, optimisers: list[dict[str, Any]]) -> None:
        self.bar, self.path, self.seconds, self.optimisers = bar, path, seconds, optimisers
        self.saved = time.monotonic()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for optimiser, state in zip(trainer.optimizers, self.optimisers, strict=False):
            optimiser.load_state_dict(state)

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.bar.update()
        if self.path and time.monotonic() - self.saved > self.seconds:
            optimisers = [optimiser.state_dict() for optimiser in trainer.optimizers]
            save_tensors(self.path, {"step": batch + 1, "module": pl_module.state_dict(), "optimisers": optimisers})
            self.saved = time.monotonic()


def fit(
    module: Resumable,
    device: torch.device,
    label: str | None,
    progress: Path | None = None,
    save_seconds: float = 30,
) -> None:
    """Run the module's steps, from where the file ``progress`` left off if it is sound."""
    state: dict[str, Any] = {"step": 0, "optimisers": []}
    if progress and intact(progress):
        state = torch.load(progress, weights_only=True, map_location="cpu")
        module.load_state_dict(state["module"])
    _keep_freed_memory()
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    bar = tqdm(
        desc=label,
        total=module.steps,
        initial=state["step"],
        disable=label is None,
        leave=False,
        mininterval=0.5 if sys.stderr.isatty() else 20,
        maxinterval=60,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| {remaining} left",
    )
    with bar, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=1,
            max_epochs=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            callbacks=[_Progress(bar, progress, save_seconds, state["optimisers"])],
            plugins=[LightningEnvironment()],  # one process, also inside a Slurm job
        )
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            trainer.fit(module, range(state["step"], module.steps))
        except SystemExit:  # Lightning's answer to either signal, for SIGTERM with the exit code of success
            raise KeyboardInterrupt from None
        finally:
            for number, handler in handlers.items():
                if handler is not None and signal.getsignal(number) is not handler:
                    signal.signal(number, handler)


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, and each step would pay to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
