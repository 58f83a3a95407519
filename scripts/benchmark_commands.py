"""Time whole commands as a shell sees them, imports included, with the peak memory of all their processes.

It trains Table 1 anew, into ``outputs/benchmark``.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from measuring import Row, record, write_molecules

from crossres.reporting.published import KOKE_2024

FOLDER = Path("outputs/benchmark")
CROSSRES = [sys.executable, "-m", "crossres"]
TWO_JOBS = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.launcher.batch_size=1"]  # as `make` runs them


def cases() -> Iterator[tuple[str, int, list[object]]]:
    """A name, how often to repeat it, and the command."""

    def run(experiment: str, *overrides: str, out: str = "") -> list[object]:
        return [
            *CROSSRES,
            "run",
            *TWO_JOBS,
            f"experiment={experiment}",
            *overrides,
            f"output_dir={FOLDER / (out or experiment)}",
        ]

    yield "crossres --help", 5, [*CROSSRES, "--help"]
    yield "make demo", 1, run("demo")
    yield "import torch and PyG", 5, [sys.executable, "-c", "import torch, torch_geometric"]
    checkpoint = next(FOLDER.glob("demo/checkpoints/ltf_sharp-*/seed-0.ckpt"))
    yield "predict, one molecule", 5, [*CROSSRES, "predict", checkpoint, write_molecules(FOLDER / "one.extxyz", 1)]
    rows = sorted(KOKE_2024, key=lambda model: model != "lanczos")  # the longest job first, as in the experiment
    yield "Table 1, the paper's 12 rows", 1, run("table1", f"model={','.join(rows)}")
    yield "report, those rows", 3, [*CROSSRES, "report", FOLDER / "table1"]
    brief = run("table1", "trainer.max_epochs=1", out="brief")
    yield "make reproduce-table1, all 16 rows for one epoch", 1, brief
    yield "the same again, finished", 3, brief
    yield "make reproduce-deflection", 1, run("deflection", f"experiment.reuse={FOLDER / 'table1'}")
    for experiment in ("sbm", "torus", "theory"):
        yield f"make reproduce-{experiment}", 1, run(experiment)


def measure(command: list[object]) -> tuple[float, int]:
    """Seconds, and the most memory that the processes held together in samples a quarter of a second apart."""
    started, peak = perf_counter(), 0
    environment = os.environ | {"CROSSRES_CACHE": str(FOLDER / "cache")}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment)
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise SystemExit(f"failed: {command}")
            return perf_counter() - started, peak


def rows() -> Iterator[Row]:
    for name, repeats, command in cases():
        seconds, peaks = zip(*(measure(command) for _ in range(repeats)), strict=True)
        yield {"command": name, "runs": repeats, "seconds": median(seconds), "peak_gb": max(peaks) / 1e9}


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    record("commands", ["command"], rows())
