"""What the reports of transferability curves share."""

import pandas as pd

from crossres.reporting.section import Table, Verdict, mean_and_spread, number
from crossres.reporting.style import by_model, label

LABELS = {
    "distance": "Embedding distance",
    "relative_distance": "Distance / spread between graphs",
}


def curve_table(name: str, title: str, rows: pd.DataFrame, axis: str, points: list[float]) -> Table:
    lines = []
    for model, variant, own in by_model(rows):
        cells = {f"{x:g}": mean_and_spread(own.loc[own[axis] == x, "value"]) for x in points if (own[axis] == x).any()}
        lines.append({"Model": label(model, variant), "Seeds": str(own["seed"].nunique()), **cells})
    return Table(name, f"{title}; mean ± standard deviation over seeds", pd.DataFrame(lines).fillna("not run"))


def limit_verdicts(rows: pd.DataFrame, axis: str, claim: str, below: float, of_start: bool = True) -> list[Verdict]:
    """Whether each default model's curve ends ``below`` a value, or a share of its start: LTF's should, no other."""
    rows = rows[(rows["variant"] == "") & rows["family"].isin(["ltf", "baseline"])]
    verdicts = []
    for ours, own in rows.groupby(rows["family"] == "ltf"):
        means = own.groupby(["model", axis])["value"].mean(skipna=False).unstack()
        if means.shape[1] > 1:
            ends = means.iloc[:, -1] / (means.iloc[:, 0] if of_start else 1)
            evidence = ", ".join(f"{label(model)} {number(value)}" for model, value in ends.items())
            who, side, holds = ("LTF model", "below", ends < below) if ours else ("baseline", "above", ends >= below)
            text = claim.format(who=f"every {who}", ends=f"ends {side} {below:.0%}")
            verdicts.append(Verdict(text, bool(holds.all()), evidence))
    return verdicts[::-1]
