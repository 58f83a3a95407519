"""Runs Lightning's trainer: quietly, with the time left, and resumable."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from tqdm import tqdm

from crossres.store import atomic, intact
from crossres.training.task import Task


class _Progress(pl.Callback):
    """Shows the time left, and now and then saves all that it takes to carry on after an epoch."""

    def __init__(self, bar: tqdm, path: Path, seconds: float) -> None:
        self.bar, self.path, self.seconds, self.saved = bar, path, seconds, time.monotonic()
        self.started, self.earlier = self.saved, 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"earlier": self.earlier + time.monotonic() - self.started}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.earlier = state_dict["earlier"]

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar.initial = self.bar.n = self.bar.last_print_n = trainer.current_epoch * trainer.num_training_batches

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if not last and time.monotonic() - self.saved > self.seconds:
            with atomic(self.path) as partial:
                trainer.save_checkpoint(partial, weights_only=False)
            self.saved = time.monotonic()


def fit(task: Task, callbacks: Sequence[pl.Callback], logger: Logger | None, label: str, progress: Path) -> float:
    """Train, from where the file ``progress`` left off if it is sound. Gives the seconds that were spent before."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    bar = tqdm(
        desc=label,
        total=task.settings.max_epochs * task.data.steps_per_epoch,
        leave=False,
        delay=0.5 if sys.stderr.isatty() else 5,
        mininterval=0.5 if sys.stderr.isatty() else 20,
        maxinterval=60,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| "
        + ("at most " * bool(task.settings.patience))
        + "{remaining} left",
    )
    saving = _Progress(bar, progress, task.settings.save_seconds)
    with bar, warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = pl.Trainer(
            accelerator=task.scale.device.type,
            devices=1,
            max_epochs=task.settings.max_epochs,
            logger=logger or False,
            limit_val_batches=0 if task.data.single else None,
            num_sanity_val_steps=0,
            inference_mode=False,  # what validation prepares and keeps must serve training too
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            callbacks=[*callbacks, saving],
            plugins=[LightningEnvironment()],  # one process, also inside a Slurm job
        )
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            trainer.fit(task, datamodule=task.data, ckpt_path=progress if intact(progress) else None, weights_only=True)
        except SystemExit:  # Lightning's answer to either signal, for SIGTERM with the exit code of success
            raise KeyboardInterrupt from None
        finally:
            for number, handler in handlers.items():
                if handler is not None and signal.getsignal(number) is not handler:
                    signal.signal(number, handler)
    return saving.earlier
