"""One name, colour and marker for each model, everywhere."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours for our models, Tol's muted ones for baselines; markers and dashes tell apart the rest.
MODELS = {
    "gcn": ("GCN", "#000000", "s"),
    "arma": ("ARMA", "#332288", "^"),
    "gatv2": ("GATv2", "#88CCEE", "v"),
    "chebnet": ("ChebNet", "#44AA99", "D"),
    "sag": ("SAG", "#117733", "<"),
    "bernnet": ("BernNet", "#999933", ">"),
    "sag_m": ("SAG-M", "#DDCC77", "p"),
    "ufgnet": ("UFGNet", "#CC6677", "h"),
    "lanczos": ("Lanczos", "#882255", "X"),
    "pushnet": ("PushNet", "#AA4499", "P"),
    "ltf_res": ("LTF-Res", "#0072B2", "o"),
    "ltf_exp": ("LTF-Exp", "#E69F00", "o"),
    "ltf_sharp": ("LTF-Sharp", "#D55E00", "*"),
    "ltf_sharp_large": ("LTF-Sharp large", "#8C2D04", "*"),
    "ltf_sharp_moments": ("LTF-Sharp with moments", "#8C2D04", "o"),
    "ltf_sharp_beads": ("LTF-Sharp for beads", "#D55E00", "o"),
    "ltf_sharp_mixture": ("LTF-Sharp for mixtures", "#8C2D04", "D"),
    "resolvnet": ("ResolvNet", "#0072B2", "o"),
    "ltf_surface": ("LTF-Surface", "#D55E00", "P"),
    "ltf_surface_small": ("LTF-Surface small", "#E69F00", "P"),
    "gcn_surface": ("GCN-Surface", "#777777", "s"),
    "sage_surface": ("SAGE-Surface", "#999933", "^"),
    "mpnn_res": ("MPNN-Res", "#56B4E9", "d"),
    "mpnn_exp": ("MPNN-Exp", "#009E73", "d"),
    "gin": ("GIN", "#777777", "x"),
    "gat": ("GAT", "#88CCEE", "1"),
    "sage": ("SAGE", "#DDCC77", "+"),
    "fgsd": ("FGSD", "#CC79A7", "8"),
    "atom_counts": ("Atom counts", "#999999", "."),
}
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
COLOURS = list(dict.fromkeys([*PALETTE, *(colour for _, colour, _ in MODELS.values())]))
MARKERS = "os^vD<>phXP*d"


def label(model: str, variant: str = "") -> str:
    name = MODELS[model][0] if model in MODELS else model
    return f"{name} ({variant})" if variant else name


def rank(model: str) -> tuple[int, str]:
    """The order of models in tables and legends."""
    return (list(MODELS).index(model) if model in MODELS else len(MODELS)), model


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def with_looks(results: pd.DataFrame) -> pd.DataFrame:
    """With ``colour`` and ``marker``, a pair that differs for each model and variant. Listed models keep their own."""
    looks: dict[tuple[str, str], tuple[str, str]] = {}
    names = [(model, variant) for model, variant, _ in by_model(results)]
    for model, variant in sorted(names, key=lambda name: name[0] not in MODELS or bool(name[1])):
        _, own_colour, own_marker = MODELS.get(model, ("", PALETTE[0], "D"))
        uses, taken = Counter(colour for colour, _ in looks.values()), set(looks.values())
        colours = sorted([own_colour, *COLOURS], key=lambda colour: uses[colour])
        first = [(own_colour, own_marker)] if model in MODELS and not variant else []
        choices = [*first, *((colour, marker) for colour in colours for marker in own_marker + MARKERS)]
        looks[model, variant] = next((look for look in choices if look not in taken), choices[0])
    rows = [looks[name] for name in zip(results["model"], results["variant"], strict=True)]
    return results.join(pd.DataFrame(rows, results.index, ["colour", "marker"]))


def line_style(rows: pd.DataFrame) -> dict[str, Any]:
    """How to draw the rows of one model and variant."""
    model, variant, family, colour, marker = rows[["model", "variant", "family", "colour", "marker"]].iloc[0]
    return {
        "label": literal(label(model, variant)),
        "color": colour,
        "marker": marker,
        "markersize": 8 if marker == "*" or (colour, marker) == (PALETTE[0], "o") else 5,  # what lies on it shows
        "markerfacecolor": "white" if variant else colour,
        "linestyle": "-" if family == "ltf" else ":" if family == "control" else "--",
        "linewidth": 2 if family == "ltf" else 1.1,
    }


def panels(columns: int = 1, rows: int = 1, width: float = 4.4, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25, linewidth=0.5)
    return figure, axes


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend under all panels. The figure grows to hold a long one."""
    entries: dict[str, Any] = {}
    for axis in figure.axes:
        handles, labels = axis.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    column_inches = 0.5 + 0.065 * max(map(len, entries), default=0)
    columns = max(1, min(columns, int(figure.get_figwidth() / column_inches)))
    rows = math.ceil(len(entries) / columns)
    figure.set_size_inches(max(figure.get_figwidth(), column_inches), figure.get_figheight() + 0.19 * max(0, rows - 3))
    figure.legend(
        list(entries.values()), list(entries), loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )


def interval(values: pd.Series) -> tuple[float, float]:
    """The 95% interval of the mean, from 1000 bootstrap samples."""
    means = np.random.default_rng(0).choice(values.to_numpy(), (1000, len(values))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return low, high


def by_model(results: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
    """Each model, variant and their rows, in table order."""
    groups = [(model, variant, rows) for (model, variant), rows in results.groupby(["model", "variant"])]
    return sorted(groups, key=lambda group: (rank(group[0]), group[1]))


def plot_curves(axis: Axes, results: pd.DataFrame, x: str) -> None:
    """Each model's mean ``value`` against the column ``x``, with its interval over seeds."""
    for *_, rows in by_model(results):
        points = rows.groupby(x)["value"]
        means, style = points.mean(skipna=False), line_style(rows)
        axis.plot(means.index, means, **style)
        low, high = zip(*(interval(values) for _, values in points), strict=True)
        axis.fill_between(means.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
