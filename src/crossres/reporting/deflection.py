"""Figure 9."""

from dataclasses import replace

import pandas as pd

from crossres.reporting.curves import LABELS, curve_table, limit_verdicts
from crossres.reporting.section import Section, stem
from crossres.reporting.style import literal, panels, plot_curves, shared_legend


def section(results: pd.DataFrame) -> Section:
    section = Section("Deflecting the hydrogens")
    for dataset, rows in results.groupby("dataset"):
        name, metrics = stem("deflection", dataset, results), dict(list(rows.groupby("metric")))
        figure, axes = panels(3, height=4.6)
        labels = LABELS | {"mae": literal(f"MAE {metrics['mae']['unit'].iloc[0]}".replace("MAE ", "MAE in ", 1))}
        for axis, (metric, text) in zip(axes, labels.items(), strict=True):
            plot_curves(axis, metrics[metric].assign(left=1 - metrics[metric]["deflection"]), "left")
            axis.set(xscale="log", yscale="log", ylabel=text.removesuffix(" in "), xlabel="Deflection")
            ticks = [tick for tick in (0, 0.9, 0.99, 0.999, 0.9999) if tick <= rows["deflection"].max()]
            axis.set_xticks([1 - tick for tick in ticks], map(str, ticks))
            axis.minorticks_off()
            axis.invert_xaxis()
        shared_legend(figure, 7)
        points = sorted({rows["deflection"].min(), 0.9, 0.99, rows["deflection"].max()})
        title = f"{dataset}: distance to the low-resolution embedding, relative to the spread, by deflection"
        section.figures[name] = figure
        section.tables.append(curve_table(name, title, metrics["relative_distance"], "deflection", points))
        claim = "for {who}, the distance {ends} of the spread between molecules"
        for verdict in limit_verdicts(metrics["relative_distance"], "deflection", claim, 0.01, of_start=False):
            section.verdicts.append(replace(verdict, claim=f"{dataset}: {verdict.claim}"))
    return section
