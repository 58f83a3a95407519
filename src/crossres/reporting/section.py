"""What an experiment contributes to a report.

``reporting/<experiment>.py`` provides ``section(results) -> Section``. ``results`` is that experiment's long
form, as in ``results.csv``. It may be any part of the grid, and a diverged run's values are NaN.
"""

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
