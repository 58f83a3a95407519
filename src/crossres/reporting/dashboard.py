"""The W&B dashboard, as code. Its panels are built from the runs, so each key that they name exists."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from crossres.reporting.wandb_runs import Run


def sections(runs: Sequence[Run]) -> list[workspaces.Section]:
    summaries = [run for run in runs if run.config["model"] == "summary"]
    finals = {key for run in runs for key in run.summary}
    lines = defaultdict(list)
    for series in (series for run in summaries for series in run.series):
        for key in series:
            lines[series.index.name, key.partition("/")[0]].append(key)
    trained = {key for run in runs for series in run.series for key in series}
    contents: dict[str, list] = {
        "Tables": [panels.WeavePanelSummaryTable(table_name=name) for run in summaries for name in run.tables],
        "Same against cross-resolution error": [
            panels.ScatterPlot(
                title=f"{metric}: the training resolution (x) against the other (y)",
                x=panels.SummaryMetric(f"{metric}/same"),
                y=panels.SummaryMetric(f"{metric}/cross"),
                log_x=metric == "mae",
                log_y=metric == "mae",
            )
            for metric in ("mae", "accuracy")
            if f"{metric}/cross" in finals
        ],
        "Transferability curves": [
            panels.LinePlot(title=title, x=axis, y=keys, log_y="distance" in title, log_x=axis == "scale")
            for (axis, title), keys in lines.items()
        ],
        "Figures": [panels.MediaBrowser(media_keys=[key]) for run in summaries for key in run.images],
        "Training curves": [
            panels.LinePlot(title=key, x="epoch", y=[key], log_y=True, max_runs_to_show=50)
            for key in ("train_loss", "val_loss")
            if key in trained
        ],
    }
    return [workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in contents.items() if shown]


def dashboard(experiment: str, runs: Sequence[Run], entity: str, project: str) -> workspaces.Workspace:
    """One experiment's view. It has a fixed address, so that saving again updates it."""
    view = workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"crossres {experiment}",
        sections=sections(runs),
        runset_settings=workspaces.RunsetSettings(filters=f"Config('experiment') == '{experiment}'"),
    )
    view._internal_name = f"nw-crossres{experiment}-v"
    return view


def save(view: workspaces.Workspace) -> str:
    with suppress(ValueError):  # there is no such view yet
        saved = workspaces.Workspace.from_url(view.url)
        saved.sections = view.sections
        view = saved
    return view.save().url
