"""What the benchmarks share: where results go, how a case is isolated, and the stock trainer."""

import gzip
import logging
import multiprocessing
import resource
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from importlib.resources import files
from io import StringIO
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from crossres.cli import main
from crossres.experiments.provenance import hardware

RESULTS = Path(__file__).parents[1] / "docs/results"
PRELOADED = ["crossres.cli.run", "crossres.experiments.protocol", "crossres.training.loop", "crossres.analysis"]
PRELOADED += ["numba", "ase.io", "torch._dynamo"]
Row = dict[str, Any]


def record(name: str, key: list[str], rows: Iterable[Row], folder: Path = RESULTS) -> None:
    """Print each row as it comes, and write them to ``benchmark_<name>.csv`` over those of the same key."""
    done = []
    for row in rows:
        print(*(f"{value:.3g}" if isinstance(value, float) else value for value in row.values()), sep=", ", flush=True)
        done.append(row)
    path, table = folder / f"benchmark_{name}.csv", pd.DataFrame(done).assign(hardware=hardware())
    if path.exists():
        table = pd.concat([pd.read_csv(path), table]).drop_duplicates(key, keep="last")
    table.to_csv(path, index=False, float_format="%.4g")


def clock(function: Callable[..., object], *arguments: object) -> float:
    started = perf_counter()
    function(*arguments)
    return perf_counter() - started


def command(*arguments: object) -> Row:
    """Time ``crossres`` in this process, quietly."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        started = perf_counter()
        if main(list(map(str, arguments))):
            raise RuntimeError(errors.getvalue())
    return {"seconds": perf_counter() - started}


def apart(function: Callable[..., Row], *arguments: object, limit: float | None = None) -> Row | None:
    """The function's row with the peak memory, from a process of its own; ``None`` after ``limit`` seconds.

    The process is forked from one that has done the imports.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", *PRELOADED])
    ours, theirs = context.Pipe()
    process = context.Process(target=_answer, args=(theirs, function, *arguments))
    process.start()
    theirs.close()
    try:
        if not ours.poll(limit):
            return None
        row = ours.recv()
        process.join()
        return row
    finally:
        process.kill()
        process.join()


def _answer(pipe: Connection, function: Callable[..., Row], *arguments: object) -> None:
    row = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    pipe.send(row | {"peak_gb": peak / 1e9})


def stock_trainer(epochs: int, accelerator: str = "auto") -> Any:
    """Lightning with its logging, checkpoints and progress bar off, which only favours it."""
    import pytorch_lightning as pl

    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    return pl.Trainer(max_epochs=epochs, accelerator=accelerator, devices=1, num_sanity_val_steps=0, **quiet)


def write_molecules(path: Path, count: int) -> Path:
    """The bundled molecules, over and over."""
    bundled = files("crossres.datasets") / "demo_molecules.extxyz.gz"
    lines = iter(gzip.decompress(bundled.read_bytes()).splitlines(keepends=True))
    frames = [header + b"".join(islice(lines, int(header) + 1)) for header in lines]
    path.write_bytes(b"".join(islice(cycle(frames), count)))
    return path
