"""The tables and figures that the pages take from the benchmarks' committed results. See update_docs.py."""

from collections.abc import Callable, Iterator

import pandas as pd
from result_tables import RESULTS, Line


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"benchmark_{name}.csv")


def short(value: float) -> str:
    """Two significant digits, or all before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def ratio(value: float) -> str:
    return f"{value:.1f}x" if 1 <= value < 20 else f"{short(value)}x"


def commands() -> Iterator[Line]:
    for row in read("commands").itertuples():
        time = f"{row.seconds / 60:.1f} min" if row.seconds > 120 else f"{row.seconds:.3g} s"
        yield {"Command": row.command, "Time": time, "Peak GB": f"{row.peak_gb:.1f}" if row.seconds > 1 else ""}


def training() -> Iterator[Line]:
    for row in read("training").itertuples():
        yield {
            "Model": f"`{row.model}`",
            "Stock, ms": short(row.stock_ms),
            "crossres, ms": short(row.crossres_ms),
            "Gain": ratio(row.stock_ms / row.crossres_ms),
            "Fixed cost of a job, s": short(row.fixed_s),
            "Peak GB, stock and ours": f"{row.stock_peak_gb:.1f}, {row.peak_gb:.1f}",
        }


def cliques() -> Iterator[Line]:
    for row in read("cliques").itertuples():
        yield {
            "k": row.k,
            "Stock GCN, ms": short(row.stock_gcn_ms),
            "Our GCN, ms": short(row.gcn_ms),
            "Gain": ratio(row.stock_gcn_ms / row.gcn_ms),
            "ResolvNet, ms": short(row.resolvnet_ms),
        }


def _growth(rows: pd.DataFrame) -> Line:
    usual, large = rows.itertuples()
    return {
        "Seconds": f"{short(usual.seconds)} → {short(large.seconds)}",
        "Growth": ratio(large.seconds / usual.seconds),
        "Peak GB": f"{usual.peak_gb:.1f} → {large.peak_gb:.1f}",
    }


def models(*names: str) -> Iterator[Line]:
    cases = read("scaling").groupby("name")
    return ({"Model": f"`{name}`"} | _growth(cases.get_group(name)) for name in names)


def scaling() -> Iterator[Line]:
    for (_, name), rows in read("scaling").query("kind != 'model'").groupby(["kind", "name"]):
        yield {"Case": name, "Usual size": f"{rows['unit'].iloc[0]}: {rows['size'].iloc[0]:,}"} | _growth(rows)


def filters(kind: str) -> Iterator[Line]:
    table = read("filters").query("filter == @kind").sort_values("heavy", kind="stable")
    for (heavy, graph), rows in table.groupby(["heavy", "graph"], sort=False):
        timed = rows[rows["status"].isin(["ok", "extrapolated"])].set_index("method")
        own, peers = timed.loc["crossres"], timed[~timed.index.str.startswith("crossres")]
        peer = peers.loc[peers["repeat_s"].idxmin()]
        known = len(timed) == len(rows)  # a peer that was stopped may be the fastest
        yield {
            "Graph": graph,
            "Heavy": heavy,
            "Set-up, ms": short(1e3 * own["setup_s"]),
            "Each use, ms": short(1e3 * own["repeat_s"]),
            "Peak GB": f"{own['peak_gb']:.1f}",
            "Fastest peer": peer.name if known else "stopped",
            "Its use, ms": short(1e3 * peer["repeat_s"]) * known,
            "Gain": ratio(peer["repeat_s"] / own["repeat_s"]) * known,
        }


def fgsd() -> Iterator[Line]:
    for dataset, rows in read("fgsd").groupby("dataset", sort=False):
        *peer, networkx, harmonic, biharmonic = rows.itertuples()
        line: Line = {"Data set": dataset}
        for row in peer:
            over = "over " * (row.graphs < row.total_graphs)
            line |= {
                "karateclub, s": over + short(row.seconds),
                "Gain": over + ratio(row.seconds / networkx.seconds),
            }
        own = {"Harmonic": networkx, "Harmonic, from PyG": harmonic, "Biharmonic, from PyG": biharmonic}
        yield line | {name: f"{row.seconds:.3g} s, {row.peak_gb:.1f} GB" for name, row in own.items()}


def coarsening_error() -> Iterator[Line]:
    table = read("coarsening_error").replace({"graph": r"^RNA .*"}, "RNA", regex=True)
    errors = table.pivot_table("error", ["rule", "clustering"], "graph", sort=False)
    names = {"crossres": "`keep`", "Graclus": "Graclus-style matching"}
    for rule in ("flux", "sum"):
        for clustering, row in errors.loc[rule].iterrows():
            yield {"Clusters": names.get(clustering, clustering), "Rule": rule.title()} | {
                graph[0].upper() + graph[1:]: f"{error:.3f}" if error < 0.1 else short(error)
                for graph, error in row.items()
            }


def coarsening_limits() -> Iterator[Line]:
    table = read("coarsening_limits").set_index(["case", "series"]).sort_index(kind="stable")
    torus, planted, sphere = "torus, heat distance", "planted, flux below sum", "sphere, 15 eigenvalues"
    for name, against, *series in [
        ("Torus in 2 x 2 blocks, flux rule: two-way distance of `exp(-L)`", "Side", torus, "2 x 2 blocks, flux"),
        ("The same with `keep=0.05`", "Side", torus, "found, flux"),
        ("Torus in 2 x 2 blocks, sum rule", "Side", torus, "2 x 2 blocks, sum"),
        ("Planted cells: mean gap between the two rules' weights", "Inner weight", planted, "mean"),
        ("The same, on the worst edge", "Inner weight", planted, "worst"),
        ("`from_mesh` on random points of a sphere: worst error of 15 eigenvalues", "Vertices", sphere, "worst"),
    ]:
        rows = table.loc[tuple(series)]
        values = (short(value) if against == "Side" else f"{short(100 * value)}%" for value in rows["value"])
        scales = ", ".join(f"{scale:.0f}" for scale in rows["scale"])
        yield {"Case": name, "Against": f"{against} {scales}", "Values": ", ".join(values)}


def coarsening_time() -> Iterator[Line]:
    table = read("coarsening_time").replace({"clustering": {"crossres": "`keep`"}})
    table["method"] = table["clustering"] + ", " + table["rule"]
    times = table.pivot(index=["graph", "nodes"], columns="method", values="seconds")[table["method"].unique()]
    for (graph, nodes), row in times.iterrows():
        cells = {method: "not run" if pd.isna(seconds) else short(seconds) for method, seconds in row.items()}
        yield {"Graph": graph.title(), "Nodes": f"{nodes:,}", **cells}


def surface_training() -> Iterator[Line]:
    """Each model's last point."""
    for row in read("surfaces").groupby("model", sort=False).tail(1).itertuples():
        yield {"Model": row.model, "Minutes on one core": short(row.minutes), "Accuracy in %": f"{row.accuracy:.1f}"}


def surface_inference() -> Iterator[Line]:
    times = read("surfaces_inference").pivot(index="model", columns="threads", values="seconds")
    for model, row in times.iterrows():
        line: Line = {"Model": "DiffusionNet" if model == "diffusion_net" else f"`{model}`"}
        for threads, seconds in row.items():
            cores = "one core" if threads == 1 else f"{threads} cores"
            line[f"Seconds, {cores}"] = f"{seconds:#.3g}"
            line[f"Gain, {cores}"] = ratio(times[threads]["diffusion_net"] / seconds)
        yield line


def sizes() -> Iterator[Line]:
    for row in read("sizes").itertuples():
        yield {
            "Trained on": row.data,
            "Model": f"`{row.model}`",
            "Read-out": f"`{row.readout}`",
            "Worst pair": f"{row.pair_gap:.5f}" if row.pair_gap < 1 else short(row.pair_gap),
            "Up to 7 heavy atoms": f"{row.error_7:.3f}",
            "8": f"{row.error_8:.3f}",
            "9": f"{row.error_9:.3f}",
        }


def surface_cost(column: str, point: str) -> str:
    """Of our first training, or of that in stages."""
    return short(read("surfaces")[column].iloc[["coarse", "stages"].index(point)])


def training_gain(*models: str) -> str:
    """The range of the gains over the stock pipeline, of these models or of all."""
    table = read("training").set_index("model")
    gains = (table["stock_ms"] / table["crossres_ms"]).loc[list(models) or slice(None)]
    return " to ".join(dict.fromkeys(map(short, gains.agg(["min", "max"]))))


TABLES: dict[str, Callable[..., Iterator[Line]]] = {
    **{table.__name__: table for table in (commands, training, cliques, fgsd, surface_training, surface_inference)},
    **{table.__name__: table for table in (coarsening_error, coarsening_limits, coarsening_time)},
    **{table.__name__: table for table in (models, scaling, filters, sizes)},
}
FIGURES: dict[str, Callable[..., str]] = {figure.__name__: figure for figure in (training_gain, surface_cost)}
