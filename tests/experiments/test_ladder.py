"""Users' graphs, with targets on graphs or nodes, at any levels."""

import sys
from types import FunctionType, ModuleType, SimpleNamespace
from uuid import uuid4

import networkx as nx
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx, grid, remove_self_loops

import crossres
from crossres.datasets.graph_copies import graph_copy_labels
from crossres.datasets.user_graphs import checked
from crossres.experiments.grid import Grid
from crossres.experiments.trained import Setup
from crossres.nn import LTFRes
from crossres.store import Store
from crossres.training.checkpoint import Checkpoint
from crossres.training.data_module import LadderDataModule

pytestmark = pytest.mark.usefixtures("undrawn")
BASE = ["experiment=ladder", "data=graphs", "logger=none", "seed=0", "model=ltf_res", "trainer.accelerator=cpu"]
NODES = ["data.predict=nodes", "data.task=classification"]
SHORT = "trainer.max_epochs=4"


@pytest.fixture
def source(monkeypatch):
    """The override that makes some graphs, or a function, the data."""

    def source(given):
        module = ModuleType(f"graphs_{uuid4().hex}")
        module.load = given if isinstance(given, FunctionType) else lambda: given
        monkeypatch.setitem(sys.modules, module.__name__, module)
        return f"data.source={module.__name__}.load"

    return source


def plane(side=24, noise=1.5):
    """A grid whose halves are the classes -1 and 7, which the noisy features show."""
    edges, pos = grid(side, side)
    half = (pos[:, torch.randint(2, ())] >= side / 2).long()
    x = torch.eye(2)[half] + noise * torch.randn(side**2, 2)
    return Data(x, remove_self_loops(edges)[0], y=8 * half - 1, pos=pos)


def weighed(count=80):
    """Graphs whose two targets are sums of their features, a thousandfold apart."""
    graphs = [plane(3 + number % 3) for number in range(count)]
    return [graph.update({"y": graph.x.sum(0, keepdim=True) * torch.tensor([1, 1000])}) for graph in graphs]


def scores(results, metric="accuracy"):
    return results.query("metric == @metric").groupby("infer")["value"].mean()


def checkpoint(folder, seed=0):
    return next(folder.rglob(f"seed-{seed}.ckpt"))


def test_trained_coarse_a_filter_network_labels_the_fine_graph(run, source, tmp_path):
    data = source(lambda side: graph if side == 40 else None)
    graph = plane(40)
    arguments = [data, "+data.side=40", *NODES, "coarsening.keep=[0.5]", "protocol.train=0.1", "trainer.max_epochs=40"]
    results = run(*arguments, base=BASE)
    assert set(results["train"]) == {0.1} and set(results["infer"]) == {"high", "0.5", "0.1"}
    assert scores(results).min() > 88  # a node's own features give 68%
    store, trained = Store(tmp_path / "out"), Checkpoint.load(checkpoint(tmp_path))
    facts = store.results(store.jobs()[0])[0].provenance
    assert facts["chosen"] == {"model.time_scale": trained.blueprint.model["time_scale"]}
    assert facts["shares"] == pytest.approx({"high": 1, "0.5": 0.5, "0.1": 0.1}, rel=0.1)
    test = np.random.default_rng(0).permutation(1600)[:320]
    right = crossres.predict(checkpoint(tmp_path), graph) == graph.y.numpy()
    assert 100 * right[test].mean() == pytest.approx(scores(results)["high"])


def test_the_chosen_scale_follows_the_graphs_units(run, source):
    graph, settings = plane(), [*NODES, SHORT, "data.name=plane"]
    scaled = graph.clone().update({"edge_weight": torch.full((graph.num_edges,), 1e4)})
    expected = run(source(graph), *settings, base=BASE)
    np.testing.assert_allclose(
        run(source(scaled), *settings, base=BASE, out="scaled")["value"], expected["value"], atol=2
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_coarse_node_learns_from_training_nodes_alone(run, source, tmp_path, task):
    graph, part = plane(), torch.randint(4, (576,))
    graph.update({f"{name}_mask": part == number for number, name in enumerate(["train", "val", "test"])})
    destroyed = graph.clone().update({"y": graph.y.where(part == 0, 6 - graph.y)})
    settings = ["data.predict=nodes", f"data.task={task}", "protocol.train=0.1", "trainer.max_epochs=8"]
    run(source(graph), *settings, base=BASE, out="whole")
    run(source(destroyed), *settings, base=BASE, out="destroyed")
    whole, blind = (Checkpoint.load(checkpoint(tmp_path / name)).history for name in ("whole", "destroyed"))
    assert whole["train_loss"] == blind["train_loss"] and whole["val_loss"] != blind["val_loss"]


@pytest.mark.parametrize("loss", ["l1", "mse", "huber"])
def test_regression_learns_each_column_in_its_own_unit(run, source, tmp_path, loss):
    graphs = weighed()
    settings = ["model.readout=signed_mass", f"trainer.loss={loss}", "trainer.max_epochs=25", "protocol.infer=[high]"]
    results = run(source(graphs), *settings, base=BASE)
    y = torch.cat([graph.y for graph in graphs]).numpy()
    guess = np.abs(y - np.median(y, 0)).mean(0)
    assert scores(results, "mae_0")["high"] < 0.2 * guess[0] and scores(results, "mae_1")["high"] < 0.2 * guess[1]
    errors = np.abs(crossres.predict(checkpoint(tmp_path), Batch.from_data_list(graphs)) - y)
    assert errors[np.random.default_rng(0).permutation(80)[:16]].mean() == pytest.approx(scores(results, "mae")["high"])


def test_the_best_epoch_is_restored_and_patience_ends_each_seed(run, source, tmp_path):
    noise = [graph.update({"y": torch.randn(1)}) for graph in weighed(40)]
    results = run(source(noise), "seed=[0,1,2]", "trainer.max_epochs=60", "trainer.patience=5", base=BASE)
    for seed, score in results.query("metric == 'val_mae'").set_index("seed")["value"].items():
        losses = Checkpoint.load(checkpoint(tmp_path, seed)).history["val_loss"]
        assert score == pytest.approx(min(losses), rel=1e-4) and len(losses) == np.argmin(losses) + 6 < 60


@pytest.mark.parametrize("model", [["model=ltf_res"], ["model=gcn", "model.dropout=0.3"]])
def test_small_and_large_graphs_with_labelled_nodes_train_alike_alone_and_stacked(run, source, model):
    settings = [
        source([plane(side) for side in (5, 6, 24, 7, 8, 23, 9, 10)]),
        *NODES,
        *model,
        SHORT,
        "trainer.batch_size=3",
    ]
    stacked = run(*settings, "seed=[0,1]", base=BASE, out="stacked").query("seed == 1")
    assert_frame_equal(run(*settings, "seed=1", base=BASE), stacked.reset_index(drop=True), atol=0.5)


def test_mixtures_and_stages_show_the_levels_that_they_name(run, source, monkeypatch):
    data, seen, step = source(weighed(20)), [], LadderDataModule.step
    monkeypatch.setattr(LadderDataModule, "step", lambda *args: seen.append(args[1:3]) or step(*args))
    settings = [data, SHORT, "trainer.batch_size=20", "protocol.train=[0.3,high]"]
    assert set(run(*settings, base=BASE).query("metric == 'val_mae'")["infer"]) == {"0.3", "high"}
    assert [levels for purpose, levels in seen if purpose == "train"] == [("0.3", "high")] * 4
    seen.clear()
    assert set(run(*settings, "protocol.stages=[3,1]", base=BASE)["train"]) == {"0.3+high", "0.3>high"}
    assert [levels for purpose, levels in seen if purpose == "train"] == [("0.3",)] * 3 + [("high",)]


def test_graphs_past_a_models_budget_are_prepared_anew_with_the_same_result(run, source, monkeypatch):
    sizes, prepare = [], LTFRes.prepare
    monkeypatch.setattr(LTFRes, "prepare", lambda model, graphs: sizes.append(len(graphs.x)) or prepare(model, graphs))
    settings = [source([plane(side) for side in range(23, 29)]), *NODES, SHORT, "protocol.infer=high"]
    kept, once = run(*settings, base=BASE, out="kept"), len(sizes)
    monkeypatch.setattr(LTFRes, "kept_nodes", 600)
    assert_frame_equal(run(*settings, base=BASE), kept, check_exact=True)
    assert once == 6 and len(sizes) > 3 * once


def test_a_function_brings_finer_and_coarser_levels(run, source):
    graph = plane(12, noise=0.1)
    fine, coarse = plane(24), crossres.coarsen(graph, torch.arange(144) // 2)
    fine.parent = torch.arange(144).view(12, 12).repeat_interleave(2, 0).repeat_interleave(2, 1).flatten()
    fine.update({"x": graph.x[fine.parent], "y": None, "node_weight": torch.full((576,), 0.25)})
    levels = {"high": graph, "fine": fine, "pairs": coarse.graph.update({"cluster": coarse.cluster})}
    found = scores(run(source(levels), *NODES, "trainer.max_epochs=30", base=BASE))
    assert set(found.index) == set(levels) and found.min() > 90


def test_watching_every_level_changes_nothing(source, tmp_path):
    from pytorch_lightning.loggers.logger import DummyLogger

    arguments = [*BASE, source(weighed(30)), "model.dropout=0.2", "trainer.max_epochs=12", "trainer.patience=2"]
    setup, logged, logger = Setup(Grid(arguments).config(arguments)), {}, DummyLogger()
    logger.log_metrics = lambda metrics, step: logged.update({(key, step): value for key, value in metrics.items()})
    unwatched, watched = (
        [Checkpoint.load(path) for path in next(setup.trainings())[0].checkpoints([0, 1], tmp_path / name, watch)]
        for name, watch in [("unwatched", lambda seeds: None), ("watched", lambda seeds: logger)]
    )
    for one, other in zip(unwatched, watched, strict=True):
        torch.testing.assert_close(one.state, other.state, rtol=0, atol=0)
        assert one.history == {key: other.history[key] for key in one.history} and one.trials == other.trials
        assert logged[f"seed_{one.seed}/val_mae/0.2", 0] == other.history["val_mae/0.2"][0] > 0


def test_folds_test_every_graph_once_and_give_one_row(run, tmp_path):
    sizes, folder = np.tile([3, 6], 10), tmp_path / "PATHS"
    folder.mkdir()
    owner = np.repeat(np.arange(20), sizes)
    links = np.flatnonzero(np.diff(owner) == 0) + 1
    tables = {
        "A": np.c_[links, links + 1],
        "graph_indicator": owner + 1,
        "graph_labels": sizes,
        "node_labels": sizes[owner],
    }
    for name, table in tables.items():
        np.savetxt(folder / f"PATHS_{name}.txt", table, "%d", ", ")
    arguments = [
        *BASE,
        "data=tu",
        f"data.path={folder}",
        "data.folds=4",
        "trainer.max_epochs=8",
        "coarsening.keep=[0.5]",
    ]
    results = run(base=arguments)
    assert results.query("metric == 'accuracy'")["infer"].sort_values().tolist() == ["0.5", "high"]
    assert scores(results)["high"] > 80 and len(list(tmp_path.rglob("*.ckpt"))) == 4
    setup = Setup(Grid(arguments[:1]).config([each for each in arguments if each != "data=graphs"]))
    assert sorted(np.concatenate([split.test for split in setup.splits])) == list(range(20))
    assert setup.blueprint.in_channels == 2


def renumbered(graph):
    order = torch.randperm(graph.num_nodes)
    edges = order.argsort()[graph.edge_index][:, torch.randperm(graph.num_edges)]
    return Data(graph.x[order], edges, y=graph.y, pos=None if graph.pos is None else graph.pos[order])


def test_copies_are_the_isomorphic_graphs():
    atlas = [from_networkx(g).update({"x": torch.ones(len(g), 1)}) for g in nx.graph_atlas_g()[1:209]]
    labels = graph_copy_labels(checked([*atlas, *map(renumbered, atlas)], "atlas")).reshape(2, -1)
    assert (labels[0] == labels[1]).all() and len(set(labels[0])) == len(atlas)


def test_predict_judges_each_graphs_level(run, source, tmp_path):
    graphs = weighed(20)
    finer = [plane(9).update({"y": graph.y}) for graph in graphs]
    run(source({"high": graphs, "fine": finer}), "model=gcn", "coarsening.keep=[0.3]", SHORT, base=BASE)
    expected = crossres.predict(checkpoint(tmp_path), graphs)
    np.testing.assert_allclose(crossres.predict(checkpoint(tmp_path), DataLoader(graphs, 8)), expected)
    with pytest.raises(ValueError, match=r"graph 20 seems to be at the level 0\.3"):
        crossres.predict(checkpoint(tmp_path), [*graphs, crossres.coarsen(graphs[2], keep=0.3).graph])
    with pytest.raises(ValueError, match="graph 0 seems to be at the level fine"):
        crossres.predict(checkpoint(tmp_path), finer)
    assert crossres.predict(checkpoint(tmp_path), finer, resolution="high").shape == (20, 2)


def test_copies_and_groups_stay_on_one_side(source):
    originals = weighed(20)
    graphs = [renumbered(g).update({"family": n // 2, "id": i}) for i in range(3) for n, g in enumerate(originals)]
    for extra, size in [([], 1), (["data.group=family"], 2), (["data.group=family", "data.folds=3"], 2)]:
        arguments = [*BASE, source(graphs), *extra]
        for split in Setup(Grid(arguments).config(arguments)).splits:
            parts = [set(part % 20 // size) for part in (*split.train_val(0), split.test)]
            assert all(parts) and sum(map(len, parts)) == 20 // size


class Spatial(torch.nn.Module):
    def __init__(self, out_channels):
        super().__init__()
        self.out, self.calls = torch.nn.LazyLinear(out_channels), CALLS
        self.embedding = torch.nn.Embedding(100, out_channels)

    def forward(self, x, pos, kind, edge_attr, edge_index, y=None):
        self.calls.append(SimpleNamespace(pos=pos, kind=kind, edge_attr=edge_attr.clone(), edge_index=edge_index, y=y))
        edge_attr.zero_()
        return self.out(pos) + self.embedding(x)


CALLS = []


def test_a_module_gets_what_it_names_at_every_level_but_no_targets(run, source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spatial", sys.modules[__name__])
    (tmp_path / "model").mkdir()
    (tmp_path / "model/spatial.yaml").write_text("name: spatial\n_target_: spatial.Spatial\n")
    graph = plane(10)
    graph.update(
        {"x": torch.arange(100), "kind": torch.arange(100), "edge_attr": torch.full((graph.num_edges, 2), 3.0)}
    )
    run(f"--config-dir={tmp_path}", "model=spatial", source(graph), *NODES, SHORT, base=BASE)
    assert {len(call.pos) for call in CALLS} == {100, 50, 20}
    for call in CALLS:
        assert call.y is None and (graph.pos[call.kind] - call.pos).norm(dim=1).max() < 3
        torch.testing.assert_close(call.edge_attr, torch.full((call.edge_index.shape[1], 2), 3.0))


def masked(**masks):
    return plane(4).update({f"{name}_mask": torch.arange(16) % 4 == part for name, part in masks.items()})


@pytest.mark.parametrize(
    ("make", "overrides", "message"),
    [
        (lambda: plane(60), [*NODES, "model=mpnn_res"], "mpnn_res takes graphs of up to 3000 nodes, but one has 3600"),
        (plane, [*NODES, "model=sag"], "cannot predict for nodes"),
        (plane, [*NODES, "model=ltf_sharp"], "needs molecules"),
        (plane, [*NODES, "+data.sied=3"], "unexpected keyword argument 'sied'"),
        (plane, [*NODES, "trainer.batch_size=3"], "trainer.batch_size has no effect"),
        (plane, [*NODES, "model.readout=sum"], "model.readout has no effect"),
        (plane, [*NODES, "+trainer.patiense=3"], "no setting trainer.patiense"),
        (plane, [*NODES, "trainer.loss=mse"], "choose from cross_entropy"),
        (plane, [*NODES, "protocol.train=low"], "has no level low"),
        (plane, [*NODES, "coarsening.keep=[2]"], "between 0 and 1"),
        (plane, [*NODES, "protocol.stages=[1,1]"], "a share of the epochs for each"),
        (lambda: [plane(4), plane(5)], [], "set data.predict=nodes"),
        (lambda: masked(train=0, test=0), NODES, "in two of"),
        (lambda: masked(train=0, val=1), NODES, "needs a test_mask"),
        (lambda: masked(train=0, test=1), [*NODES, "data.test_size=0.5"], "data.test_size has no effect"),
        (lambda: weighed(9), ["model=atom_counts", "trainer.lr=0.1"], "trainer.lr has no effect"),
        (plane, [*NODES, "coarsening=sum", "protocol.infer=[high]"], "coarsening has no effect"),
        (lambda: weighed(2) * 10, [], "form 2 groups"),
        (lambda: [g.update({"node_weight": -torch.ones(g.num_nodes)}) for g in weighed(3)], [], "graph 0 of"),
    ],
)
def test_refusals_take_one_line_and_come_before_training(run, source, tmp_path, capsys, make, overrides, message):
    run(source(make), *overrides, base=BASE, status=1)
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1 and not (tmp_path / "out").exists()
