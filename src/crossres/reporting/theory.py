"""The paper's rates: each measured slope beside the predicted one."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from crossres.experiments.theory_cases import CASES, Case
from crossres.reporting.section import Section, Table, Verdict
from crossres.reporting.style import PALETTE, panels

SLOPE_TOLERANCE = 0.1


def section(results: pd.DataFrame) -> Section:
    cases = [(case, rows) for name, case in CASES.items() if len(rows := results[results["dataset"] == name])]
    figure, axes = panels(min(3, len(cases)), math.ceil(len(cases) / 3), height=3.3)
    lines, verdicts = [], []
    for (case, rows), axis in zip(cases, axes, strict=False):
        _draw(axis, case, rows)
        misses = []
        for series, predicted in case.slopes.items():
            seeds = rows[rows["series"] == series].groupby("seed")
            slopes = [case.slope(own["scale"], own["value"]) for _, own in seeds]
            misses += [abs(slope - predicted) for slope in slopes]
            lines.append([case.title, series, case.axis, f"{predicted:g}", _span(slopes)])
        evidence = f"slopes are off by at most {np.max(misses):.3f}"
        verdicts.append(Verdict(case.title, bool(np.max(misses) <= SLOPE_TOLERANCE), evidence))
    for axis in axes[len(cases) :]:
        axis.remove()
    figure.supxlabel("Points are measured, one for each seed. Lines have the predicted slope.", fontsize=10)
    cells = pd.DataFrame(lines, columns=["Case", "Series", "Against", "Predicted", "Measured"])
    note = "Slopes are log-log, but semi-log against time. A range covers the seeds."
    table = Table("theory", "Slope of the distance between two graphs", cells, [note])
    return Section("Predicted and measured rates", [table], {"theory": figure}, verdicts)


def _span(slopes: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{slope:z.2f}" for slope in (min(slopes), max(slopes))))


def _draw(axis: Axes, case: Case, rows: pd.DataFrame) -> None:
    for (series, slope), colour, marker in zip(case.slopes.items(), PALETTE, "os^", strict=False):
        own = rows[rows["series"] == series].sort_values("scale")
        trend = slope * case.position(own["scale"])
        axis.plot(own["scale"], np.exp(trend + np.mean(np.log(own["value"]) - trend)), color=colour, lw=1)
        label = f"{series} (slope {slope:g})"
        axis.plot(own["scale"], own["value"], marker, color=colour, markersize=4, fillstyle="none", label=label)
    axis.set(xscale="log" if case.log_scale else "linear", yscale="log", xlabel=case.axis, ylabel="distance")
    if len(scales := rows["scale"].unique()) <= 5 and scales.min() > 1:
        axis.set_xticks(scales, [f"{scale:g}" for scale in scales])
        axis.set_xticks([], minor=True)
    axis.set_title(case.title, fontsize=11)
    axis.legend(frameon=False, fontsize=8)
