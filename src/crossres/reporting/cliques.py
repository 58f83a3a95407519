"""Figure 12."""

import pandas as pd

from crossres.reporting.choices import NOTE, mark, swept, validation_cell
from crossres.reporting.section import Section, Table, Verdict
from crossres.reporting.style import by_model, interval, label, literal, panels, plot_curves, shared_legend
from crossres.store import file_name

# Accuracy at k = 1 and k = 5, read off the plot of Koke et al. 2026.
PUBLISHED = {
    ("cora", "resolvnet"): (84.1, 83.5),
    ("cora", "gcn"): (80.5, 70.7),
    ("citeseer", "resolvnet"): (75.0, 74.9),
    ("citeseer", "gcn"): (70.3, 64.5),
}
STEADY = 1.5  # points of accuracy


def section(results: pd.DataFrame) -> Section:
    tested = results[results["metric"] == "accuracy"]
    section = Section("Clique expansion")
    for dataset, rows in results.groupby("dataset"):
        has_tests = bool((rows["metric"] == "accuracy").any())
        title = f"{dataset}: {'test accuracy' if has_tests else 'accuracy on the tuning nodes'} in %"
        notes = ["Published: read off the plot of Koke et al. 2026."] * has_tests + [NOTE] * swept(rows)
        cells = _cells(dataset, rows, "accuracy" if has_tests else "val_accuracy")
        name = file_name("cliques", dataset)
        section.tables.append(Table(name, f"{title}, mean and 95% bootstrap interval", cells, notes))
    if len(tested):
        figure, axes = panels(tested["dataset"].nunique(), width=6, height=5)
        for axis, (dataset, rows) in zip(axes, tested.groupby("dataset"), strict=True):
            plot_curves(axis, rows, "k")
            axis.set(title=literal(dataset), xlabel="Clique size k", ylabel="Test accuracy in %")
            axis.set_xticks(rows["k"].unique())
            section.verdicts.extend(_verdicts(dataset, rows))
        shared_legend(figure, 2 * len(axes))
        section.figures["cliques"] = figure
    return section


def _cells(dataset: str, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    tested, lines = metric == "accuracy", []
    for model, variant, own in by_model(rows):
        points = own[own["metric"] == metric].groupby("k")
        line = {"Model": label(model, variant), "Runs": "/".join(map(str, points.size().unique()))}
        for k, point in points:
            values = point["value"]
            text = f"{values.mean():.1f}" + (" ({:.1f} to {:.1f})".format(*interval(values)) if len(values) > 1 else "")
            text = f"{values.isna().sum()} diverged" if values.isna().any() else text
            line[f"k = {k}"] = text if tested else text + mark(point)
        line |= {f"Validation, k = {k}": validation_cell(point, "accuracy") for k, point in own.groupby("k")}
        published = None if variant else PUBLISHED.get((dataset, model))
        lines.append(line | {"Published, k = 1 → 5": "{} → {}".format(*published) if published else ""})
    sizes = [f"k = {k}" for k in sorted(rows["k"].unique())]
    validated = [f"Validation, {size}" for size in sizes if tested and swept(rows)]
    columns = ["Model", "Runs", *validated, *sizes, *["Published, k = 1 → 5"] * tested]
    return pd.DataFrame(lines, columns=columns).fillna("not run")


def _verdicts(dataset: str, rows: pd.DataFrame) -> list[Verdict]:
    means = rows.groupby(["family", "model", "variant", "k"])["value"].mean(skipna=False).unstack()
    drops = (means.iloc[:, 0] - means.iloc[:, -1]).dropna()
    if means.shape[1] < 2:
        return []
    span = f"from k = {means.columns[0]} to {means.columns[-1]}"
    verdicts = [
        Verdict(
            f"{dataset}: {label(*name)} loses at most {STEADY} points {span}", drop <= STEADY, f"it loses {drop:.1f}"
        )
        for (family, *name), drop in drops.items()
        if family == "ltf"
    ]
    baselines = {tuple(name): drop for (family, *name), drop in drops.items() if family == "baseline"}
    if others := {label(model): drop for (model, variant), drop in baselines.items() if not variant}:
        evidence = ", ".join(f"{name} {drop:.1f}" for name, drop in others.items())
        claim = f"{dataset}: every baseline loses more than {STEADY} points {span}"
        verdicts.append(Verdict(claim, min(others.values()) > STEADY, evidence))
    return verdicts
