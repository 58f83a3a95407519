"""Write the benchmarks' results into docs/performance.md, each table after a line ``<!-- table: NAME -->``."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
Line = dict[str, object]


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(DOCS / f"results/benchmark_{name}.csv")


def short(value: float) -> str:
    """Two significant digits, or all before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def ratio(value: float, least: float = 0, most: float = float("inf")) -> str:
    """Bold if it misses its aim."""
    text = f"{value:.1f}x" if 1 <= value < 20 else f"{short(value)}x"
    return text if least <= value <= most else f"**{value:.3g}x**"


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
            "Gain": ratio(row.stock_ms / row.crossres_ms, 10 if row.model == "gcn" else 5),
            "Fixed cost of a job, s": short(row.fixed_s),
            "Peak GB, stock and ours": f"{row.stock_peak_gb:.1f}, {row.peak_gb:.1f}",
        }


def cliques() -> Iterator[Line]:
    for row in read("cliques").itertuples():
        yield {
            "k": row.k,
            "Stock GCN, ms": short(row.stock_gcn_ms),
            "Our GCN, ms": short(row.gcn_ms),
            "Gain": ratio(row.stock_gcn_ms / row.gcn_ms, 5),
            "ResolvNet, ms": short(row.resolvnet_ms),
            "Over our GCN": ratio(row.resolvnet_ms / row.gcn_ms, most=2),
        }


def scaling(models: bool) -> Iterator[Line]:
    for (kind, name), rows in read("scaling").groupby(["kind", "name"]):
        usual, large = rows.itertuples()
        if (kind == "model") == models:
            yield (
                {"Model": f"`{name}`"} if models else {"Case": name, "Usual size": f"{usual.unit}: {usual.size:,}"}
            ) | {
                "Seconds": f"{short(usual.seconds)} → {short(large.seconds)}",
                "Growth": ratio(large.seconds / usual.seconds, most=12),
                "Peak GB": f"{usual.peak_gb:.1f} → {large.peak_gb:.1f}",
            }


def filters(kind: str) -> Iterator[Line]:
    table = read("filters").query("filter == @kind").sort_values("heavy", kind="stable")
    for (heavy, graph), rows in table.groupby(["heavy", "graph"], sort=False):
        cells = dict.fromkeys(table["method"].unique(), "") | {row.method: _timing(row) for row in rows.itertuples()}
        uses = rows[rows["status"].isin(["ok", "extrapolated"])].set_index("method")["repeat_s"]
        peers, own = uses[~uses.index.str.startswith("crossres")], uses.get("crossres")
        complete = own and len(uses) == len(rows)  # a peer that was stopped may be the fastest
        gains = {"Gain": ratio(peers.min() / own, 2) if complete else ""}
        if kind == "heat":
            scipy = peers.get("expm_multiply")
            gains["On SciPy"] = ratio(scipy / own, 100 if heavy > 1 else 1) if own and scipy else ""
            gains["On SciPy"] = "~" * ("extrapolated" in set(rows["status"])) + gains["On SciPy"]
        peak = rows.query("method == 'crossres'")["peak_gb"].max()
        yield {"Graph": graph, "Heavy": heavy, **cells, **gains, "Our peak GB": f"{peak:.1f}"}


def _timing(row: tuple) -> str:
    if row.status == "ok":
        return f"{short(1e3 * row.setup_s)} + {short(1e3 * row.repeat_s)}"
    return f"~{float(f'{1e3 * row.repeat_s:.2g}'):,.0f}" if row.status == "extrapolated" else row.status


def fgsd() -> Iterator[Line]:
    for dataset, rows in read("fgsd").groupby("dataset", sort=False):
        *peer, networkx, harmonic, biharmonic = rows.itertuples()
        line: Line = {"Data set": dataset}
        for row in peer:
            over = "over " * (row.graphs < row.total_graphs)
            line |= {
                "karateclub, s": over + short(row.seconds),
                "Gain": over + ratio(row.seconds / networkx.seconds, 5),
            }
        own = {"Harmonic": networkx, "Harmonic, from PyG": harmonic, "Biharmonic, from PyG": biharmonic}
        yield line | {name: f"{row.seconds:.3g} s, {row.peak_gb:.1f} GB" for name, row in own.items()}


TABLES: dict[str, Callable[[], Iterator[Line]]] = {
    **{table.__name__: table for table in (commands, training, cliques, fgsd)},
    "models": partial(scaling, models=True),
    "scaling": partial(scaling, models=False),
    "heat": partial(filters, "heat"),
    "resolvent": partial(filters, "resolvent"),
}


def markdown(name: str) -> str:
    lines = list(TABLES[name]())
    rows = [lines[0], ["---", *["--:"] * (len(lines[0]) - 1)], *(line.values() for line in lines)]
    return f"<!-- table: {name} -->\n" + "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def filled(page: str) -> str:
    return re.sub(r"<!-- table: (\w+) -->\n(?:\|.*\n)*", lambda found: markdown(found[1]), page)


if __name__ == "__main__":
    path = DOCS / "performance.md"
    path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
