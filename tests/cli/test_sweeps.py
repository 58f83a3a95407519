"""Real processes, really killed."""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from crossres.experiments import protocol

pytestmark = pytest.mark.usefixtures("undrawn")
LONG = ["model=ltf_sharp", "protocol=low", "seed=[0,1]", "trainer.max_epochs=40", "trainer.save_seconds=0.05"]


@pytest.fixture
def start(quick, tmp_path):
    def start(*overrides, **options):
        chosen = {override.partition("=")[0]: override for override in [*quick, *overrides]}
        command = [sys.executable, "-m", "crossres", "run", *chosen.values(), f"output_dir={tmp_path / 'out'}"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment, **options
        )

    return start


@pytest.fixture(autouse=True)
def one_thread():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_carries_on_to_the_same_results(start, run, tmp_path, monkeypatch, stop):
    from crossres.training.data_module import LadderDataModule

    process = start(*LONG, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not list(tmp_path.glob("out/checkpoints/*/*.resume")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    undisturbed, steps, batch = run(*LONG, out="undisturbed"), [], LadderDataModule.training_steps
    monkeypatch.setattr(LadderDataModule, "training_steps", lambda data, at: steps.append(at) or batch(data, at))
    assert_frame_equal(run(*LONG), undisturbed, check_exact=True)
    assert steps[0] > 0


def test_a_write_that_fails_loses_nothing(start, run):
    """A limit on file size stands in for a full disk: writes fail half way."""
    run("model=atom_counts")
    process = start(
        "model=ltf_res", "protocol=low", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)
    )
    assert "File too large" in process.communicate()[1] and process.returncode == 1
    run("model=atom_counts", out="undisturbed")
    assert_frame_equal(run("model=ltf_res", "protocol=low"), run("model=ltf_res", "protocol=low", out="undisturbed"))


def test_two_processes_share_a_folder(start, run, tmp_path):
    processes = [start("model=gcn", "protocol=low", f"seed={seeds}") for seeds in ("[0,1]", "[1,2]")]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    expected = run("model=gcn", "protocol=low", "seed=[0,1,2]", out="alone")
    assert_frame_equal(pd.read_csv(tmp_path / "out/results.csv", keep_default_na=False), expected, rtol=1e-3)


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_launchers_give_the_stacked_table(start, run, tmp_path, launcher):
    process = start("model=gcn", "protocol=low", "seed=0,1", *launcher)
    assert (process.communicate(), process.returncode)[1] == 0
    stacked = run("model=gcn", "protocol=low", "seed=[0,1]", out="stacked")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/results.csv")["value"], stacked["value"], rtol=1e-3)


def test_a_failed_job_is_reported_and_the_others_go_on(run, monkeypatch, capsys):
    working = protocol._scores

    def failing(setup, *arguments):
        if setup.blueprint.model["name"] == "gcn":
            raise OSError("out of luck")
        return working(setup, *arguments)

    monkeypatch.setattr(protocol, "_scores", failing)
    assert set(run("model=gcn,atom_counts", "protocol=low", status=1)["model"]) == {"atom_counts"}
    out, error = capsys.readouterr()
    assert "Missing: small gcn train=low, seeds 0" in out and "out of luck" in error


@pytest.mark.parametrize("pattern", ["results/*/seed-0.json", "results/*/job.json", "checkpoints/*/*.ckpt", "cache"])
def test_damage_is_found_and_repaired(run, tmp_path, monkeypatch, pattern):
    from crossres.experiments.ladders import _load

    monkeypatch.setenv("CROSSRES_CACHE", str(tmp_path / "out/cache"))
    _load.cache_clear()
    expected = run("model=gcn", "protocol=low")
    path = next((tmp_path / "out").glob("cache/*.npz" if pattern == "cache" else pattern))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    _load.cache_clear()
    assert_frame_equal(run("model=gcn", "protocol=low"), expected)
    assert path.read_bytes() != damaged
