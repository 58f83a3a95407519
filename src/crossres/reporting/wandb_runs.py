"""What each W&B run holds, as plain data: one run for each seed, and one summary for each experiment."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from crossres.reporting.choices import validation
from crossres.reporting.report import Chapter, Report
from crossres.reporting.results import axes_of, describe
from crossres.store import Job, Result, digest

CURVE_AXES = ("deflection", "p_connect", "k", "grid", "scale", "share")
Row = dict[str, float]


@dataclass(frozen=True)
class Run:
    """One W&B run.

    Attributes:
        identity: The same whenever and wherever this run is logged. W&B's id starts with it.
        rows: One for each of W&B's steps. The first key of a row is its x axis.
    """

    identity: str
    name: str
    job_type: str
    config: dict[str, Any]
    rows: list[Row] = field(default_factory=list)
    summary: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    images: dict[str, Path] = field(default_factory=dict)


def seed_run(job: Job, seed: int) -> Run:
    """A seed's run, before it holds any value."""
    variant, tag = describe(job.settings, job.changed), job.key[-6:]
    name = " ".join(filter(None, [job.dataset, job.label, variant]))
    config = {key.replace(".", "_"): value for key, value in job.settings.items()}  # W&B nests at dots
    config |= {"experiment": job.experiment, "dataset": job.dataset, "model": job.model, "family": job.family}
    config |= job.axes | {"variant": variant, "job": f"{name} {tag}", "seed": seed}
    job_type = f"{name[:57]} {tag}"  # W&B allows 64 characters
    return Run(digest([job.key, seed]), f"{name[:100]} seed {seed}", job_type, config)


def finished_run(job: Job, result: Result) -> Run:
    """Its epochs, then its curves along the experiment's axis; and its scores."""
    columns = zip_longest(*result.history.values(), fillvalue=math.nan)
    epochs = [epoch_row(epoch, dict(zip(result.history, values, strict=True))) for epoch, values in enumerate(columns)]
    return replace(seed_run(job, result.seed), rows=epochs + _seed_curves(job, result), summary=_scores(job, result))


def epoch_row(epoch: int, values: Mapping[str, float]) -> Row:
    """NaN stands for what was not measured."""
    return {"epoch": epoch} | {key: float(value) for key, value in values.items() if not math.isnan(value)}


def _free(job: Job, row: Mapping[str, Any]) -> dict[str, Any]:
    """The row's axes that the job does not fix."""
    return {key: value for key, value in row.items() if key not in ("metric", "value", "unit", *job.axes)}


def _key(*words: object) -> str:
    return " ".join(map(str, words)).replace(".", "_").replace("/", "_").strip()


def _seed_curves(job: Job, result: Result) -> list[Row]:
    """Keys read ``<axis>/<data set> <metric>``. A level's axis is the share of nodes that it keeps."""
    shares = result.provenance.get("shares", {})
    points: dict[tuple[str, float], Row] = defaultdict(dict)
    for row in (row for row in result.rows if not row["metric"].startswith("val_")):
        free = _free(job, row)
        if free.get("infer") in shares:
            free["share"] = shares[free.pop("infer")]
        if axis := next((axis for axis in CURVE_AXES if axis in free), None):
            x = free.pop(axis)
            points[axis, x][f"{axis}/{_key(job.dataset, row['metric'], *free.values())}"] = row["value"]
    return [{axis: x} | values for (axis, x), values in sorted(points.items())]


def _scores(job: Job, result: Result) -> dict[str, float]:
    """Test scores as ``mae/<level>``, also as ``mae/same`` and ``mae/cross``; the validation score; the time."""
    found = {"seconds": result.provenance["seconds"]}
    for row in result.rows:
        free = _free(job, row)
        if row["metric"].startswith("val_") or free.keys() & set(CURVE_AXES):
            continue
        found["/".join([row["metric"], *map(str, free.values())])] = row["value"]
        if {free.get("infer"), job.axes.get("train")} <= {"high", "low"}:
            found[f"{row['metric']}/{'same' if free['infer'] == job.axes['train'] else 'cross'}"] = row["value"]
    if score := validation(job, [result]):
        found[score.metric] = score.value
    return found


def summary_run(chapter: Chapter, report: Report) -> Run:
    """The experiment's tables, figures and mean transferability curves."""
    frame, section = chapter.frame, chapter.section
    return Run(
        digest([chapter.experiment, frame.to_csv()]),
        f"{chapter.experiment} summary",
        "summary",
        {"experiment": chapter.experiment, "model": "summary", "job": "summary"},
        _mean_curves(frame),
        tables={table.name: table.cells for table in section.tables},
        images={f"figure/{name}": report.paths[chapter.path("figures", name, "png")] for name in section.figures},
    )


def _mean_curves(frame: pd.DataFrame) -> list[Row]:
    """Keys read ``<panel>/<line>``."""
    others = axes_of(frame)
    axis = next((axis for axis in CURVE_AXES if axis in others), None)
    if axis is None:
        return []
    others.remove(axis)
    points: dict[float, Row] = defaultdict(dict)
    means = frame.groupby([axis, "model", "variant", "dataset", "metric", *others], dropna=False)["value"]
    for (x, model, variant, *panel), mean in means.mean(skipna=False).items():
        points[x][f"{_key(*panel)}/{_key(model, variant)}"] = mean
    return [{axis: x} | values for x, values in points.items()]
