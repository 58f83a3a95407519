"""Stored results in long form, with variants kept apart."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crossres.store import Job, Result, Store

LEADING, TRAILING = ["dataset", "model", "variant"], ["seed", "metric", "value", "unit"]
ANNOTATIONS = ("infer", "unit")  # settings that the rows show themselves


@dataclass(frozen=True)
class Entry:
    """A job, its name within its table, and what it has stored."""

    job: Job
    variant: str
    results: list[Result]

    @property
    def missing(self) -> list[int]:
        return sorted(set(self.job.seeds) - {result.seed for result in self.results})

    def frame(self) -> pd.DataFrame:
        names = {
            "dataset": self.job.dataset,
            "model": self.job.model,
            "variant": self.variant,
            **self.job.axes,
        }
        return pd.DataFrame(names | {"seed": result.seed} | row for result in self.results for row in result.rows)


def stores(folder: Path) -> list[Store]:
    """An output folder, or else the output folders directly below it."""
    return [Store(folder)] if Store(folder).jobs() else [Store(path) for path in sorted(folder.glob("*/"))]


def load(folder: Path) -> dict[str, list[Entry]]:
    """Each experiment's entries."""
    jobs: dict[str, Job] = {}
    results: dict[str, dict[int, Result]] = defaultdict(dict)
    for store in stores(folder):
        for job in store.jobs():
            jobs.setdefault(job.key, job)
            results[job.key] |= {result.seed: result for result in store.results(job)}
    tables = defaultdict(list)
    for job in jobs.values():
        tables[job.experiment, job.dataset].append(job)
    experiments = defaultdict(list)
    for (experiment, _), table in tables.items():
        for job, variant in zip(table, variants(table), strict=True):
            experiments[experiment].append(Entry(job, variant, list(results[job.key].values())))
    return dict(experiments)


def shared_changes(jobs: Sequence[Job]) -> dict[str, Any]:
    """Changes outside the model on which a whole table agrees. They belong in its caption."""
    changes = {
        key: job.settings.get(key) for job in jobs for key in job.changed if not key.startswith(("model.", "protocol."))
    }
    return {key: value for key, value in changes.items() if all(job.settings.get(key, value) == value for job in jobs)}


def variants(jobs: Sequence[Job]) -> list[str]:
    """What sets each job of one table apart from the defaults. Different settings never share a name."""
    shared = shared_changes(jobs)
    keys = [[key for key in job.changed if key not in shared] for job in jobs]
    namesakes = defaultdict(list)
    for position, job in enumerate(jobs):
        namesakes[job.model, describe(job.settings, keys[position])].append(position)
    for positions in namesakes.values():  # the data, a user's code or the defaults changed between runs
        differing = _differing([jobs[position] for position in positions])
        for position in positions:
            keys[position] = list(dict.fromkeys([*keys[position], *differing]))
    return [describe(job.settings, own) for job, own in zip(jobs, keys, strict=True)]


def _differing(jobs: Sequence[Job]) -> list[str]:
    """The settings that differ between jobs which would fill the same cell."""
    keys = set()
    for one in jobs:
        for other in (job for job in jobs if job.axes == one.axes):
            cells = [set(job.settings.get("infer", [None])) for job in (one, other)]
            if cells[0] & cells[1]:
                differing = {key for key in one.settings if one.settings[key] != other.settings.get(key)}
                keys |= differing - set(ANNOTATIONS) or differing
    return sorted(keys)


def describe(settings: dict[str, Any], keys: Iterable[str]) -> str:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))

    names = {key: key.removeprefix("model.").removeprefix("protocol.").removeprefix("experiment.") for key in keys}
    return " ".join(f"{name}={text(settings.get(key))}" for key, name in names.items())


def long_form(entries: Iterable[Entry]) -> pd.DataFrame:
    frames = [entry.frame() for entry in entries if entry.results]
    if not frames:
        return pd.DataFrame(columns=LEADING + TRAILING)
    frame = pd.concat(frames, ignore_index=True)
    columns = [*LEADING, *(column for column in frame if column not in LEADING + TRAILING), *TRAILING]
    return frame[columns].sort_values(columns[:-2], kind="stable", ignore_index=True)


def notes(entries: Sequence[Entry]) -> list[str]:
    """What a reader must know about an experiment's tables: shared settings, and missing or diverged runs."""
    lines = []
    for dataset in sorted({entry.job.dataset for entry in entries}):
        if shared := shared_changes([entry.job for entry in entries if entry.job.dataset == dataset]):
            lines.append(f"Settings for {dataset}: {describe(shared, shared)}")
    for entry in entries:
        name = " ".join(filter(None, [entry.job.dataset, entry.job.label, entry.variant]))
        diverged = [result.seed for result in entry.results if result.diverged]
        for fate, seeds in (("Missing", entry.missing), ("Diverged", diverged)):
            if seeds:
                lines.append(f"{fate}: {name}, seeds {seed_ranges(seeds)}")
    return lines


def seed_ranges(seeds: Iterable[int]) -> str:
    """
    >>> seed_ranges([0, 1, 2, 5])
    '0-2, 5'
    """
    known = set(seeds)
    starts, ends = (sorted(seed for seed in known if seed + step not in known) for step in (-1, 1))
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))
