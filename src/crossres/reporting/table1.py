"""Table 1: each model's error at its training resolution and at the other, beside the published one."""

import pandas as pd
from matplotlib.figure import Figure

from crossres.reporting.choices import NOTE, chosen_notes, swept, validation_cell
from crossres.reporting.published import CELLS, KOKE_2024, KOKE_2026
from crossres.reporting.section import Section, Table, Verdict, by_score, mean_and_spread, number, quantity
from crossres.reporting.style import by_model, label, line_style, literal, panels, shared_legend

TRANSFER = 0.05  # a model transfers if the other resolution changes its error by at most this share


def section(results: pd.DataFrame) -> Section:
    section = Section(f"Across resolutions: {', '.join(results['dataset'].unique())}")
    for name, dataset, tested, rows in by_score("table1", results):
        section.tables.extend(_tables(name, dataset, tested, rows))
        if len(pairs := same_and_cross(tested)):
            section.figures[name] = _figure(dataset, tested, pairs)
            section.verdicts.extend(_verdicts(dataset, pairs) if tested["metric"].iloc[0] == "mae" else [])
    return section


def _high_or_low(rows: pd.DataFrame) -> pd.Series:
    return rows[["train", "infer"]].isin(["high", "low"]).all(axis=1)


def _tables(name: str, dataset: str, tested: pd.DataFrame, rows: pd.DataFrame) -> list[Table]:
    title = f"{dataset}: test {quantity(tested)}, mean ± standard deviation over seeds (training → inference)"

    def table(suffix: str, topic: str, part: pd.DataFrame, published: dict, source: str = "") -> list[Table]:
        notes = [f"Published: {source}. Its figures stand in brackets."] * bool(source)
        notes += chosen_notes(part) + [NOTE] * swept(part)
        return [Table(name + suffix, title + topic, _cells(part, rows, published), notes)] if len(part) else []

    if dataset != "qm7":
        return table("", "", tested, {})
    plain = tested["variant"] == ""
    in_paper = tested["model"].isin(KOKE_2024) & plain & _high_or_low(tested)
    follow_up = tested["model"].isin(KOKE_2026) & plain
    beyond = ~(in_paper | follow_up) | (tested["standing"] != "")  # a sweep's defaults stand beside their rivals too
    return [
        *table("", "", tested[in_paper], KOKE_2024, "Koke et al. 2024, 23 seeds"),
        *table(
            "-2026", "; our reading of the 2026 additions", tested[follow_up], KOKE_2026, "Koke et al. 2026, 5 seeds"
        ),
        *table("-beyond", "; controls and models beyond the paper", tested[beyond], {}),
    ]


def _cells(tested: pd.DataFrame, rows: pd.DataFrame, published: dict[str, list[tuple[float, float]]]) -> pd.DataFrame:
    present = set(zip(tested["train"], tested["infer"], strict=True))
    columns = [cell for cell in CELLS if cell in present] + sorted(present - set(CELLS))
    jobs = dict(list(rows.groupby(["model", "variant", "train"])))
    lines = []
    for model, variant, own in by_model(tested):
        values = dict(list(own.groupby(["train", "infer"])["value"]))
        counts = [str(len(values[cell])) for cell in columns if cell in values]
        line = {
            "Model": label(model, variant),
            "Seeds": counts[0] if len(set(counts)) == 1 else f"{', '.join(counts)} by column",
        }
        for train in dict.fromkeys(train for train, _ in columns) if swept(tested) else ():
            job = jobs.get((model, variant, train))
            line[f"Validation, {train}"] = "not run" if job is None else validation_cell(job, own["metric"].iloc[0])
        for cell in columns:
            text = mean_and_spread(values[cell]) if cell in values else "not run"
            if model in published and cell in CELLS:
                text += " [{:.2f} ± {:.2f}]".format(*published[model][CELLS.index(cell)])
            line[" → ".join(cell)] = text
        lines.append(line)
    return pd.DataFrame(lines)


def same_and_cross(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean test score at the training resolution and at the other, for each model, variant and ``train``."""
    rows = rows[_high_or_low(rows)]
    side = (rows["train"] == rows["infer"]).map({True: "same", False: "cross"}).rename("side")
    names = ["model", "variant", "train", "family", "colour", "marker"]
    means = rows.groupby([*names, side])["value"].mean(skipna=False).unstack()
    return means.reindex(columns=["same", "cross"]).dropna().reset_index()


def _figure(dataset: str, rows: pd.DataFrame, pairs: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(width=8, height=5.4)
    for *_, own in by_model(pairs):
        style = line_style(own)
        style.update(linestyle="", markersize=1.4 * style["markersize"])
        axis.plot(own["same"], own["cross"], **style)
    errors = rows["metric"].iloc[0] != "accuracy"
    ends = [pairs["same"].min() / 1.3, pairs["same"].max() * 1.3 if errors else 100]
    axis.plot(ends, ends, color="grey", linewidth=0.8, zorder=0, label="perfect transfer")
    if errors and ends[0] > 0:
        axis.set(xscale="log", yscale="log")
    score = literal(quantity(rows))
    axis.set(xlabel=f"At the training resolution ({score})", ylabel=f"At the other resolution ({score})")
    axis.set_title(literal(f"{dataset}: one point for each training resolution"), fontsize=11)
    shared_legend(figure)
    return figure


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys([number(values.min()), number(values.max())]))


def _covered(pairs: pd.DataFrame) -> str:
    return ", ".join(label(model) for model, *_ in by_model(pairs))


def _verdicts(dataset: str, pairs: pd.DataFrame) -> list[Verdict]:
    plain = pairs[pairs["variant"] == ""].assign(ratio=lambda own: own["cross"] / own["same"])
    ltf, baselines = plain[plain["family"] == "ltf"], plain[plain["family"] == "baseline"]
    papers_ltf, papers_baselines = (rows[rows["model"].isin(KOKE_2024)] for rows in (ltf, baselines))
    verdicts = []

    def judge(claim: str, holds: object, evidence: str) -> None:
        verdicts.append(Verdict(f"{dataset}: {claim}", bool(holds), evidence))

    for model, _, own in by_model(ltf):
        ratios = " and ".join(f"{row.ratio:.3f} from {row.train}" for row in own.itertuples())
        holds = (own["ratio"] <= 1 + TRANSFER).all()
        judge(f"{label(model)} transfers within 5%", holds, f"cross / same error is {ratios}")
    if len(baselines):
        evidence = f"cross / same error is {_span(baselines['ratio'])} for {_covered(baselines)}"
        judge("no baseline transfers", (baselines["ratio"] > 1 + TRANSFER).all(), evidence)
    if len(papers_ltf) and len(papers_baselines):
        factors = papers_baselines["cross"] / papers_ltf["cross"].max()
        claim = "across resolutions, each of the paper's baselines errs ten times as much as its filters"
        evidence = f"the factor is {_span(factors)} for {_covered(papers_baselines)} against {_covered(papers_ltf)}"
        judge(claim, factors.min() >= 10, evidence)
    if len(papers_ltf):
        worst = papers_ltf[["same", "cross"]].max(axis=None)
        for model, _, own in by_model(plain[plain["family"] == "control"]):
            reference = own[["same", "cross"]].max(axis=1).min()
            evidence = f"{number(worst)} at worst for {_covered(papers_ltf)}, against {number(reference)}"
            judge(f"the paper's filters do as well as the control {label(model)}", worst <= reference, evidence)
    return verdicts
