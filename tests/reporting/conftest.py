import math
from types import SimpleNamespace

import pytest

from crossres.cli import main
from crossres.experiments import theory
from crossres.experiments.job import Plan, seeds_of
from crossres.store import Job, Result


@pytest.fixture
def toy(monkeypatch, tmp_path, undrawn):
    """An experiment with known scores. Validation is best at a rate of 0.01, and the test at 0.1."""
    toy = SimpleNamespace(metric="mae", fail_at=None, folder=tmp_path / "out", trained=[])

    def score(rate, best):
        error = 1 + abs(math.log10(rate / best))
        return error if toy.metric == "mae" else 100 - error

    def plan(config):
        rate = config["trainer"]["lr"]

        def run(seeds, store, watch):
            toy.trained.append(rate)
            logger, history = watch(seeds), {"val_loss": [3.0, 2.0, 1.0], "val_mae/0.5": [4.0, math.nan, 2.0]}
            for epoch in range(3):
                if epoch == toy.fail_at:
                    raise KeyboardInterrupt
                values = {f"seed_{seed}/{key}": own[epoch] + seed for seed in seeds for key, own in history.items()}
                if logger:
                    logger.log_metrics(values | {"epoch": epoch}, step=epoch)
            scores = [("high", f"val_{toy.metric}", 0.01), ("high", toy.metric, 0.1), ("0.5", toy.metric, 1)]
            for seed in seeds:
                rows = [{"infer": i, "metric": m, "value": score(rate, b) + seed, "unit": ""} for i, m, b in scores]
                curves = {key: [value + seed for value in own] for key, own in history.items()}
                yield Result(seed, rows, curves, provenance={"shares": {"high": 1.0, "0.5": 0.48}})

        job = Job("toy", "toy", "ltf_res", {"trainer.lr": rate}, seeds_of(config), {"train": "high"}, family="ltf")
        return Plan(job, run, ("trainer.lr", "experiment."))

    monkeypatch.setattr(theory, "plan", plan)
    toy.run = lambda *overrides: main(
        ["run", "experiment=theory", "experiment.case=one_way", "seed=[0,1]", f"output_dir={toy.folder}", *overrides]
    )
    return toy
