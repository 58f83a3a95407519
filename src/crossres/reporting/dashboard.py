"""The W&B dashboard, as code. Its panels are built from the runs, so each key that they name exists."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from crossres.reporting.wandb_runs import Run

OVER_SEEDS: dict[str, Any] = {
    "groupby": panels.Config("job"),
    "groupby_aggfunc": "mean",
    "groupby_rangefunc": "stddev",
    "max_runs_to_show": 100,
}


def _curves(runs: Iterable[Run]) -> list[tuple[str, str]]:
    """Each x axis and key."""
    return sorted({(axis, key) for run in runs for axis, *keys in run.rows for key in keys})


def _line(title: str, axis: str, keys: list[str], **options: Any) -> panels.LinePlot:
    log_y = "accuracy" not in title
    return panels.LinePlot(title=title, x=axis, y=[*keys], log_x=axis in ("scale", "share"), log_y=log_y, **options)


def sections(runs: Sequence[Run]) -> list[workspaces.Section]:
    summaries = [run for run in runs if run.job_type == "summary"]
    curves = _curves(run for run in runs if run.job_type != "summary")
    scores = sorted({key for run in runs for key in run.summary})
    means = defaultdict(list)
    for axis, key in _curves(summaries):
        means[axis, key.partition("/")[0]].append(key)
    contents: dict[str, list] = {
        "Training curves": [_line(key, axis, [key], **OVER_SEEDS) for axis, key in curves if axis == "epoch"],
        "Tables": [panels.WeavePanelSummaryTable(table_name=name) for run in summaries for name in run.tables],
        "Scores": [panels.BarPlot(title=key, metrics=[key], **OVER_SEEDS) for key in scores],
        "Same against cross-resolution error": [
            panels.ScatterPlot(
                title=f"{metric}: the training resolution (x) against the other (y)",
                x=panels.SummaryMetric(f"{metric}/same"),
                y=panels.SummaryMetric(f"{metric}/cross"),
                log_x=metric == "mae",
                log_y=metric == "mae",
            )
            for metric in ("mae", "accuracy")
            if {f"{metric}/same", f"{metric}/cross"} <= set(scores)
        ],
        "Across levels and scales": [_line(key, axis, [key], **OVER_SEEDS) for axis, key in curves if axis != "epoch"],
        "Transferability curves": [_line(title, axis, keys) for (axis, title), keys in means.items()],
        "Figures": [panels.MediaBrowser(media_keys=[key]) for run in summaries for key in run.images],
    }
    return [workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in contents.items() if shown]


def dashboard(experiment: str, runs: Sequence[Run], entity: str, project: str) -> workspaces.Workspace:
    """One experiment's view, with each job's seeds as one group."""
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"crossres {experiment}",
        sections=sections(runs),
        runset_settings=workspaces.RunsetSettings(
            filters=[workspaces.Config("experiment") == experiment], groupby=[workspaces.Config("job")]
        ),
    )


def save(view: workspaces.Workspace, address: str | None) -> str:
    """Update the view at ``address`` if it still exists, or else make a new one. Returns its address."""
    if address:
        with suppress(ValueError):  # it was deleted
            saved = workspaces.Workspace.from_url(address)
            if (saved.entity, saved.project) == (view.entity, view.project):
                saved.sections = view.sections
                view = saved
    return view.save().url
