"""From a composed config to stored results.

An experiment is a module with one function, ``plan(config) -> Plan``. It checks the config, loads the data, and says
what determines the results and how to compute them. A process calls it once for each job.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from crossres.experiments.provenance import provenance
from crossres.nn.checks import check_choice, check_number
from crossres.nn.registry import Unsuited
from crossres.store import Job, Result, Store
from crossres.training.training import Watch

Config = dict[str, Any]

MODULES = {
    "demo": "protocol",
    "table1": "protocol",
    "table1_tuning": "protocol",
    "ladder": "protocol",
    "qm9": "protocol",
    "beads": "protocol",
    "rna": "protocol",
    "shapes": "protocol",
    "deflection": "deflection",
    "sbm": "sbm",
    "torus": "torus",
    "cliques": "protocol",
    "theory": "theory",
    "fgsd": "fgsd",
}


class NotApplicable(ValueError):
    """A point of the grid that the data does not allow. The sweep leaves it out."""


@dataclass(frozen=True)
class Plan:
    """A checked job. A sweep holds all its plans, which share their data and prepare nothing until they run.

    Attributes:
        run: Computes some seeds. Each result is stored as it is yielded.
        reads: The dotted keys, and prefixes such as ``"model."``, that have an effect on this job.
    """

    job: Job
    run: Callable[[list[int], Store, Watch], Iterator[Result]]
    reads: tuple[str, ...]


def plan_of(config: Config) -> Plan:
    """The config's plan. Null settings are left out, so that a new option does not rename stored results."""
    check_choice("experiment.name", config["experiment"]["name"], MODULES)
    module = import_module(f"crossres.experiments.{MODULES[config['experiment']['name']]}")
    try:
        plan: Plan = module.plan(config)
    except Unsuited as reason:
        raise NotApplicable(str(reason)) from reason
    settings = {key: value for key, value in plan.job.settings.items() if value is not None}
    return replace(plan, job=replace(plan.job, settings=settings))


def flatten(config: Mapping[str, Any], prefix: str = "") -> Config:
    """Nested values under dotted keys. Whole floats become integers, so that ``1`` and ``1.0`` name one result."""
    flat: Config = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": _plain(value)}
    return flat


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def without(values: Mapping[str, Any], keys: Iterable[str]) -> Config:
    return {key: value for key, value in values.items() if key not in keys}


def seeds_of(config: Config) -> list[int]:
    seeds = config["seed"] if isinstance(config["seed"], list) else [config["seed"]]
    if not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise ValueError(f"seed must be a whole number in [0, 2^32), or a list of them, not {config['seed']!r}")
    return sorted(set(seeds))


def numbers(config: Config, key: str, high: float) -> list[Any]:
    """The list ``experiment.<key>``, checked."""
    values = config["experiment"][key]
    if not isinstance(values, list) or not values:
        raise ValueError(f"experiment.{key} must be a list of numbers, not {values!r}")
    for value in values:
        check_number(f"each of experiment.{key}", value, high=high)
    return _plain(values)


def execute(plan: Plan, store: Store, origin: Config, watch: Watch) -> None:
    """Compute and store the job's seeds that are not finished yet. The caller has claimed them.

    ``origin`` joins each result's provenance.
    """
    if pending := store.pending(plan.job):
        started = time.perf_counter()
        for result in plan.run(pending, store, watch):
            facts = origin | provenance() | {"seconds": time.perf_counter() - started}
            store.save(plan.job, replace(result, provenance=facts | result.provenance))
            if result.diverged:
                print(f"{plan.job.label}: seed {result.seed} diverged", file=sys.stderr)
            started = time.perf_counter()
