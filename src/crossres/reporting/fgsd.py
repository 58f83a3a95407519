"""Table 2 of the FGSD supplement, beside the published accuracies and a control that only counts."""

import pandas as pd
from matplotlib.figure import Figure

from crossres.reporting.choices import NOTE, swept, validation_cell
from crossres.reporting.results import LEADING
from crossres.reporting.section import Section, Table, Verdict, mean_and_spread
from crossres.reporting.style import PALETTE, literal, panels, shared_legend

HARMONIC, BIHARMONIC, CONTROL = "fgsd_harmonic", "fgsd_biharmonic", "size_counts"
NAMES = {
    HARMONIC: "FGSD, harmonic",
    BIHARMONIC: "FGSD, biharmonic",
    CONTROL: "Node and edge counts",
    "wl": "Weisfeiler-Lehman",
    "graphlet": "Graphlet",
    "random_walk": "Random walk",
    "multiscale_laplacian": "Multiscale Laplacian",
}
# Verma and Zhang 2017, supplement, Table 2.
PUBLISHED = {
    HARMONIC: {"MUTAG": 92.12, "PROTEINS": 73.42, "DD": 77.10},
    BIHARMONIC: {"MUTAG": 89.24, "PROTEINS": 70.06, "DD": 75.34},
}
PROTOCOLS = {
    "plain": "Settings are chosen on the graphs that are then tested, so these figures are optimistic.",
    "nested": "Settings are chosen within each fold's training graphs.",
}
REPRODUCED = 2.0  # points of accuracy


def section(results: pd.DataFrame) -> Section:
    rows = _annotated(results[results["metric"] == "accuracy"])
    tables = [
        Table(
            f"fgsd-{protocol}",
            f"Accuracy in %, {protocol} cross-validation, mean ± standard deviation over shuffles",
            _cells(own, protocol, results[results["protocol"] == protocol]),
            [note, "The difference from the counts control is paired by shuffle.", *[NOTE] * swept(own)],
        )
        for protocol, note in PROTOCOLS.items()
        if len(own := rows[rows["protocol"] == protocol])
    ]
    return Section("Graph classification by spectral distances", tables, {"fgsd": _figure(rows)}, _verdicts(rows))


def _annotated(rows: pd.DataFrame) -> pd.DataFrame:
    """In table order, with each row's ``label``, ``published`` figure and ``gain`` over the control."""
    default, shuffle = rows["variant"] == "", ["dataset", "protocol", "seed"]
    control = rows[default & (rows["model"] == CONTROL)].set_index(shuffle)["value"].rename("control")
    rows = rows.join(control, on=shuffle)
    names = rows["model"].map(lambda model: NAMES.get(model, model))
    published = [PUBLISHED.get(row.model, {}).get(row.dataset) for row in rows.itertuples()]
    rows = rows.assign(
        label=names.where(default, names + " (" + rows["variant"] + ")"),
        published=pd.Series(published, rows.index, float).where(default),
        gain=(rows["value"] - rows["control"]).where(rows["model"] != CONTROL),
    )
    order = {name: place for place, name in enumerate([*PUBLISHED[HARMONIC], *NAMES])}
    return rows.sort_values(["dataset", "model"], key=lambda column: column.map(order), kind="stable")


def _gain(rows: pd.DataFrame) -> str:
    gains = rows["gain"].dropna()
    return f"{gains.mean():+.2f}" + (f" ± {gains.std():.2f}" if len(gains) > 1 else "") if len(gains) else ""


def _cells(rows: pd.DataFrame, protocol: str, every_metric: pd.DataFrame) -> pd.DataFrame:
    validated = {job: validation_cell(own, "accuracy") for job, own in every_metric.groupby(LEADING)}
    cells = pd.DataFrame(
        {
            "Data set": dataset,
            "Model": label,
            "Shuffles": str(len(own)),
            **({"Validation": validated[tuple(own[LEADING].iloc[0])]} if swept(rows) else {}),
            "Accuracy": mean_and_spread(own["value"]),
            "Minus counts": _gain(own),
            "Published": f"{own['published'].iloc[0]:.2f}" if own["published"].notna().any() else "",
        }
        for (dataset, label), own in rows.groupby(["dataset", "label"], sort=False)
    )
    return cells if protocol == "plain" else cells.drop(columns="Published")


def _figure(rows: pd.DataFrame) -> Figure:
    places = {label: place for place, label in enumerate(rows["label"].unique())}
    figure, axes = panels(rows["dataset"].nunique(), width=4, height=1.6 + 0.35 * len(places))
    for axis, (dataset, own) in zip(axes, rows.groupby("dataset", sort=False), strict=True):
        for protocol, shift, colour in zip(PROTOCOLS, (-0.15, 0.15), PALETTE, strict=False):
            values = own[own["protocol"] == protocol].groupby("label")["value"].agg(["mean", "std"])
            if len(values):
                heights = values.index.map(places) + shift
                axis.errorbar(values["mean"], heights, xerr=values["std"], fmt="o", color=colour, label=protocol)
        if len(published := own.groupby("label")["published"].first().dropna()):
            axis.plot(published, published.index.map(places), "kx", label="published")
        axis.set_yticks(range(len(places)), [literal(label) if axis is axes[0] else "" for label in places])
        axis.set(title=literal(dataset), xlabel="Accuracy (%)", ylim=(len(places) - 0.5, -0.5))
    shared_legend(figure)
    return figure


def _verdicts(rows: pd.DataFrame) -> list[Verdict]:
    verdicts = []
    for (dataset, protocol, label), own in rows.groupby(["dataset", "protocol", "label"], sort=False):
        mean, published = own["value"].mean(), own["published"].iloc[0]
        if protocol == "plain" and pd.notna(published):
            claim = f"{dataset}: {label}, is within {REPRODUCED:g} points of the published accuracy"
            close = bool(abs(mean - published) <= REPRODUCED)
            verdicts.append(Verdict(claim, close, f"{mean:.2f} against {published:.2f}"))
        if protocol == "nested" and label == NAMES[HARMONIC] and len(gains := own["gain"].dropna()):
            claim = f"{dataset}: {label}, beats node and edge counts in every nested shuffle"
            verdicts.append(Verdict(claim, bool((gains > 0).all()), f"the difference is {_gain(own)} points"))
    return verdicts
