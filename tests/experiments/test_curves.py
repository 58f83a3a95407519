import numpy as np
import pytest

from crossres.training.training import Training


def ends(results, axis, metric):
    """Each model's last value over its first."""
    means = results.query("metric == @metric").pivot_table("value", axis, "model")
    return means.iloc[-1] / means.iloc[0]


def test_deflection_reuses_checkpoints_and_falls_for_ltf(run, tmp_path, monkeypatch):
    table = run("model=ltf_res,gcn", "protocol=high", out="table")
    monkeypatch.delattr(Training, "_train")
    results = run("experiment=deflection", "model=ltf_res,gcn", f"experiment.reuse={tmp_path / 'table'}")
    at_rest = results.query("deflection == 0 and metric == 'mae'")["value"]
    np.testing.assert_allclose(at_rest, table.query("metric == 'mae' and infer == 'high'")["value"])
    left = ends(results, "deflection", "distance")
    assert left["ltf_res"] < 0.02 and left["gcn"] > 0.3


def test_block_models(run, tmp_path):
    base = ["experiment=sbm", "experiment.p_inter=0.005", "experiment.graphs=4", "logger=none", "seed=0"]
    left = ends(run("model=ltf_exp,chebnet", "experiment.p_connect=[0,1]", base=base), "p_connect", "distance")
    assert left["ltf_exp"] < 0.05 < left["chebnet"]
    assert (tmp_path / "out/figures/sbm-example.pdf").stat().st_size > 1000


def test_torus(run):
    base = ["experiment=torus", "experiment.grids=[8,16]", "logger=none", "seed=0"]
    left = ends(run("model=ltf_exp,gcn", base=base), "grid", "node_distance")
    assert left["ltf_exp"] == pytest.approx(0.5, abs=0.1) and left["gcn"] > 1


def test_the_torus_embedding_converges_beyond_float32(run):
    results = run("model=gin", base=["experiment=torus", "experiment.grids=[16,64]", "logger=none", "seed=0"])
    assert ends(results, "grid", "distance")["gin"] == pytest.approx(1 / 16, rel=0.1)
