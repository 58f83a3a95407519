import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import crossres
from crossres.cli import main
from crossres.store import Job, Result, Store, digest

STORED = Path(__file__).parents[1] / "fixtures/format-1"


def store_table(folder, errors):
    for model, (same, cross) in errors.items():
        rows = [{"infer": i, "metric": "mae", "value": v, "unit": "eV"} for i, v in [("high", same), ("low", cross)]]
        facts = dict.fromkeys(["command", "version", "torch", "hardware", "finished"], model) | {"seconds": 1}
        Store(folder).save(Job("table1", "qm7", model, {}, [0], {"train": "high"}), Result(0, rows, provenance=facts))


def test_verdicts_follow_the_results(tmp_path, capsys):
    store_table(tmp_path, {"ltf_res": (10, 12), "gcn": (50, 500)})
    assert main(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "Fails: qm7: LTF-Res transfers" in printed and "Holds: qm7: no baseline transfers" in printed
    assert "500.00 [125.34 ± 2.47]" in printed


def test_names_stay_text(tmp_path):
    store_table(tmp_path, {r"=<script>x</script>|\input{a}$_$": (1, 2)})
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and 'src="http' not in page
    assert r"\textbackslash{}input\{a\}\$\_\$" in (tmp_path / "tables/table1-beyond.tex").read_text()
    assert r"\<script\>x\</script\>\|" in (tmp_path / "tables/table1-beyond.md").read_text()
    assert pd.read_csv(tmp_path / "results.csv")["model"].str.startswith("'=").all()


def test_an_unknown_experiment_keeps_its_values_and_stops_no_other(tmp_path, capsys):
    store_table(tmp_path, {"gcn": (1, 2)})
    (known,) = Store(tmp_path).results(Store(tmp_path).jobs()[0])
    Store(tmp_path).save(Job("ring", "ring", "gcn", {}, [0]), known)
    assert main(["report", str(tmp_path)]) == 0
    assert "no tables for ring" in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "results.csv")["experiment"]) == {"ring", "table1"}


def test_an_empty_folder_and_a_later_format_are_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 1
    store_table(tmp_path, {"gcn": (1, 2)})
    path = next(tmp_path.rglob("seed-0.json"))
    path.write_text(path.read_text().replace('"format": 2', '"format": 3'))
    assert main(["report", str(tmp_path)]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "holds no results" in first and "upgrade crossres" in second


def test_format_1_still_opens(tmp_path):
    """Never regenerate this fixture: it stands for what users have stored."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    assert main(["report", str(folder)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv"), pd.read_csv(STORED / "results.csv"))
    predictions = crossres.predict(next(folder.rglob("*.ckpt")), folder / "molecules.xyz")
    assert predictions == pytest.approx(pd.read_csv(STORED / "predictions.csv")["prediction"], rel=1e-6)


@pytest.mark.parametrize(
    ("settings", "family"),
    [
        ({"model.architecture": "MPNN"}, "ltf"),
        ({"model.architecture": "GCN"}, "baseline"),
        ({"model.architecture": "FGSDRidge"}, "control"),
        ({"model._target_": "mine.Net"}, "own"),
        ({"model.features": "counts"}, ""),
    ],
)
def test_format_1_gains_a_family_and_keeps_its_key(tmp_path, settings, family):
    job = {"experiment": "table1", "dataset": "qm7", "model": "ltf_by_name", "settings": settings, "seeds": [0]}
    path = tmp_path / "results" / Job(**job).key / "job.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"format": 1, "checksum": digest({"job": job}), "content": {"job": job}}))
    (opened,) = Store(tmp_path).jobs()
    assert (opened.family, opened.key) == (family, path.parent.name)
