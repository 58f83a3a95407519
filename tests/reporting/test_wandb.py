"""Real offline runs, read back with W&B's own reader; and a stand-in for the server. Nothing is sent."""

import json
import logging
import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import yaml

from crossres.cli import main
from crossres.reporting.publishing import runs_of
from crossres.reporting.report import write_report
from crossres.reporting.wandb_session import Destination, Writer, client

pytestmark = pytest.mark.usefixtures("undrawn")
ROOT = Path(__file__).parents[2]


def summary(path):
    """What ``wandb leet summary`` prints, without the wait for Python to start."""
    core = files("wandb") / "bin/wandb-core"
    return json.loads(subprocess.check_output([core, "leet", "summary", "--no-observability", path]))


def offline_runs(folder):
    return {run["name"]: run for run in map(summary, folder.glob("wandb/offline-run-*/*.wandb"))}


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("WANDB_MODE", "WANDB_PROJECT", "WANDB_ENTITY"):
        monkeypatch.delenv(name, raising=False)
    with client():  # the first import must find error reporting switched off
        pass
    log = logging.getLogger("wandb")  # a run that is made to fail would keep its log file's handler for later tests
    monkeypatch.setattr(log, "handlers", list(log.handlers))


@pytest.fixture
def server(monkeypatch):
    """Keeps runs as W&B's server does: steps carry on where a run stopped, and a deleted id is refused."""
    import wandb

    from crossres.reporting import dashboard

    server = SimpleNamespace(runs={}, deleted=set(), saved=[])

    def init(id, resume, entity, project, config, group, **_):
        assert id not in server.deleted and (resume == "allow") == (id in server.runs)
        run = server.runs.setdefault(id, SimpleNamespace(id=id, path=f"{entity}/{project}", config=config, rows=[]))
        run.state, run.group = "running", group
        return MagicMock(
            step=len(run.rows),
            log=lambda row, **_: run.rows.append(row),
            finish=lambda exit_code=0: setattr(run, "state", "failed" if exit_code else "finished"),
        )

    def runs(path, filters, **_):
        ((key, wanted),) = filters.items()
        if not (found := [run for run in server.runs.values() if run.path == path]):
            raise ValueError("Could not find project")
        return [run for run in found if wanted == (run.group if key == "group" else run.config[key.partition(".")[2]])]

    monkeypatch.setattr(wandb, "login", lambda **_: True)
    monkeypatch.setattr(wandb, "init", init)
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(default_entity="me", runs=runs))
    monkeypatch.setattr(dashboard, "save", lambda view, address: server.saved.append(address) or view.name)
    return server


def test_each_seed_is_one_run_whose_curves_survive_an_interruption(toy):
    toy.fail_at = 2
    assert toy.run() == 130
    live = offline_runs(toy.folder)["toy ltf_res train=high seed 1"]
    assert live["state"] == "failed" and live["summary"]["val_loss"] == 3 and not list(toy.folder.rglob("seed-*.json"))
    toy.fail_at = None
    assert [toy.run(), toy.run(), toy.run("seed=[0,1,2]")] == [0, 0, 0]
    assert len(list(toy.folder.glob("wandb/offline-run-*"))) == 4
    runs = offline_runs(toy.folder)
    assert runs.pop("toy summary")["state"] == "finished"
    assert sorted(run["config"]["seed"] for run in runs.values()) == [0, 1, 2]
    assert len({run["config"]["job"] for run in runs.values()}) == 1
    run = runs["toy ltf_res train=high seed 1"]
    assert run["config"]["trainer_lr"] == 0.01 and run["state"] == "finished"
    assert [run["summary"][key] for key in ("val_mae", "mae/high", "mae/0.5")] == pytest.approx([2, 3, 4])
    counts = {key: run["history_keys"][key]["count"] for key in ("val_loss", "val_mae/0.5", "share/toy mae")}
    assert counts == {"val_loss": 3, "val_mae/0.5": 2, "share/toy mae": 2}
    assert "WANDB_SERVICE" not in os.environ


def test_lightning_feeds_each_stacked_seeds_run_and_resumes_it(run, tmp_path, monkeypatch):
    command = ["model=gcn", "protocol=high", "seed=[3,5]", "logger=wandb", "trainer.save_seconds=1e-9"]
    log = Writer.log
    with monkeypatch.context() as interrupted:
        interrupted.setattr(Writer, "log", lambda own, step, row: log(own, step, row) if step < 2 else sys.exit())
        run(*command, status=130)
    assert [own["history_keys"]["val_loss"]["count"] for own in offline_runs(tmp_path / "out").values()] == [2, 2]
    results = run(*command).set_index(["seed", "metric", "infer"])["value"]
    runs = offline_runs(tmp_path / "out")
    for seed in (3, 5):
        (own,) = (own for own in runs.values() if own["config"].get("seed") == seed)
        assert own["history_keys"]["val_loss"]["count"] == 3 and {"val_mae/high", "val_mae/low"} < set(own["summary"])
        assert own["summary"]["mae/cross"] == pytest.approx(results[seed, "mae", "low"])


def test_every_key_of_the_dashboard_was_logged(toy):
    from crossres.reporting import dashboard

    assert toy.run() == 0
    report = write_report(toy.folder)
    view = dashboard.dashboard("toy", runs_of(report.chapters[0], report), "entity", "project")
    named = {}
    for panel in (panel for section in view.sections for panel in section.panels):
        for attribute in ("x", "y", "metrics", "table_name", "media_keys"):
            keys = getattr(panel, attribute, [])
            named |= {getattr(key, "name", key): panel for key in (keys if isinstance(keys, list) else [keys])}
    logged = b"".join(path.read_bytes() for path in toy.folder.glob("wandb/offline-run-*/*.wandb"))
    assert {"ladder", "figure/ladder"} <= named.keys() and not [key for key in named if key.encode() not in logged]
    for key in ("val_loss", "mae/high", "share/toy mae"):
        assert (named[key].groupby.name, named[key].groupby_rangefunc) == ("job", "stddev")


@pytest.mark.parametrize("method", ["__init__", "log", "finish"])
def test_a_failure_of_wandb_costs_no_result(toy, monkeypatch, capsys, method):
    with monkeypatch.context() as broken:
        broken.setattr(Writer, method, MagicMock(side_effect=RuntimeError("gone\naway")))
        assert toy.run() == 0
    assert "W&B failed: gone away" in capsys.readouterr().err
    assert toy.run() == 0 and toy.trained == [0.01]
    assert [summary(path)["state"] for path in toy.folder.glob("wandb/offline-*/*.wandb")] == ["finished"] * 3


def test_an_online_run_is_continued_without_gaps_or_duplicates(toy, server):
    toy.fail_at = 2
    assert toy.run("logger.mode=online") == 130
    toy.fail_at = None
    assert toy.run("logger.mode=online") == 0
    first, *others = server.runs.values()
    assert [row.get("epoch") for row in first.rows] == [0, 1, 2, None, None] and len(others) == 2
    assert main(["publish", str(toy.folder)]) == 0 and len(server.runs) == 3


def test_a_copied_folder_of_format_1_is_published_once_and_again_after_a_deletion(server, tmp_path):
    command = ["publish", str(shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "copy"))]
    assert [main(command), main(command)] == [0, 0] and server.saved == [None, "crossres demo"]
    seed, _ = server.runs.values()
    assert [row["val_loss"] for row in seed.rows] == pytest.approx([11.84975, 11.738225])
    server.deleted.add(server.runs.pop(seed.id).id)
    assert main(command) == 0 and [run.state for run in server.runs.values()] == ["finished"] * 2


def test_the_environment_names_the_account(toy, server, monkeypatch):
    monkeypatch.setenv("WANDB_ENTITY", "lab")
    monkeypatch.setenv("WANDB_PROJECT", "paper")
    assert toy.run("logger.mode=online") == main(["publish", str(toy.folder)]) == 0
    assert {run.path for run in server.runs.values()} == {"lab/paper"}
    assert main(["publish", str(toy.folder), "--entity=other"]) == 0
    assert {run.path for run in server.runs.values()} == {"lab/paper", "other/paper"}


def test_publish_fails_in_one_line(toy, monkeypatch, capsys):
    import wandb

    assert toy.run("logger=none") == 0 and not (toy.folder / "wandb").exists()
    command = ["publish", str(toy.folder)]
    capsys.readouterr()
    assert main(command) == 1
    monkeypatch.setattr(wandb, "login", lambda **_: True)
    monkeypatch.setattr(wandb, "Api", MagicMock(side_effect=Exception("HTTP 403\nforbidden")))
    assert main(command) == 1
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert main(command) == 1
    login, api, offline = capsys.readouterr().err.splitlines()
    assert "wandb login" in login and "HTTP 403 forbidden" in api and "WANDB_MODE is offline" in offline


@pytest.mark.parametrize(("asked", "variable"), [("online", "offline"), ("offline", "online")])
def test_wandb_mode_only_holds_runs_back(monkeypatch, asked, variable):
    monkeypatch.setenv("WANDB_MODE", variable)
    destination = Destination.of({"mode": asked})
    destination.check()
    assert destination.mode == "offline"


def test_no_socket_is_inherited_or_left_for_other_nodes(toy, monkeypatch):
    with pytest.raises(ValueError, match="no W&B login"):
        Destination("online", "project", None).check()
    assert "WANDB_SERVICE" not in os.environ
    monkeypatch.setenv("WANDB_SERVICE", f"3-1-unix-{toy.folder}/absent")
    assert toy.run() == 0 and len(offline_runs(toy.folder)) == 3


def test_under_an_agent_the_trial_gets_the_score_and_the_seeds_keep_their_runs(toy, monkeypatch, tmp_path):
    sweep, parameters = yaml.safe_load((ROOT / "docs/examples/sweep.yaml").read_text()), tmp_path / "trial.yaml"
    parameters.write_text("wandb_version: 1\ntrainer.lr: {value: 0.1}\n")
    agent = {"SWEEP_ID": "sweep", "RUN_ID": "trial", "SWEEP_PARAM_PATH": parameters, "MODE": "offline"}
    for name, value in agent.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    assert toy.run("trainer.lr=0.1") == 0
    runs = {run["run_id"]: run for run in offline_runs(toy.folder).values()}
    assert runs.pop("trial")["summary"][sweep["metric"]["name"]] == pytest.approx(2.5)
    assert sorted(run["config"]["seed"] for run in runs.values()) == [0, 1]
