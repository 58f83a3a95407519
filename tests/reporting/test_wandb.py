"""Real offline runs, read back with W&B's own reader. No server is involved."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from crossres.cli import main
from crossres.reporting import tracking
from crossres.reporting.publishing import runs_of
from crossres.reporting.report import chapters


def leet(command, path, *options):
    printed = subprocess.run(
        [sys.executable, "-m", "wandb", "leet", command, path, *options], capture_output=True, check=True
    )
    return json.loads(printed.stdout)


@pytest.fixture(scope="module")
def folder(quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("logged")
    base = [override for override in quick if override not in ("logger=none", "seed=0")] + [f"output_dir={out}"]
    for seeds in ("[0,1]", "[0,1]", "[0,1,2]"):
        assert main(["run", *base, "model=ltf_res", "protocol=high", f"seed={seeds}"]) == 0
    assert (
        main(["run", "experiment=deflection", *base[1:], "model=ltf_res", "seed=0", "experiment.deflections=[0,0.9]"])
        == 0
    )
    return out


def test_each_seed_is_in_one_run(folder):
    names = sorted(run["name"] for run in leet("runs", folder / "wandb")["runs"])
    assert [name.rpartition("seeds ")[2] for name in names] == ["deflection summary", "0-1", "2", "0", "table1 summary"]


def test_every_key_of_the_dashboard_was_logged(folder):
    with tracking.client():
        from crossres.reporting import dashboard
    named, logged = set(), ""
    for chapter in chapters(folder):
        runs = list(runs_of(folder, chapter))
        view = dashboard.dashboard(chapter.experiment, runs, "entity", "project")
        assert "experiment" in view._to_model().spec.model_dump_json()
        for panel in (panel for section in view.sections for panel in section.panels):
            for attribute in ("x", "y", "table_name", "media_keys"):
                keys = getattr(panel, attribute, [])
                named |= {getattr(key, "name", key) for key in (keys if isinstance(keys, list) else [keys])}
        for run in runs:
            (path,) = folder.glob(f"wandb/offline-run-*/run-{run.id}.wandb")
            logged += path.read_bytes().decode(errors="replace")
    assert {"table1", "mae/same", "mae/cross", "val_loss", "epoch", "deflection", "small distance/ltf_res"} <= named
    assert not [key for key in named if key not in logged]


def test_a_run_holds_the_stored_values(folder):
    chapter = next(chapter for chapter in chapters(folder) if chapter.experiment == "table1")
    (path,) = folder.glob(f"wandb/offline-run-*-{next(runs_of(folder, chapter)).id}")
    summary = leet("summary", path)
    expected = chapter.frame.query("metric == 'mae' and infer == 'low' and seed < 2")["value"].mean()
    assert summary["summary"]["mae/cross"] == pytest.approx(expected)
    assert summary["config"]["model_hidden_channels"] == 64
    assert len(leet("history", path, "--keys", "seed_1/val_loss")["rows"]) == 3


def test_publish_without_a_login_says_what_to_do(folder, capsys):
    assert main(["publish", str(folder)]) == 1
    assert "wandb login" in capsys.readouterr().err


def test_publishing_a_copied_folder_twice_uploads_each_run_once(folder, tmp_path, monkeypatch):
    with tracking.client() as wandb:
        from crossres.reporting import dashboard
    uploaded = []
    api = SimpleNamespace(
        default_entity="me", projects=lambda _: [SimpleNamespace(name="crossres")], runs=lambda *_: uploaded
    )
    monkeypatch.setattr(wandb, "login", lambda **_: True)
    monkeypatch.setattr(wandb, "Api", lambda: api)
    monkeypatch.setattr(tracking, "send", lambda run, *_: uploaded.append(run))
    monkeypatch.setattr(dashboard, "save", lambda view: view.name)
    copy = shutil.copytree(folder, tmp_path / "copy", symlinks=True)
    assert [main(["publish", str(copy)]) for _ in range(2)] == [0, 0]
    assert sorted(run.id for run in uploaded) == sorted(path.name[-16:] for path in folder.glob("wandb/offline-*"))
