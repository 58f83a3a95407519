import math
import shlex

import pandas as pd
import pytest
import yaml

from crossres.cli import main
from crossres.reporting.choices import standings
from crossres.store import Job, Result

pytestmark = pytest.mark.usefixtures("undrawn")


def test_validation_alone_marks_the_best_and_its_overrides_repeat_it(toy, capsys, tmp_path):
    assert toy.run("logger=none", "trainer.lr=0.001,0.02,0.1") == 0
    lines = capsys.readouterr().out.splitlines()
    (marked,) = (line for line in lines if "(best)" in line)
    assert "trainer.lr=0.02" in marked and "1.80 ± 0.71 (best)" in marked
    assert main([*shlex.split(lines[-1])[1:], "logger=none", f"output_dir={tmp_path / 'again'}"]) == 0
    swept, again = (pd.read_csv(folder / "results.csv") for folder in (toy.folder, tmp_path / "again"))
    assert again["value"].tolist() == swept.query("variant == 'trainer.lr=0.02'")["value"].tolist()


def test_only_complete_jobs_on_one_problem_compete():
    def stored(rate, value, split=0, train="high", seeds=(0,), **provenance):
        job = Job("toy", "toy", "gcn", {"trainer.lr": rate, "data.split_seed": split}, list(seeds), {"train": train})
        return job, [Result(0, [{"metric": "val_mae", "value": value}], provenance=provenance)]

    rivals = [stored(1, math.nan), stored(2, 1, seeds=(0, 1)), stored(3, 5), stored(4, 6)]
    others = [stored(5, 1, split=1), stored(6, 1, train="low"), stored(7, 1, model_file="gcn_mass")]
    assert standings(rivals + others) == ["rival", "rival", "best", "rival", "", "", ""]


@pytest.mark.parametrize(("metric", "direction"), [("mae", "maximize"), ("accuracy", "minimize")])
def test_optuna_follows_the_validation_score(toy, capsys, metric, direction):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    toy.metric = metric
    sweeper = [f"hydra.sweeper.{setting}" for setting in ("n_trials=4", "sampler.seed=0", f"direction={direction}")]
    assert toy.run("logger=none", "hydra/sweeper=optuna", "trainer.lr=tag(log,interval(1e-4,1.0))", *sweeper) == 0
    best = min(toy.trained, key=lambda rate: abs(math.log(rate / 0.01)))
    found = yaml.safe_load(next(toy.folder.rglob("optimization_results.yaml")).read_text())
    assert len(set(toy.trained)) == 4 and found["best_params"] == {"trainer.lr": best}
    assert f"trainer.lr={best}" in capsys.readouterr().out.splitlines()[-1]
    assert pd.read_csv(toy.folder / "results.csv")["variant"].nunique() == 4
