"""Chooses among a model's settings, by validation at the training level alone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import pandas as pd

from crossres.reporting.section import mean_and_spread
from crossres.reporting.style import by_model, label
from crossres.store import Job, Result, digest

METRICS = ("val_mae", "val_accuracy")
TUNABLE = ("model.", "trainer.")
NOTE = "Best: each model's best setting by validation at the training level. Test scores play no part in it."


@dataclass(frozen=True)
class Score:
    """A mean validation score, which is NaN if a seed diverged."""

    metric: str
    value: float

    @property
    def error(self) -> float:
        """Lower is better: the MAE, or the percentage of wrong classes."""
        if math.isnan(self.value):
            return math.inf
        return 100 - self.value if self.metric == "val_accuracy" else self.value

    @property
    def merit(self) -> float:
        """Higher is better: the accuracy, or minus the MAE."""
        return 100 - self.error if self.metric == "val_accuracy" else -self.error


def validation(job: Job, results: Sequence[Result]) -> Score | None:
    """The mean over seeds, or ``None`` if the experiment validates nothing."""
    trained_k = job.settings.get("experiment.k")  # cliques that were tested at other sizes too
    rows = [row for result in results for row in result.rows if row["metric"] in METRICS]
    values = [row["value"] for row in rows if trained_k in (None, row.get("k", trained_k))]
    return Score(rows[0]["metric"], fmean(values)) if values else None


def standings(stored: Sequence[tuple[Job, list[Result]]]) -> list[str]:
    """For each job on one data set: ``best`` or ``rival`` if jobs differ from it in tunable settings only, else empty.

    Each model file has its own best, so that a control or an ablation is never chosen in its model's place. A job with
    a missing or diverged seed cannot be the best.
    """
    contests, errors = defaultdict(list), {}
    for place, (job, results) in enumerate(stored):
        if score := validation(job, results):
            problem = {key: value for key, value in job.settings.items() if not key.startswith(TUNABLE)}
            model_file = results[0].provenance.get("model_file", job.model)
            contests[digest([job.model, model_file, job.axes, problem | {"infer": None}])].append(place)
            errors[place] = score.error if len(results) == len(job.seeds) else math.inf
    found = [""] * len(stored)
    for places in contests.values():
        tried = {digest([(k, v) for k, v in stored[p][0].settings.items() if k.startswith(TUNABLE)]) for p in places}
        best = min(places, key=errors.__getitem__)
        for place in places if len(tried) > 1 else ():
            found[place] = "best" if place == best and errors[best] < math.inf else "rival"
    return found


def swept(rows: pd.DataFrame) -> bool:
    return bool((rows["standing"] != "").any())


def validation_cell(rows: pd.DataFrame, metric: str) -> str:
    """One job's validation score in a test metric, over seeds; marked if the job is the best."""
    own = rows[rows["metric"] == f"val_{metric}"]
    if own.empty:
        return ""
    return mean_and_spread(own.groupby("seed")["value"].mean(skipna=False)) + mark(own)


def mark(rows: pd.DataFrame) -> str:
    return " (best)" if (rows["standing"] == "best").any() else ""


def chosen_notes(tested: pd.DataFrame) -> list[str]:
    return [
        f"Chosen from the data for {label(model, variant)}, trained on {train}: {'; '.join(own['chosen'].unique())}"
        for model, variant, rows in by_model(tested[tested["chosen"] != ""])
        for train, own in rows.groupby("train")
    ]
