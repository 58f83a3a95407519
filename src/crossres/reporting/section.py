"""What an experiment contributes to a report.

``reporting/<experiment>.py`` provides ``section(results) -> Section``. ``results`` is that experiment's long
form: the columns of ``results.csv``, ``results.FACTS``, and each row's ``colour`` and ``marker``. It may be any part
of the grid, and a diverged run's values are NaN. An experiment with levels and no module is reported as a ladder.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from crossres.store import digest, file_name


@dataclass(frozen=True)
class Table:
    """``cells`` holds plain text under plain column names; ``name`` is the stem of the table's files."""

    name: str
    title: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    """``evidence`` names the rows that were judged, unless the claim does."""

    claim: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Section:
    """``figures`` are keyed by the stem of their files."""

    title: str
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)


def stem(experiment: str, dataset: str, results: pd.DataFrame) -> str:
    """A name for one data set's files."""
    return file_name(experiment, dataset, digest(dataset)[:4]) if results["dataset"].nunique() > 1 else experiment


def by_score(experiment: str, results: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """For each data set and test metric: a name for its files, the data set, its test rows, and all its rows."""
    for dataset, rows in results.groupby("dataset"):
        scores = rows[~rows["metric"].str.startswith("val_")].groupby("metric")
        for metric, tested in scores:
            name = stem(experiment, dataset, results)
            yield name if len(scores) == 1 else f"{name}-{file_name(metric, digest(metric)[:4])}", dataset, tested, rows


def quantity(rows: pd.DataFrame) -> str:
    """What the rows of one metric measure."""
    metric, unit = rows[["metric", "unit"]].iloc[0]
    kind, _, target = metric.removeprefix("val_").partition("_")
    kind, target = ("accuracy on unseen groups", "") if metric == "accuracy_unseen" else (kind, target)
    return (
        ("MAE" if kind == "mae" else kind)
        + (f" of target {target}" if target else "")
        + (f" in {unit}" if unit else "")
    )


def number(value: float) -> str:
    """At least three significant digits."""
    return f"{value:.2f}" if value == 0 or abs(value) >= 1 else f"{value:#.3g}"


def mean_and_spread(values: pd.Series) -> str:
    """Mean and standard deviation over seeds. A diverged seed is named, never averaged around."""
    if values.isna().any():
        return f"{values.isna().sum()} of {len(values)} diverged"
    mean = number(values.mean())
    decimals = len(mean.partition(".")[2])
    spread = number(values.std()) if "e" in mean else f"{values.std():.{decimals}f}"
    return f"{mean} ± {spread}" if len(values) > 1 else mean
