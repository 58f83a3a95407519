"""Stored results in long form, with data sets and variants kept apart."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossres.reporting.choices import standings
from crossres.store import Job, Result, Store

LEADING, TRAILING = ["dataset", "model", "variant"], ["seed", "metric", "value", "unit"]
FACTS = ["family", "standing", "share", "seconds", "chosen"]  # columns for tables and figures, not for results.csv
ANNOTATIONS = ("infer", "unit")  # settings that the rows show themselves
VERSIONS = ("code", "revision")  # these change between runs without an override


@dataclass(frozen=True)
class Entry:
    """A job, what it has stored, and its names in the report.

    Attributes:
        dataset: The job's, with its unit and checksum if other data has the same name.
        standing: Within a sweep over its model's settings, ``best`` or ``rival``; empty outside of one.
    """

    job: Job
    results: list[Result]
    dataset: str
    variant: str
    standing: str = ""

    @property
    def missing(self) -> list[int]:
        return sorted(set(self.job.seeds) - {result.seed for result in self.results})

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.dataset, self.job.label, self.variant]))

    def frame(self) -> pd.DataFrame:
        names = {"dataset": self.dataset, "model": self.job.model, "variant": self.variant, **self.job.axes}
        names |= {"family": self.job.family, "standing": self.standing}
        rows = []
        for result in self.results:
            shares, chosen = result.provenance.get("shares", {}), result.provenance.get("chosen", {})
            facts = {"seed": result.seed, "seconds": result.provenance["seconds"], "chosen": describe(chosen, chosen)}
            rows += [names | facts | {"share": shares.get(row.get("infer"), math.nan)} | row for row in result.rows]
        return pd.DataFrame(rows)


def stores(folder: Path) -> list[Store]:
    """An output folder, or else the output folders directly below it."""
    return [Store(folder)] if Store(folder).jobs() else [Store(path) for path in sorted(folder.glob("*/"))]


def load(folder: Path) -> dict[str, list[Entry]]:
    """Each experiment's entries."""
    jobs: dict[str, Job] = {}
    results: dict[str, dict[int, Result]] = defaultdict(dict)
    for store in stores(folder):
        for job in store.jobs():
            jobs[job.key] = replace(job, seeds=sorted({*job.seeds, *jobs.get(job.key, job).seeds}))
            results[job.key] |= {result.seed: result for result in store.results(job)}
    contents: dict[tuple[str, str], dict[tuple[str, str], list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs.values():
        content = job.settings.get("unit", ""), job.settings.get("data.checksum", "")
        contents[job.experiment, job.dataset][content].append(job)
    experiments = defaultdict(list)
    for (experiment, name), tables in contents.items():
        for (unit, checksum), table in tables.items():
            dataset = f"{name} ({f'{unit}, ' if unit else ''}data {checksum[:8]})" if len(tables) > 1 else name
            stored = [(job, list(results[job.key].values())) for job in table]
            for (job, own), variant, standing in zip(stored, variants(table), standings(stored), strict=True):
                experiments[experiment].append(Entry(job, own, dataset, variant, standing))
    return dict(experiments)


def shared_changes(jobs: Sequence[Job]) -> dict[str, Any]:
    """Changes outside the model on which a whole table agrees. They belong in its caption."""

    def agrees(job: Job, key: str, value: Any) -> bool:
        """A job that has none of a group's settings, as a closed form has no trainer, agrees with any."""
        group = key.partition(".")[0] + "."
        return job.settings.get(key) == value or not any(own.startswith(group) for own in job.settings)

    changes = {
        key: job.settings.get(key) for job in jobs for key in job.changed if not key.startswith(("model.", "protocol."))
    }
    return {key: value for key, value in changes.items() if all(agrees(job, key, value) for job in jobs)}


def variants(jobs: Sequence[Job]) -> list[str]:
    """What sets each job of one table apart from the defaults. Different settings never share a name."""
    shared = shared_changes(jobs)
    keys = [[key for key in job.changed if key not in shared] for job in jobs]
    namesakes = defaultdict(list)
    for position, job in enumerate(jobs):
        namesakes[job.model, describe(job.settings, keys[position])].append(position)
    for positions in namesakes.values():  # the code or the defaults changed between runs
        differing = _differing([jobs[position] for position in positions])
        for position in positions:
            keys[position] = list(dict.fromkeys([*keys[position], *differing]))
    return [describe(job.settings, own) for job, own in zip(jobs, keys, strict=True)]


def _differing(jobs: Sequence[Job]) -> list[str]:
    """The settings that differ between jobs which would fill the same cell, and the versions that do within a row."""
    keys = {key for key in VERSIONS if len({job.settings.get(key) for job in jobs}) > 1}
    for one in jobs:
        for other in (job for job in jobs if job.axes == one.axes):
            cells = [set(job.settings.get("infer", [None])) for job in (one, other)]
            if cells[0] & cells[1]:
                differing = {key for key in one.settings if one.settings[key] != other.settings.get(key)}
                differing -= {key for key in differing - other.settings.keys() if key.startswith("coarsening.")}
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
        return pd.DataFrame(columns=LEADING + TRAILING + FACTS)
    frame = pd.concat(frames, ignore_index=True)
    columns = [*LEADING, *axes_of(frame), *TRAILING]
    return frame[columns + FACTS].sort_values(columns[:-2], kind="stable", ignore_index=True)


def axes_of(frame: pd.DataFrame) -> list[str]:
    """The experiment's own columns, such as ``train`` and ``infer``."""
    return [column for column in frame if column not in LEADING + TRAILING + FACTS]


def notes(entries: Sequence[Entry]) -> list[str]:
    """What a reader must know about an experiment's tables: shared settings, and missing or diverged runs."""
    lines = []
    for dataset in sorted({entry.dataset for entry in entries}):
        if shared := shared_changes([entry.job for entry in entries if entry.dataset == dataset]):
            lines.append(f"Settings for {dataset}: {describe(shared, shared)}")
    for entry in entries:
        diverged = [result.seed for result in entry.results if result.diverged]
        for fate, seeds in (("Missing", entry.missing), ("Diverged", diverged)):
            if seeds:
                lines.append(f"{fate}: {entry.name}, seeds {seed_ranges(seeds)}")
    return lines


def seed_ranges(seeds: Iterable[int]) -> str:
    """
    >>> seed_ranges([0, 1, 2, 5])
    '0-2, 5'
    """
    known = set(seeds)
    starts, ends = (sorted(seed for seed in known if seed + step not in known) for step in (-1, 1))
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))
