"""Measured against predicted rates, on the paper's worked examples."""

from collections.abc import Iterator
from functools import partial

from crossres.experiments.job import Config, Plan, Watch, seeds_of
from crossres.experiments.theory_cases import CASES, Case
from crossres.nn.checks import check_choice
from crossres.store import Job, Result, Store

REVISION = 1


def plan(config: Config) -> Plan:
    name, seeds = config["experiment"]["case"], seeds_of(config)
    check_choice("experiment.case", name, CASES)
    job = Job("theory", name, "ltf", {"revision": REVISION}, seeds if CASES[name].random else [0])
    return Plan(job, partial(_run, CASES[name]), ("experiment.case",))


def _run(case: Case, seeds: list[int], store: Store, watch: Watch) -> Iterator[Result]:
    for seed in seeds:
        rows = [
            {"series": series, "scale": float(scale), "metric": "distance", "value": float(value), "unit": ""}
            for scale, values in case.measure(seed)
            for series, value in values.items()
        ]
        yield Result(seed, rows)
