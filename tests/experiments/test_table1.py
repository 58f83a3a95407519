import json
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

from crossres.experiments import protocol
from crossres.experiments.grid import Grid
from crossres.experiments.job import MODULES
from crossres.experiments.ladders import load_ladder
from crossres.experiments.trained import Setup
from crossres.store import Store
from crossres.training.checkpoint import Checkpoint
from crossres.training.dense_store import Budget
from crossres.training.task import Task

pytestmark = pytest.mark.usefixtures("undrawn")
CONFIGS = files("crossres.configs")


@pytest.mark.parametrize("experiment", sorted(path.stem for path in (CONFIGS / "experiment").glob("*.yaml")))
def test_every_experiment_composes(experiment):
    grid = Grid([f"experiment={experiment}"])
    for point in (grid.points[0], grid.points[-1]):
        assert grid.config(point)["experiment"]["name"] in MODULES


def test_long_form_and_least_squares(run, small_file):
    results = run("model=atom_counts", "seed=[0,1]")
    assert list(results) == ["dataset", "model", "variant", "train", "infer", "seed", "metric", "value", "unit"]
    assert len(results.query("metric == 'mae'")) == 8
    grid = Grid(["experiment=table1"])
    setup = Setup(grid.config(["experiment=table1", "data=molecules", f"data.path={small_file}", "data.target=energy"]))
    molecules, y = setup.ladder.original.graphs, setup.ladder.original.targets.numpy()
    counts = np.c_[np.add.reduceat(molecules.counts, molecules.starts), np.ones(len(y))]
    train, test = setup.splits[0].train_val(1)[0], setup.splits[0].test
    expected = np.abs(counts[test] @ np.linalg.lstsq(counts[train], y[train])[0] - y[test]).mean()
    np.testing.assert_allclose(results.query("metric == 'mae' and seed == 1")["value"], expected)


@pytest.mark.parametrize("model", ["gcn", "gatv2", "sag_m", "lanczos", "bernnet", "ltf_sharp"])
def test_a_seed_trains_alike_alone_and_stacked(run, model):
    stacked = run(f"model={model}", "protocol=low", "seed=[0,1,2]", "trainer.lr=0.002", out="stacked")
    alone = run(f"model={model}", "protocol=low", "seed=1", "trainer.lr=0.002", out="alone")
    np.testing.assert_allclose(stacked.query("seed == 1")["value"], alone["value"], rtol=2e-3)
    assert stacked["value"].nunique() >= 6


def test_splitting_a_stack_for_large_graphs_changes_nothing(run, monkeypatch):
    whole = run("model=gcn", "protocol=low", "seed=[0,1]", out="whole")
    monkeypatch.setattr("crossres.training.dense_store.CPU", Budget(overhead=0, limit=13))
    assert_frame_equal(run("model=gcn", "protocol=low", "seed=[0,1]"), whole, rtol=1e-3)


def test_repeats_exactly_and_skips_what_is_finished(run, monkeypatch):
    first = run("model=ltf_res", "protocol=high", "model.dropout=0.1", "seed=[0,1]")
    assert_frame_equal(
        run("model=ltf_res", "protocol=high", "model.dropout=0.1", "seed=[0,1]", out="again"), first, check_exact=True
    )
    monkeypatch.delattr(protocol, "_scores")
    assert_frame_equal(run("model=ltf_res", "protocol=high", "model.dropout=0.1", "seed=1,0"), first, check_exact=True)


def test_variants_stay_apart(run):
    run("model=gcn", "protocol=low", "model.hidden_channels=8,64")
    results = run("model=gcn_mass", "protocol=low")
    assert set(results["variant"]) == {"", "hidden_channels=8", "readout=mass"}
    results = run("model=gcn", "protocol=low", "trainer.max_epochs=1")
    assert set(results["variant"]) >= {"trainer.max_epochs=1", "trainer.max_epochs=3"}
    assert not results.duplicated(["model", "variant", "train", "infer", "seed", "metric"]).any()


def test_changed_data_is_never_taken_for_the_old(run, small_file, tmp_path):
    other = tmp_path / "other.extxyz"
    other.write_text(small_file.read_text().replace("energy=-", "energy=-1"))
    run("model=atom_counts", "protocol=low")
    results = run("model=atom_counts", "protocol=low", f"data.path={other}")
    assert results["dataset"].str.startswith("small (data ").all() and results["dataset"].nunique() == 2


@pytest.mark.parametrize(("train", "other"), [("high", "low"), ("low", "high")])
def test_training_sees_neither_the_other_resolution_nor_the_test_set(quick, tmp_path, monkeypatch, train, other):
    config = Grid(quick).config([*quick, "model=ltf_sharp", f"protocol={train}"])
    setup, ladder = Setup(config), load_ladder(config["data"])
    honest = Checkpoint.load(next(next(setup.trainings())[0].checkpoints([0], tmp_path / "honest")))
    seen, unseen, tested = ladder.levels[train].graphs, ladder.levels[other].graphs, setup.splits[0].test
    in_test = np.repeat(np.isin(np.arange(len(seen.sizes)), tested), seen.sizes)
    views = {
        train: replace(seen, positions=np.where(in_test[:, None], np.nan, seen.positions)),
        other: replace(unseen, positions=1.5 * unseen.positions),
    }
    targets = ladder.original.targets.index_fill(0, torch.as_tensor(tested), torch.nan)
    levels = {name: replace(level, graphs=views[name], targets=targets) for name, level in ladder.levels.items()}
    monkeypatch.setattr("crossres.experiments.arrangement.load_ladder", lambda data: replace(ladder, levels=levels))
    blind = Checkpoint.load(next(next(Setup(config).trainings())[0].checkpoints([0], tmp_path / "blind")))
    torch.testing.assert_close(blind.state, honest.state, rtol=0, atol=0)
    assert blind.trials[other] != honest.trials[other]


def test_a_diverged_seed_is_named_and_harms_no_other(run, monkeypatch, capsys):
    arguments = ["model=ltf_sharp", "protocol=low", "seed=[0,1,2]"]
    healthy = run(*arguments, out="healthy")
    monkeypatch.setattr(Task, "on_train_start", lambda task: task.stack.values[0].data[1].fill_(torch.nan))
    results = run(*arguments)
    assert_frame_equal(results.query("seed != 1"), healthy.query("seed != 1"), check_exact=True)
    assert results.query("seed == 1")["value"].isna().all()
    printed = capsys.readouterr().out
    assert "1 of 3 diverged" in printed and "Diverged: small ltf_sharp train=low, seeds 1" in printed


def test_other_protocols_share_the_checkpoint(run, tmp_path):
    results = run("model=gcn", "protocol=low,coarsen_first,merge_heavy").query("metric == 'mae'")
    scores = results.set_index(["variant", "infer"])["value"]
    assert scores["coarsen_first=true", "high"] == scores["", "low"] != scores["", "high"]
    assert scores["", "merged"] != scores["", "low"]
    assert len(list(tmp_path.rglob("*.ckpt"))) == 1


def test_a_result_records_what_made_it(run, tmp_path):
    run("model=gcn", "protocol=low")
    record = json.loads(next(tmp_path.glob("out/results/*/seed-0.json")).read_text())["content"]
    assert {"data.checksum", "model.readout", "trainer.lr", "revision"} <= set(record["job"]["settings"])
    assert record["result"]["provenance"]["command"].startswith("crossres run experiment=table1")
    assert not Store(tmp_path / "out").pending(Store(tmp_path / "out").jobs()[0])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model=gcn,gnc", "choose from arma, atom_counts"),
        ("model.hiden_channels=3", "choose from name, architecture, hidden_channels"),
        ("model.readout=mean,maen", "choose from mean, sum, mass"),
        ("trainer.max_epochs=ten", "trainer.max_epochs must be a whole number"),
        ("seed=-1", "seed must be a whole number"),
        ("data.target=enrgy", "only: smiles, energy"),
        ("data.test_size=1500", "60 graphs are too few"),
        ("data.kind=mini", "choose data from qm7, demo"),
        ("~data.split_seed", "needs split_seed"),
        ("logger.mode=onlin", "choose from offline, online"),
        ("experiment=table2", "choose from ablation, beads, cliques"),
    ],
)
def test_mistakes_fail_before_any_training(run, tmp_path, capsys, override, message):
    run("model=gcn", "protocol=low", override, status=1)
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_low_resolution_files_train(run, small_file, tmp_path, capsys):
    import ase.io

    low = load_ladder({"kind": "molecules", "path": str(small_file), "target": "energy", "name": "", "unit": ""})
    molecules, frames = low.levels["low"].graphs, []
    for start, size, energy in zip(molecules.starts, molecules.sizes, low.original.targets[:, 0].tolist(), strict=True):
        counts, positions = molecules.counts[start : start + size], molecules.positions[start : start + size]
        frames.append(ase.Atoms(counts[:, 1:] @ molecules.elements[1:], positions * ase.units.Bohr, info={"y": energy}))
        frames[-1].new_array("n_hydrogens", counts[:, 0].astype(int))
    ase.io.write(tmp_path / "low.extxyz", frames)
    results = run("model=ltf_res", f"data.path={tmp_path / 'low.extxyz'}", "data.target=y")
    assert "cannot train at high resolution" in capsys.readouterr().err
    expected = run("model=ltf_res", "protocol=low", out="full").query("infer == 'low'")
    pd.testing.assert_series_equal(results["value"], expected["value"], check_index=False, rtol=1e-3)
