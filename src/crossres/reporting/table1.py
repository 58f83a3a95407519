"""Table 1: each model's error at its training resolution and at the other, beside the published one."""

import pandas as pd
from matplotlib.figure import Figure

from crossres.reporting.published import CELLS, KOKE_2024, KOKE_2026
from crossres.reporting.section import Section, Table, Verdict, mean_and_spread, number, stem
from crossres.reporting.style import by_model, label, line_style, literal, panels

LTF = ("ltf_res", "ltf_exp")
TRANSFER = 0.05  # a model transfers if the other resolution changes its error by at most this share


def section(results: pd.DataFrame) -> Section:
    tested = results[results["metric"].isin(["mae", "accuracy"])]
    tables, figures, verdicts = [], {}, []
    for dataset, rows in tested.groupby("dataset"):
        name = stem("table1", dataset, tested)
        tables += _tables(name, dataset, rows)
        if len(pairs := same_and_cross(rows)):
            figures[name] = _figure(dataset, rows, pairs)
            verdicts += _verdicts(dataset, pairs) if rows["metric"].iloc[0] == "mae" else []
    return Section(f"Across resolutions: {', '.join(tested['dataset'].unique())}", tables, figures, verdicts)


def _quantity(rows: pd.DataFrame) -> str:
    name, unit = {"mae": "MAE", "accuracy": "accuracy"}[rows["metric"].iloc[0]], rows["unit"].iloc[0]
    return f"{name} in {unit}" if unit else name


def _tables(name: str, dataset: str, rows: pd.DataFrame) -> list[Table]:
    title = f"{dataset}: test {_quantity(rows)}, mean ± standard deviation over seeds (training → inference)"
    if dataset != "qm7":
        return [Table(name, title, _cells(rows, {}))]
    plain = rows["variant"] == ""
    in_paper = rows["model"].isin(KOKE_2024) & plain & (rows["infer"] != "merged")
    follow_up = rows["model"].isin(KOKE_2026) & plain
    parts = [
        (name, title, rows[in_paper], KOKE_2024, "Published: Koke et al. 2024, 23 seeds."),
        (
            f"{name}-2026",
            f"{title}; our reading of the 2026 additions",
            rows[follow_up],
            KOKE_2026,
            "Published: Koke et al. 2026, 5 seeds.",
        ),
        (
            f"{name}-beyond",
            f"{title}; controls and models beyond the paper",
            rows[~in_paper & ~follow_up],
            {},
            "",
        ),
    ]
    return [
        Table(
            key,
            heading,
            _cells(part, published),
            [f"{source} Its figures stand in brackets."] if source else [],
        )
        for key, heading, part, published, source in parts
        if len(part)
    ]


def _cells(rows: pd.DataFrame, published: dict[str, list[tuple[float, float]]]) -> pd.DataFrame:
    present = set(zip(rows["train"], rows["infer"], strict=True))
    columns = [cell for cell in CELLS if cell in present] + sorted(present - set(CELLS))
    lines = []
    for model, variant, own in by_model(rows):
        values = dict(list(own.groupby(["train", "infer"])["value"]))
        counts = [str(len(values[cell])) for cell in columns if cell in values]
        line = {
            "Model": label(model, variant),
            "Seeds": counts[0] if len(set(counts)) == 1 else f"{', '.join(counts)} by column",
        }
        for cell in columns:
            text = mean_and_spread(values[cell]) if cell in values else "not run"
            if model in published and cell in CELLS:
                text += " [{:.2f} ± {:.2f}]".format(*published[model][CELLS.index(cell)])
            line[" → ".join(cell)] = text
        lines.append(line)
    return pd.DataFrame(lines)


def same_and_cross(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean test score at the training resolution and at the other, for each model, variant and ``train``."""
    rows = rows[rows["infer"] != "merged"]
    side = (rows["train"] == rows["infer"]).map({True: "same", False: "cross"}).rename("side")
    means = rows.groupby(["model", "variant", "train", side])["value"].mean(skipna=False).unstack()
    return means.reindex(columns=["same", "cross"]).dropna().reset_index()


def _figure(dataset: str, rows: pd.DataFrame, pairs: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(width=8, height=4.8)
    for model, variant, own in by_model(pairs):
        style = line_style(model, variant)
        style.update(linestyle="", markersize=1.4 * style["markersize"])
        axis.plot(own["same"], own["cross"], **style)
    errors = rows["metric"].iloc[0] == "mae"
    ends = [pairs["same"].min() / 1.3, pairs["same"].max() * 1.3 if errors else 100]
    axis.plot(ends, ends, color="grey", linewidth=0.8, zorder=0, label="perfect transfer")
    if errors and ends[0] > 0:
        axis.set(xscale="log", yscale="log")
    quantity = literal(_quantity(rows))
    axis.set(xlabel=f"At the training resolution ({quantity})", ylabel=f"At the other resolution ({quantity})")
    axis.set_title(literal(f"{dataset}: one point for each training resolution"), fontsize=11)
    figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys([number(values.min()), number(values.max())]))


def _verdicts(dataset: str, pairs: pd.DataFrame) -> list[Verdict]:
    pairs = pairs.assign(ratio=pairs["cross"] / pairs["same"])
    plain = pairs[pairs["variant"] == ""]
    ltf, counts = plain[plain["model"].isin(LTF)], plain[plain["model"] == "atom_counts"]
    baselines = plain[plain["model"].isin(set(KOKE_2024) - set(LTF))]
    verdicts = []

    def judge(claim: str, holds: object, evidence: str) -> None:
        verdicts.append(Verdict(f"{dataset}: {claim}", bool(holds), evidence))

    for model, _, own in by_model(plain[plain["model"].str.startswith("ltf")]):
        ratios = " and ".join(f"{ratio:.3f}" for ratio in own["ratio"])
        judge(
            f"{label(model)} transfers within 5%",
            (own["ratio"] <= 1 + TRANSFER).all(),
            f"cross / same error is {ratios}",
        )
    if len(baselines):
        ratios = baselines["ratio"]
        judge("no baseline transfers", (ratios > 1 + TRANSFER).all(), f"cross / same error is {_span(ratios)}")
    if len(ltf) and len(baselines):
        factors = baselines["cross"] / ltf["cross"].max()
        claim = "across resolutions, every baseline errs ten times as much as the paper's filters"
        judge(claim, factors.min() >= 10, f"the factor is {_span(factors)}")
    if len(ltf) and len(counts):
        worst, reference = ltf[["same", "cross"]].max(axis=None), counts["same"].min()
        evidence = f"{number(worst)} at worst, against {number(reference)}"
        judge("the paper's filters do as well as counting atoms, with no graph", worst <= reference, evidence)
    return verdicts
