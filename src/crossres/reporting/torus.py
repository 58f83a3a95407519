"""Torus refinement."""

import pandas as pd

from crossres.reporting.curves import curve_table, limit_verdicts
from crossres.reporting.section import Section
from crossres.reporting.style import panels, plot_curves, shared_legend

LABELS = {
    "distance": "Embedding distance, N against 2N",
    "node_distance": "Node feature distance, N against 2N",
    "response_at_source": "Response at the impulse",
    "response_opposite": "Response opposite the impulse",
}


def section(results: pd.DataFrame) -> Section:
    grids, metrics = sorted(results["grid"].unique()), dict(list(results.groupby("metric")))
    figure, axes = panels(2, 2)
    for axis, (metric, text) in zip(axes, LABELS.items(), strict=True):
        plot_curves(axis, metrics[metric], "grid")
        axis.set(xscale="log", yscale="log", xlabel="Grid side N", ylabel=text)
        axis.set_xticks(grids, map(str, grids))
        axis.set_xticks([], minor=True)
    shared_legend(figure, 6)
    table = curve_table("torus", f"{LABELS['node_distance']}, by N", metrics["node_distance"], "grid", grids)
    claim = "for {who}, the node features' distance {ends} of its start as the grid is refined"
    verdicts = limit_verdicts(metrics["node_distance"], "grid", claim, 0.2)
    return Section("Refining the torus", [table], {"torus": figure}, verdicts)
