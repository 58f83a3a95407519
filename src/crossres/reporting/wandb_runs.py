"""What each W&B run holds, as plain data: one run for each job, and one summary for each experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from crossres.reporting.report import Chapter
from crossres.reporting.results import LEADING, TRAILING, Entry, describe, seed_ranges
from crossres.store import Job, Result, digest

CURVE_AXES = ("deflection", "p_connect", "k", "grid", "scale")


@dataclass(frozen=True)
class Run:
    """``series`` are indexed by their x axis, with one column for each key."""

    id: str
    name: str
    config: dict[str, Any]
    series: list[pd.DataFrame] = field(default_factory=list)
    summary: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    images: dict[str, Path] = field(default_factory=dict)


def job_run(job: Job, results: Sequence[Result]) -> Run:
    seeds = [result.seed for result in results]
    variant = describe(job.settings, job.changed)
    frame = Entry(job, variant, list(results)).frame()
    config = {key.replace(".", "_"): value for key, value in job.settings.items()}  # W&B nests at dots
    config |= {"experiment": job.experiment, "dataset": job.dataset, "model": job.model, "variant": variant}
    name = " ".join(filter(None, [job.label, variant, f"seeds {seed_ranges(seeds)}"]))
    return Run(
        digest([job.key, seeds]),
        name,
        config | job.axes | {"seeds": seeds},
        _training_curves(results),
        _final_metrics(frame, job),
        {"per_seed": frame},
    )


def _training_curves(results: Sequence[Result]) -> list[pd.DataFrame]:
    columns: dict[str, pd.Series] = {}
    for name in dict.fromkeys(name for result in results for name in result.history):
        seeds = {f"seed_{result.seed}/{name}": pd.Series(result.history[name]) for result in results}
        columns |= {name: pd.DataFrame(seeds).mean(axis=1, skipna=False), **seeds}
    return [pd.DataFrame(columns).rename_axis("epoch")] if columns else []


def _final_metrics(frame: pd.DataFrame, job: Job) -> dict[str, float]:
    """Means over seeds, as ``mae/same`` and ``mae/cross`` where the rows have two resolutions."""
    free = [axis for axis in frame if axis not in [*LEADING, *TRAILING, *job.axes]]
    if set(free) & set(CURVE_AXES):
        return {}
    if "infer" in free:
        side = frame["infer"].where(frame["infer"] == "merged", "cross")
        frame = frame.assign(infer=side.where(frame["infer"] != frame["train"], "same"))
    means = frame.groupby(["metric", *free], as_index=False, dropna=False)["value"].mean(skipna=False)
    return {"/".join(map(str, names)): value for *names, value in means.itertuples(index=False)}


def summary_run(chapter: Chapter, folder: Path) -> Run:
    """The experiment's tables, figures and transferability curves."""
    frame, section = chapter.frame, chapter.section
    return Run(
        digest([chapter.experiment, frame.to_csv()]),
        f"{chapter.experiment} summary",
        {"experiment": chapter.experiment, "model": "summary"},
        [_curves(frame, axis) for axis in CURVE_AXES if axis in frame][:1],
        tables={table.name: table.cells for table in section.tables},
        images={f"figure/{name}": folder / chapter.path("figures", name, "png") for name in section.figures},
    )


def _curves(frame: pd.DataFrame, axis: str) -> pd.DataFrame:
    """Keys read ``<panel>/<line>``."""

    def joined(columns: list[str]) -> pd.Series:
        words = frame[columns].fillna("").astype(str).replace(r"[./]", "_", regex=True)
        return words.agg(" ".join, axis=1).str.strip()

    others = [column for column in frame if column not in [*LEADING, *TRAILING, axis]]
    keys = joined(["dataset", "metric", *others]) + "/" + joined(["model", "variant"])
    return frame.groupby([axis, keys.rename("key")])["value"].mean(skipna=False).unstack()
