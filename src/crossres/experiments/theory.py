"""Measured against predicted rates, on the paper's worked examples."""

from collections.abc import Iterator

from crossres.experiments.job import Config, seeds_of
from crossres.experiments.theory_cases import CASES
from crossres.nn.network import check_choice
from crossres.store import Job, Result, Store

REVISION = 1


def plan(config: Config) -> Job:
    name, seeds = config["experiment"]["case"], seeds_of(config)
    check_choice("experiment.case", name, CASES)
    return Job("theory", name, "ltf", {"revision": REVISION}, seeds if CASES[name].random else [0])


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    for seed in seeds:
        rows = [
            {"series": series, "scale": float(scale), "metric": "distance", "value": float(value), "unit": ""}
            for scale, values in CASES[config["experiment"]["case"]].measure(seed)
            for series, value in values.items()
        ]
        yield Result(seed, rows)
