"""One name, colour and marker for each model, everywhere."""

import zlib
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
    "resolvnet": ("ResolvNet", "#0072B2", "o"),
    "mpnn_res": ("MPNN-Res", "#56B4E9", "d"),
    "mpnn_exp": ("MPNN-Exp", "#009E73", "d"),
    "gin": ("GIN", "#777777", "x"),
    "gat": ("GAT", "#88CCEE", "1"),
    "sage": ("SAGE", "#DDCC77", "+"),
    "fgsd": ("FGSD", "#CC79A7", "8"),
    "atom_counts": ("Atom counts", "#999999", "."),
}
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]


def label(model: str, variant: str = "") -> str:
    name = MODELS[model][0] if model in MODELS else model
    return f"{name} ({variant})" if variant else name


def rank(model: str) -> tuple[int, str]:
    """The order of models in tables and legends."""
    return (list(MODELS).index(model) if model in MODELS else len(MODELS)), model


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def line_style(model: str, variant: str = "") -> dict[str, Any]:
    _, colour, marker = MODELS.get(model, (model, PALETTE[zlib.crc32(model.encode()) % len(PALETTE)], "2"))
    ours = model.startswith(("ltf", "resolvnet", "mpnn"))
    return {
        "label": literal(label(model, variant)),
        "color": colour,
        "marker": marker,
        "markersize": 8 if marker == "*" or model == "ltf_res" else 5,  # LTF-Exp often lies on LTF-Res
        "markerfacecolor": "white" if variant else colour,
        "linestyle": ":" if variant else "-" if ours else "--",
        "linewidth": 2 if ours else 1.1,
    }


def panels(columns: int = 1, rows: int = 1, width: float = 4.4, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25, linewidth=0.5)
    return figure, axes


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend under all panels."""
    entries: dict[str, Any] = {}
    for axis in figure.axes:
        handles, labels = axis.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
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
    for model, variant, rows in by_model(results):
        points = rows.groupby(x)["value"]
        means, style = points.mean(skipna=False), line_style(model, variant)
        axis.plot(means.index, means, **style)
        low, high = zip(*(interval(values) for _, values in points), strict=True)
        axis.fill_between(means.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
