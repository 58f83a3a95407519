"""Graph classification by FGSD features, beside a control and graph kernels, under two protocols."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch_geometric.data import Data
from tqdm import tqdm

from crossres.datasets.tu import load_tu, read_tu
from crossres.experiments.fgsd_kernels import FEATURES, Matrices
from crossres.experiments.fgsd_svm import KernelSVM
from crossres.experiments.job import Config, NotApplicable, Plan, Watch, flatten, seeds_of, without
from crossres.nn.checks import check_count
from crossres.store import Job, Result, Store

REVISION = 1  # raise it when the same settings would give other numbers
COUNTS = {"folds": 2, "inner_folds": 2, "tuning_passes": 1, "tuning_seed": 0, "nested_seeds": 0}


class GraphClasses(NamedTuple):
    name: str
    graphs: list[Data]
    labels: np.ndarray
    checksum: str


def plan(config: Config) -> Plan:
    protocol, model = config["experiment"], config["model"]
    _features(model)
    for name, least in COUNTS.items():
        check_count(f"experiment.{name}", protocol[name], least)
    _check_grid("experiment.costs", protocol["costs"])
    for name in model.keys() & {"costs", "gammas", "merge"}:
        _check_grid(f"model.{name}", model[name])

    data = _data(config["data"])
    _, sizes = np.unique(data.labels, return_counts=True)
    if len(sizes) < 2 or sizes.max() < protocol["folds"]:
        raise ValueError(
            f"{data.name} has classes of {sizes.tolist()} graphs: cross-validation needs two classes, "
            f"and one of at least experiment.folds={protocol['folds']}"
        )
    if model["features"] == "grakel" and not find_spec("grakel"):
        raise NotApplicable("the kernel baselines need GraKeL: pip install grakel")
    if sum(graph.num_nodes for graph in data.graphs) > model.get("max_total_nodes", math.inf):
        raise NotApplicable(f"{model['name']} is slow on {data.name}; raise model.max_total_nodes to run it")

    settings = flatten(without(model, ["name", "max_nodes", "max_total_nodes"]), "model.")
    settings |= flatten(without(protocol, ["name"]), "experiment.")
    settings |= {"data.checksum": data.checksum, "revision": REVISION}
    job = Job(protocol["name"], data.name, model["name"], settings, seeds_of(config))
    reads = ("model.", "data.name", "data.kind", "data.path", *(f"experiment.{name}" for name in COUNTS))
    return Plan(job, partial(_run, config), reads if "costs" in model else (*reads, "experiment.costs"))


def _run(config: Config, seeds: list[int], store: Store, watch: Watch) -> Iterator[Result]:
    protocol, model, data = config["experiment"], config["model"], _data(config["data"])
    costs, gammas = model.get("costs", protocol["costs"]), model.get("gammas", [None])
    svm = KernelSVM(_features(model)(data.graphs), data.labels, costs, gammas)
    folds, everything = protocol["folds"], np.arange(len(data.labels))
    choice, tuned = svm.choose(everything, folds, protocol["tuning_passes"], protocol["tuning_seed"])
    for seed in tqdm(seeds, desc=f"{data.name} {model['name']}", unit="shuffle", disable=None):
        scores = {"plain": (svm.plain(choice, folds, seed), tuned)}
        if seed < protocol["nested_seeds"]:
            scores["nested"] = svm.nested(folds, protocol["inner_folds"], seed)
        rows = [
            {"protocol": name, "metric": metric, "value": value, "unit": "%"}
            for name, pair in scores.items()
            for metric, value in zip(("accuracy", "val_accuracy"), pair, strict=True)
        ]
        yield Result(seed, rows, provenance={"plain_choice": choice._asdict()})


def _features(model: Config) -> Callable[[list[Data]], Matrices]:
    if model.get("features") not in FEATURES:
        raise ValueError(
            f"experiment=fgsd cannot use {model.get('name')}; choose model=svm/NAME, with NAME from harmonic, "
            "biharmonic, counts, wl, graphlet, random_walk, multiscale"
        )
    options = without(model, ["name", "features", "costs", "gammas", "max_total_nodes"])
    try:
        inspect.signature(FEATURES[model["features"]]).bind([], **options)
    except TypeError as error:
        raise ValueError(f"the settings of {model['name']} do not fit it: {error}") from None
    return partial(FEATURES[model["features"]], **options)


def _check_grid(name: str, values: object) -> None:
    kinds, words = ((int,), "whole numbers") if name == "model.merge" else ((int, float), "numbers")
    if not (values and isinstance(values, list) and all(type(v) in kinds and 0 < v < math.inf for v in values)):
        raise ValueError(f"{name} must be a list of positive {words}, not {values!r}")


def _data(data: Config) -> GraphClasses:
    if data.get("kind") != "tu" or not (data["name"] or data.get("path")):
        raise ValueError("experiment=fgsd needs a TU set: data=tu with data.name=NAME or data.path=FOLDER")
    if not data.get("path"):
        return _downloaded(str(data["name"]))
    path = Path(str(data["path"])).expanduser()
    return _described(str(data["name"] or path.resolve().stem), read_tu(path))


@lru_cache(maxsize=3)
def _downloaded(name: str) -> GraphClasses:
    return _described(name, load_tu(name))


def _described(name: str, graphs: list[Data]) -> GraphClasses:
    labels = np.array([graph.y.item() for graph in graphs])
    checksum = hashlib.sha256(labels.tobytes())
    for graph in graphs:
        checksum.update(np.append(graph.edge_index.numpy(), [graph.num_nodes, graph.num_edges]).tobytes())
    return GraphClasses(name, graphs, labels, checksum.hexdigest()[:16])
