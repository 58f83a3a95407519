"""A ladder: each model's score against the share of nodes kept, with its training time."""

import re

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossres.reporting.choices import NOTE, chosen_notes, swept, validation_cell
from crossres.reporting.section import Section, Table, by_score, mean_and_spread, number, quantity, stem
from crossres.reporting.style import by_model, label, line_style, literal, panels, plot_curves, shared_legend


def section(results: pd.DataFrame) -> Section:
    section = Section(f"Across levels: {', '.join(results['dataset'].unique())}")
    for name, dataset, tested, rows in by_score("ladder", results):
        title = f"{dataset}: test {quantity(tested)} at each level, mean ± standard deviation over seeds"
        notes = [
            "In brackets: the share of the original's nodes that a level keeps. Training time is the mean for one seed."
        ]
        section.tables.append(
            Table(name, title, _cells(tested, rows), notes + chosen_notes(tested) + [NOTE] * swept(rows))
        )
        section.figures[name] = _figure(dataset, tested)
    for dataset, rows in results.groupby("dataset") if not section.tables else []:  # nothing was tested
        first = rows[rows["metric"] == rows["metric"].min()]
        title = f"{dataset}: validation {quantity(first)} at each level, mean ± standard deviation over seeds"
        section.tables.append(Table(stem("ladder", dataset, results), title, _cells(first, rows), chosen_notes(first)))
    return section


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def _headings(tested: pd.DataFrame) -> dict[str, str]:
    """Each level's heading, finest first. A share is a range where variants coarsen differently."""
    shares = tested.groupby("infer")["share"].agg(["min", "max"]).sort_values("max", ascending=False)
    spans = {level: " to ".join(dict.fromkeys(map(_percent, ends.dropna()))) for level, ends in shares.iterrows()}
    return {level: f"{level} ({span})" if span else level for level, span in spans.items()}


def _seconds(rows: pd.DataFrame) -> float:
    return rows.groupby("seed")["seconds"].first().mean()


def _cells(tested: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    headings, jobs, lines = _headings(tested), rows.groupby(["model", "variant", "train"]), []
    for model, variant, trained in by_model(tested):
        for train, own in trained.groupby("train"):
            line = {"Model": label(model, variant), "Trained on": train, "Seeds": str(own["seed"].nunique())}
            line["Validation"] = validation_cell(jobs.get_group((model, variant, train)), own["metric"].iloc[0])
            for level, heading in headings.items():
                values = own.loc[own["infer"] == level, "value"]
                line[heading] = mean_and_spread(values) if len(values) else "not run"
            lines.append(line | {"Training time in s": number(_seconds(own))})
    return pd.DataFrame(lines)


def _figure(dataset: str, tested: pd.DataFrame) -> Figure:
    """For each way to train, a row of two panels."""
    trainings = tested.groupby("train")
    figure, axes = panels(2, len(trainings), width=4.8, height=3.6)
    for scores, times in zip(axes[2::2], axes[3::2], strict=True):
        scores.sharey(axes[0])
        times.sharex(axes[1])
    for (train, rows), scores, times in zip(trainings, axes[::2], axes[1::2], strict=True):
        _plot_scores(scores, rows.dropna(subset="share"), re.split("[+>]", train))
        scores.set_title(literal(f"{dataset}, trained on {train} (grey)"), fontsize=11)
        scores.set(ylabel=literal(f"Test {quantity(tested)}"))
        _plot_times(times, rows)
    means = tested.groupby(["model", "variant", "train", "infer"])["value"].mean()
    if (tested["metric"] != "accuracy").all() and means.max() > 30 * means.min() > 0:
        axes[0].set_yscale("log")
    shared_legend(figure, 6)
    return figure


def _plot_scores(axis: Axes, rows: pd.DataFrame, trained: list[str]) -> None:
    plot_curves(axis, rows, "share")
    shares = rows.groupby("infer")["share"].mean()
    for share in shares[shares.index.isin(trained)]:
        axis.axvline(share, color="grey", linewidth=6, alpha=0.2, zorder=0)
    if shares.max() > 5 * shares.min():
        axis.set_xscale("log")
    axis.set_xticks(shares, map(_percent, shares))
    axis.set_xticks([], minor=True)
    axis.set_xlabel("Share of nodes kept")


def _plot_times(axis: Axes, rows: pd.DataFrame) -> None:
    """Bars carry their line's marker, which the legend explains."""
    groups = by_model(rows)
    for place, (*_, own) in enumerate(groups):
        style, seconds = line_style(own), _seconds(own)
        axis.barh(place, seconds, height=0.5, color=style["color"], alpha=0.35)
        axis.plot(seconds, place, **style)
    axis.set_yticks(range(len(groups)), [literal(label(model)) for model, *_ in groups], fontsize=9)
    axis.set(xlabel="Training time for one seed in s", ylim=(len(groups) - 0.5, -0.5))
