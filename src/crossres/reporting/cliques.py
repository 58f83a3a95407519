"""Figure 12."""

import pandas as pd

from crossres.reporting.section import Section, Table, Verdict
from crossres.reporting.style import by_model, interval, label, literal, panels, plot_curves, shared_legend

# Accuracy at k = 1 and k = 5, read off the plot of Koke et al. 2026.
PUBLISHED = {
    ("cora", "resolvnet"): (84.1, 83.5),
    ("cora", "gcn"): (80.5, 70.7),
    ("citeseer", "resolvnet"): (75.0, 74.9),
    ("citeseer", "gcn"): (70.3, 64.5),
}
STEADY = 1.5  # points of accuracy


def section(results: pd.DataFrame) -> Section:
    tested = (results["metric"] == "accuracy").any()
    results = results[results["metric"] == ("accuracy" if tested else "val_accuracy")]
    quantity = "Test accuracy" if tested else "Accuracy on the tuning nodes"
    section = Section("Clique expansion")
    figure, axes = panels(results["dataset"].nunique(), width=6, height=5)
    for axis, (dataset, rows) in zip(axes, results.groupby("dataset"), strict=True):
        plot_curves(axis, rows, "k")
        axis.set(title=literal(dataset), xlabel="Clique size k", ylabel=f"{quantity} in %", xticks=rows["k"].unique())
        title = f"{dataset}: {quantity.lower()} in %, mean and 95% bootstrap interval"
        cells = _cells(dataset, rows) if tested else _cells(dataset, rows).iloc[:, :-1]  # the paper's are test figures
        notes = ["Published: read off the plot of Koke et al. 2026."] if tested else []
        section.tables.append(Table(f"cliques-{dataset}", title, cells, notes))
        section.verdicts.extend(_verdicts(dataset, rows) if tested else [])
    if tested:
        shared_legend(figure, 2 * len(axes))
        section.figures["cliques"] = figure
    return section


def _cells(dataset: str, rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for model, variant, own in by_model(rows):
        points = own.groupby("k")["value"]
        line = {"Model": label(model, variant), "Runs": "/".join(map(str, points.size().unique()))}
        for k, values in points:
            text = f"{values.mean():.1f}" + (" ({:.1f} to {:.1f})".format(*interval(values)) if len(values) > 1 else "")
            line[f"k = {k}"] = f"{values.isna().sum()} diverged" if values.isna().any() else text
        published = None if variant else PUBLISHED.get((dataset, model))
        lines.append(line | {"Published, k = 1 → 5": "{} → {}".format(*published) if published else ""})
    columns = ["Model", "Runs", *(f"k = {k}" for k in sorted(rows["k"].unique())), "Published, k = 1 → 5"]
    return pd.DataFrame(lines, columns=columns).fillna("not run")


def _verdicts(dataset: str, rows: pd.DataFrame) -> list[Verdict]:
    means = rows.groupby(["model", "variant", "k"])["value"].mean(skipna=False).unstack()
    drops = (means.iloc[:, 0] - means.iloc[:, -1]).dropna()
    if means.shape[1] < 2:
        return []
    span = f"from k = {means.columns[0]} to {means.columns[-1]}"
    verdicts = [
        Verdict(
            f"{dataset}: {label(*name)} loses at most {STEADY} points {span}", drop <= STEADY, f"it loses {drop:.1f}"
        )
        for name, drop in drops.items()
        if name[0] == "resolvnet"
    ]
    if others := {label(*name): drop for name, drop in drops.items() if name[0] != "resolvnet" and not name[1]}:
        evidence = ", ".join(f"{name} {drop:.1f}" for name, drop in others.items())
        claim = f"{dataset}: every baseline loses more than {STEADY} points {span}"
        verdicts.append(Verdict(claim, min(others.values()) > STEADY, evidence))
    return verdicts
