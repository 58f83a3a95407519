import hashlib

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

from crossres.datasets import citation
from crossres.datasets.synthetic import expand_cliques
from crossres.experiments.grid import Grid
from crossres.experiments.trained import Setup
from crossres.nn import Graphs
from crossres.training.callbacks import Record

BASE = ["experiment=cliques", "data=cora", "logger=none", "seed=0", "trainer.max_epochs=15"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Two communities in the published layout, with a loop and ten nodes outside the largest component."""
    graph = nx.stochastic_block_model([800, 800, 10], [[0.012, 0.001, 0], [0.001, 0.012, 0], [0, 0, 1]], seed=0)
    labels, rng = np.minimum(np.arange(1610) // 800, 1), np.random.default_rng(0)
    words = rng.random((1610, 20)) < np.where(np.arange(20) % 2 == labels[:, None], 0.4, 0.15)
    matrices = {"adj": sparse.triu(nx.to_scipy_sparse_array(graph)) + sparse.eye_array(1610), "attr": words * 1.0}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{k}_{part}": getattr(sparse.csr_array(m), part) for k, m in matrices.items() for part in parts}
    np.savez(path := tmp_path / "graph.npz", labels=labels, **arrays)
    read = citation.read_citation(path, hashlib.sha256(path.read_bytes()).hexdigest())
    assert (*read.original.graphs.sizes, *read.original.graphs.edges) == (1600, 2 * (graph.number_of_edges() - 45))
    monkeypatch.setattr("crossres.experiments.arrangement.load_ladder", lambda data: read)
    return read


def test_splits_and_expansion(data):
    split, graph = data.split, data.original.graphs.graphs[0]
    parts = [*split.train_val(0), split.tuning(0), split.test]
    assert [len(part) for part in parts] == [40, 500, 960, 100]
    assert sorted(np.concatenate(parts)) == list(range(1600))
    assert set(split.train_val(1)[0]) != set(parts[0]) == set(split.train_val(20)[0])
    expanded = nx.Graph(expand_cliques(graph, 3).edge_index.T.tolist())
    assert set(expanded[1600 + 7]) == {7, 3200 + 7}
    assert expanded.number_of_edges() == graph.num_edges // 2 + 3 * 1600


@pytest.mark.parametrize("name", ["resolvnet", "pushnet", "ufgnet", "gcn", "gat", "sage", "lanczos", "bernnet"])
def test_restricting_to_some_nodes_changes_none_of_them(data, name):
    setup = Setup(Grid(BASE).config([*BASE, f"model={name}", "experiment.k=3"]))
    model, graph = setup.blueprint.build().network.eval(), setup.ladder.original.graphs.graphs[0]
    inputs, nodes = model.prepare(Graphs.large(graph)).to(torch.device("cpu")), torch.tensor([5, 1700, 3, 3300])
    torch.testing.assert_close(model(inputs)[1700], model(inputs)[3300])  # so one added copy can answer for all
    with torch.device("meta"):  # a tensor made without its inputs' device now fails, as it would beside a GPU
        restricted = model(model.restrict(inputs, nodes))
        restricted.sum().backward()
    torch.testing.assert_close(restricted, model(inputs)[nodes], atol=1e-4, rtol=1e-4)


def test_early_stopping():
    record, epochs = Record([]), [(50, 1.0), (60, 1.1), (55, 0.9), (60, 1.05), (58, 1.0)]
    assert [record.observe(epoch, *scores) for epoch, scores in enumerate(epochs)] == [True, True, False, True, False]
    assert (record.rank, record.improved_at) == ((60, -1.05), 2)


def test_every_model_learns(data, run):
    results = run("experiment.k=2", "trainer.lr=0.05", "trainer.max_epochs=25", base=BASE)
    assert results["model"].nunique() == 11 and results["value"].min() > 75


def test_tuning_never_reports_test_nodes_and_transfer_trains_once(data, run):
    assert set(run("model=gcn", "experiment.k=1", "experiment.test=false", base=BASE)["metric"]) == {"val_accuracy"}
    results = run(
        "experiment=cliques_transfer",
        "experiment.transfer_to=[1,2]",
        base=[*BASE, "trainer.max_epochs=60", "model.scale=0.1", "model.shift=1"],
        out="transfer",
    )
    assert results["variant"].str.contains("powers=[1]", regex=False).all()
    assert results["k"].tolist() == [1, 1, 2, 2] and results["value"].min() > 75


def test_a_baseline_with_a_bare_config_takes_the_transfer_test(data, run, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/bare.yaml").write_text("name: bare\narchitecture: GCN\n")
    overrides = [
        f"--config-dir={tmp_path}",
        "experiment=cliques_transfer",
        "model=bare",
        "experiment.transfer_to=[1,2]",
    ]
    assert run(*overrides, base=BASE)["k"].tolist() == [1, 1, 2, 2]
