"""Losses by epoch: the mean and the standard deviation over seeds."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossres.reporting.results import Entry
from crossres.reporting.style import line_style, literal, panels, rank, shared_legend

LOSSES = {"train_loss": "Training loss", "val_loss": "Validation loss"}


def training_figures(entries: Sequence[Entry], results: pd.DataFrame) -> dict[str, Figure]:
    """For each data set, a figure with a row of panels for each way to train."""
    datasets: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(entries, key=lambda entry: (rank(entry.job.model), entry.variant)):
        if any(result.history.keys() & LOSSES for result in entry.results):
            datasets[entry.dataset][", ".join(f"{key} = {value}" for key, value in entry.job.axes.items())].append(
                entry
            )
    names, figures = results.groupby(["model", "variant"]), {}
    for dataset, trainings in datasets.items():
        figure, axes = panels(len(LOSSES), len(trainings), width=4.8, height=3.3)
        for row, training in enumerate(sorted(trainings)):
            for axis, (key, text) in zip(axes[row * len(LOSSES) :], LOSSES.items(), strict=False):
                for entry in trainings[training]:
                    seeds = pd.DataFrame(
                        pd.Series(result.history.get(key, []), dtype=float) for result in entry.results
                    ).T
                    _plot(axis, seeds, line_style(names.get_group((entry.job.model, entry.variant))))
                _finish(axis, literal(f"{dataset}, {training}" if training else dataset), text)
        shared_legend(figure, 6)
        figures[dataset] = figure
    return figures


def _plot(axis: Axes, seeds: pd.DataFrame, style: dict) -> None:
    """Up to the epoch where the first seed stopped: beyond it, the mean would jump."""
    seeds = seeds.dropna(axis=1, how="all").dropna()
    mean, spread = seeds.mean(axis=1), seeds.std(axis=1)
    axis.plot(mean.index, mean, **style, markevery=max(1, len(mean) // 6))
    if seeds.shape[1] > 1:
        band = (mean - spread).clip(lower=seeds.min(axis=1)), mean + spread
        axis.fill_between(mean.index, *band, color=style["color"], alpha=0.15, linewidth=0)


def _finish(axis: Axes, title: str, loss: str) -> None:
    low, high = axis.dataLim.intervaly
    if high > 30 * low > 0:
        axis.set_yscale("log")
        axis.minorticks_off()
    axis.set(xlabel="Epoch", ylabel=loss)
    axis.set_title(title, fontsize=11)
    axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
