"""Figure 12: node classification after each node has become a clique of ``k``."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import torch
from tqdm import tqdm

from crossres.datasets.citation import CitationGraph, load_citation
from crossres.datasets.synthetic import expand_cliques
from crossres.experiments.job import Config, NotApplicable, flatten, seeds_of
from crossres.experiments.trained import model_settings
from crossres.nn.closed_form import ClosedForm
from crossres.nn.graphs import Graphs
from crossres.nn.network import Inputs, Model, Network, check_count
from crossres.nn.registry import ARCHITECTURES
from crossres.nn.resolvnet import ResolvNet, laplacian_norm
from crossres.nn.sparse import SparseMatrix
from crossres.store import Job, Result, Store
from crossres.training.checkpoint import Blueprint
from crossres.training.settings import Settings

REVISION = 1
TRAINER = ("max_epochs", "optimizer", "lr", "weight_decay", "patience")


def plan(config: Config) -> Job:
    experiment, name = config["experiment"], config["model"]["name"]
    for k in [experiment["k"], *(experiment["transfer_to"] or [])]:
        check_count("experiment.k", k)
    data, trainer = _data(config), asdict(Settings(**config["trainer"]))
    if isinstance(_blueprint(config, data).build().network, ClosedForm):
        raise NotApplicable(f"{name} cannot classify nodes")
    settings = model_settings(_model(config)) | flatten({"trainer": {key: trainer[key] for key in TRAINER}})
    settings |= {f"experiment.{key}": experiment[key] for key in ("test", "transfer_to")}
    settings |= {"data.checksum": data.checksum, "revision": REVISION}
    axes = {"k": experiment["k"]}
    if experiment["transfer_to"]:  # the rows then hold the k that was tested
        settings["experiment.k"], axes = experiment["k"], {}
    return Job("cliques", config["data"]["name"], name, settings, seeds_of(config), axes)


def _data(config: Config) -> CitationGraph:
    if "file" not in config["data"]:
        raise ValueError("cliques needs a citation graph; choose data from cora, citeseer, cora_2708")
    return load_citation(config["data"]["file"])


def _model(config: Config) -> Config:
    """A setting that maps each ``k`` to a value takes that of the nearest ``k``."""
    k, model = config["experiment"]["k"], dict(config["model"])
    for name, value in model.items():
        if isinstance(value, dict) and all(isinstance(key, int) for key in value):
            model[name] = value[min(value, key=lambda key: abs(key - k))]
    pools = "readout" in model or issubclass(ARCHITECTURES.get(model.get("architecture", ""), Model), Network)
    return model | {"readout": "none"} if pools else model


def _blueprint(config: Config, data: CitationGraph) -> Blueprint:
    return Blueprint(_model(config), data.features.shape[1], int(data.labels.max()) + 1)


def expanded(data: CitationGraph, k: int, conserve_weight: bool = False) -> Graphs:
    """Copies share their node's features, and so also its input dropout."""
    graph = expand_cliques(data.graph, k, 1 / k if conserve_weight else 1)
    return replace(Graphs.large(graph), x=replace(SparseMatrix.from_coo(data.features), repeat=k))


def run(config: Config, seeds: list[int], store: Store) -> Iterator[Result]:
    from crossres.training.loop import fit  # Lightning takes seconds to import
    from crossres.training.node_level import NodeClassifier, Nodes

    experiment, data, settings = config["experiment"], _data(config), Settings(**config["trainer"])
    blueprint, trained_k, transfer = _blueprint(config, data), experiment["k"], experiment["transfer_to"]
    template, tested = blueprint.build().network, transfer or [trained_k]
    if transfer and isinstance(template, ResolvNet):
        template.norm = laplacian_norm(expanded(data, trained_k, True)).item()
    inputs = {k: _single(template.prepare(expanded(data, k, bool(transfer)))) for k in {trained_k, *tested}}

    def nodes(model: Model, originals: np.ndarray, k: int, every_copy: bool = False) -> Nodes:
        """Without dropout a node's copies all get one output, so the first stands for the rest."""
        shares = torch.tensor([1.0] * k if every_copy else [1.0, k - 1][:k]) / (k * len(originals))
        index = torch.as_tensor(originals) + len(data.labels) * torch.arange(len(shares)).unsqueeze(-1)
        labels, weights = data.labels[originals].repeat(len(shares)), shares.repeat_interleave(len(originals))
        return Nodes(model.restrict(inputs[k], index.flatten()), labels, weights)

    measured = {"val_accuracy": "tune"} | ({"accuracy": "test"} if experiment["test"] else {})
    label = f"{config['model']['name']} on {config['data']['name']}, k={trained_k}"
    for seed in tqdm(seeds, label, leave=False, disable=None):
        model, split = blueprint.build(seed).network, data.split(seed)
        train, stop = nodes(model, split["train"], trained_k, every_copy=True), nodes(model, split["stop"], trained_k)
        module = NodeClassifier(model, train, stop, settings)
        torch.manual_seed(seed)
        fit(module, torch.device("cpu"), label=None)
        model.eval().load_state_dict(module.best)
        diverged = not np.isfinite(module.history["train_loss"]).all()
        with torch.no_grad():
            rows = [
                {"k": k, "metric": metric, "value": nodes(model, split[part], k).measure(model)[1], "unit": "%"}
                for k in tested
                for metric, part in measured.items()
            ]
        yield Result(seed, [row | {"value": math.nan} for row in rows] if diverged else rows, module.history, diverged)


def _single(inputs: Inputs) -> Inputs:
    """Dense float64 inputs in float32."""
    return {name: v.float() if torch.is_tensor(v) and v.is_floating_point() else v for name, v in inputs.items()}
