"""From a composed config to stored results.

An experiment is a module with two functions:

- ``plan(config) -> Job`` checks the config, loads the data, and says what determines the results.
- ``run(config, seeds, store) -> Iterator[Result]`` computes those seeds. Each result is stored as it is yielded.
"""

import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from crossres.experiments.provenance import provenance
from crossres.nn.network import check_choice, check_number
from crossres.store import Job, Store

Config = dict[str, Any]

MODULES = {
    "demo": "table1",
    "table1": "table1",
    "deflection": "deflection",
    "sbm": "sbm",
    "torus": "torus",
    "cliques": "cliques",
    "theory": "theory",
    "fgsd": "fgsd",
}


class NotApplicable(ValueError):
    """A point of the grid that the data does not allow. The sweep leaves it out."""


def experiment_of(config: Config) -> ModuleType:
    check_choice("experiment.name", config["experiment"]["name"], MODULES)
    return import_module(f"crossres.experiments.{MODULES[config['experiment']['name']]}")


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


def execute(config: Config, command: str) -> Job:
    """Compute and store the job's seeds that are not finished yet."""
    experiment, store = experiment_of(config), Store(config["output_dir"])
    job = experiment.plan(config)
    job = replace(job, changed=store.announced(job).changed)
    with store.claim(job):
        if pending := store.pending(job):
            started = time.perf_counter()
            for result in experiment.run(config, pending, store):
                facts = provenance(command) | {"seconds": time.perf_counter() - started}
                store.save(job, replace(result, provenance=facts | result.provenance))
                if result.diverged:
                    print(f"{job.label}: seed {result.seed} diverged", file=sys.stderr)
                started = time.perf_counter()
    return job
