"""Figure 10."""

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossres.datasets.synthetic import block_model
from crossres.reporting.curves import LABELS, curve_table, limit_verdicts
from crossres.reporting.section import Section
from crossres.reporting.style import panels, plot_curves, shared_legend

PAPERS_P_INTER = 2 / 20**2


def section(results: pd.DataFrame) -> Section:
    settings = sorted(results["p_inter"].unique())
    figure, axes = panels(len(settings), 2, width=4.4 if len(settings) > 1 else 8, height=3.8)
    for position, axis in enumerate(axes):
        metric, p_inter = list(LABELS)[position // len(settings)], settings[position % len(settings)]
        plot_curves(axis, results[(results["metric"] == metric) & (results["p_inter"] == p_inter)], "p_connect")
        axis.set(yscale="log", xlabel="p_connect", ylabel=LABELS[metric], title=f"p_inter = {p_inter:g}")
    shared_legend(figure, 6 if len(settings) > 1 else 4)
    main = min(settings, key=lambda p_inter: abs(p_inter - PAPERS_P_INTER))
    rows = results[(results["metric"] == "relative_distance") & (results["p_inter"] == main)]
    title = f"Distance to the collapsed graph's embedding, relative to the spread, by p_connect (p_inter = {main:g})"
    table = curve_table(
        "sbm", title, rows, "p_connect", sorted({rows["p_connect"].min(), 0.4, rows["p_connect"].max()})
    )
    claim = "for {who}, the distance {ends} of its start as the communities fill"
    verdicts = [
        verdict
        for p_inter, own in results[results["metric"] == "distance"].groupby("p_inter")
        for verdict in limit_verdicts(own, "p_connect", f"p_inter = {p_inter:g}: {claim}", 0.05)
    ]
    return Section("Block models", [table], {"sbm": figure, "sbm-example": _example(main)}, verdicts)


def _example(p_inter: float) -> Figure:
    graph = block_model(np.random.default_rng(0), 10, 20, 0.6, p_inter, 1)
    drawing = nx.Graph(graph.edge_index.T.tolist())
    centres, offsets = np.exp(2j * np.pi * graph.cluster.numpy() / 10), np.exp(2j * np.pi * np.arange(200) / 20)
    points = (centres + 0.19 * offsets).view(float).reshape(-1, 2)
    figure, (axis,) = panels(width=4.4, height=4.4)
    nx.draw(drawing, dict(enumerate(points)), axis, node_size=10, node_color="#0072B2", width=0.4, edge_color="#777777")
    axis.set(aspect=1, title=f"p_connect = 0.6, p_inter = {p_inter:g}")
    return figure
