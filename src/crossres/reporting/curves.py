"""What the reports of transferability curves share."""

import pandas as pd

from crossres.reporting.section import Table, Verdict, mean_and_spread, number
from crossres.reporting.style import by_model, label

LABELS = {
    "distance": "Embedding distance",
    "relative_distance": "Distance / spread between graphs",
}


def is_ltf(results: pd.DataFrame) -> pd.Series:
    return results["model"].str.startswith(("ltf", "mpnn", "resolvnet"))


def curve_table(name: str, title: str, rows: pd.DataFrame, axis: str, points: list[float]) -> Table:
    lines = []
    for model, variant, own in by_model(rows):
        cells = {f"{x:g}": mean_and_spread(own.loc[own[axis] == x, "value"]) for x in points if (own[axis] == x).any()}
        lines.append({"Model": label(model, variant), "Seeds": str(own["seed"].nunique()), **cells})
    return Table(name, f"{title}; mean ± standard deviation over seeds", pd.DataFrame(lines).fillna("not run"))


def decay_verdicts(rows: pd.DataFrame, axis: str, limit: str, share: float) -> list[Verdict]:
    """Whether each default model's curve ends below ``share`` of its start: LTF's should, and no other."""
    rows = rows[(rows["variant"] == "") & ~rows["model"].isin(["atom_counts", "fgsd"])]
    verdicts = []
    for ours, own in rows.groupby(is_ltf(rows)):
        means = own.groupby(["model", axis])["value"].mean(skipna=False).unstack()
        if means.shape[1] > 1:
            left = means.iloc[:, -1] / means.iloc[:, 0]
            evidence = "last / first value: " + ", ".join(f"{label(m)} {number(ratio)}" for m, ratio in left.items())
            who, holds = ("every LTF model's", left < share) if ours else ("no baseline's", left >= share)
            verdicts.append(
                Verdict(f"{who} distance falls below {share:.0%} of its start {limit}", holds.all(), evidence)
            )
    return verdicts[::-1]
