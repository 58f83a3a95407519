import json
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import crossres
from crossres.cli import main
from crossres.reporting.files import MANIFEST
from crossres.reporting.report import chapters, write_report
from crossres.reporting.style import with_looks
from crossres.reporting.training_curves import training_figures
from crossres.store import Job, Result, Store, digest

STORED = Path(__file__).parents[1] / "fixtures/format-1"
FACTS = dict.fromkeys(["command", "version", "torch", "hardware", "finished"], "made up") | {"seconds": 1}
pytestmark = pytest.mark.usefixtures("undrawn")


def store_table(folder, errors, train="high", unit="eV", family=None, **settings):
    for model, (high, low) in errors.items():
        rows = [{"infer": i, "metric": "mae", "value": v, "unit": unit} for i, v in [("high", high), ("low", low)]]
        kind = family or {"ltf_res": "ltf"}.get(model, "baseline")
        job = Job("table1", "qm7", model, {"unit": unit} | settings, [0], {"train": train}, family=kind)
        Store(folder).save(job, Result(0, rows, provenance=FACTS))


def test_verdicts_follow_the_results(tmp_path, capsys):
    store_table(tmp_path, {"ltf_res": (10, 12), "gcn": (50, 500)})
    assert main(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "Fails: qm7: LTF-Res transfers" in printed and "Holds: qm7: no baseline transfers" in printed
    assert "500.00 [125.34 ± 2.47]" in printed and "10.00 for GCN)" in printed


def test_a_family_decides_what_is_claimed_and_a_name_does_not(tmp_path):
    store_table(tmp_path, {"ltf_mine": (1, 5)}, family="own")
    store_table(tmp_path, {"steady": (1, 1)}, family="ltf")
    (verdict,) = chapters(tmp_path)[0].section.verdicts
    assert verdict.holds and "steady transfers" in verdict.claim


@pytest.mark.parametrize("other", [{"unit": "kcal/mol"}, {"data.checksum": "b"}])
@pytest.mark.parametrize("folders", [("", ""), ("one", "two")])
def test_other_data_gets_its_own_table_and_verdicts(tmp_path, other, folders):
    store_table(tmp_path / folders[0], {"gcn": (1, 1)}, **{"data.checksum": "a"})
    store_table(tmp_path / folders[1], {"gcn": (90, 30)}, "low", **{"data.checksum": "a"} | other)
    (chapter,) = write_report(tmp_path).chapters
    assert sorted(table.cells.iloc[0, 2:].tolist() for table in chapter.section.tables) == [
        ["1.00", "1.00"],
        ["30.00", "90.00"],
    ]
    assert sorted(verdict.holds for verdict in chapter.section.verdicts) == [False, True]
    assert pd.read_csv(tmp_path / "results.csv")["dataset"].nunique() == len(list(tmp_path.glob("tables/*.md"))) == 2


def test_other_code_gets_its_own_row(tmp_path):
    store_table(tmp_path, {"mine": (1, 1)}, "high", code="old")
    store_table(tmp_path, {"mine": (2, 2)}, "low", code="new")
    assert chapters(tmp_path)[0].section.tables[0].cells["Model"].tolist() == ["mine (code=new)", "mine (code=old)"]


def test_a_users_files_stay_and_stale_ones_go(tmp_path, capsys):
    store_table(tmp_path, {"gcn": (1, 2), "mine": (1, 2)})
    own = [tmp_path / name for name in ("results.csv", "report.html", "tables/table1.tex", "tables/notes.md")]
    for path in own[:2]:
        path.write_text("my own")
    write_report(tmp_path)
    for path in own[2:]:
        path.write_text("my own")
    assert (tmp_path / "tables/table1-beyond.md").exists()
    shutil.rmtree(next(tmp_path.glob("results/mine-*")))
    assert main(["report", str(tmp_path)]) == 0
    assert {path.read_text() for path in own} == {"my own"} and not list(tmp_path.glob("tables/*beyond*"))
    assert pd.read_csv(tmp_path / "results.crossres.csv")["model"].tolist() == ["gcn"] * 2
    assert f"Report: {tmp_path / 'report.crossres.html'}" in capsys.readouterr().out


def test_a_report_without_its_list_of_files_is_recognised(tmp_path):
    store_table(tmp_path, {"gcn": (1, 2), "mine": (1, 2)})
    write_report(tmp_path)
    (tmp_path / MANIFEST).unlink()
    shutil.rmtree(next(tmp_path.glob("results/mine-*")))
    write_report(tmp_path)
    assert not [*tmp_path.rglob("*.crossres.*"), *tmp_path.glob("tables/*beyond*")]


def test_stray_files_change_nothing(tmp_path):
    store_table(tmp_path, {"gcn": (1, 2), "sag": (3, 4)})
    expected = write_report(tmp_path).paths["results.csv"].read_text()
    gcn, sag = sorted(tmp_path.glob("results/*"))
    shutil.copytree(gcn, f"{gcn} copy")
    for name in ("seed-0 (1).json", "seed-1.json", "seed-00.json"):
        shutil.copy(gcn / "seed-0.json", gcn / name)
    shutil.copy(sag / "seed-0.json", gcn / "job.json")
    (gcn / "seed-2.json").mkdir()
    (sag / "job.json").write_text('{"format": "mine", "content": [], "checksum": 0}')
    (tmp_path / "results/notes.txt").write_text("[]")
    assert write_report(tmp_path).paths["results.csv"].read_text() == expected


def test_a_ladder_shows_scores_by_share_with_training_time_and_variants_apart(tmp_path):
    shares = {"high": 1, "0.1": 0.125, "0.5": 0.5}
    for width, seed in product(range(1, 13), range(2)):
        rows = [{"infer": i, "metric": "mae", "value": width / s + seed, "unit": "eV"} for i, s in shares.items()]
        facts = FACTS | {"seconds": width + seed, "shares": shares, "chosen": {"model.scale": 3}}
        job = Job("ladder", "ring", "gcn", {"model.width": width}, [0, 1], {"train": "0.1>high"}, ["model.width"])
        Store(tmp_path).save(job, Result(seed, rows, {"val_loss": [width + seed, 0]}, provenance=facts))
    (chapter,) = write_report(tmp_path).chapters
    (table,) = chapter.section.tables
    assert table.cells.iloc[0, 4:].to_dict() == {
        "high (100%)": "1.50 ± 0.71",
        "0.5 (50%)": "2.50 ± 0.71",
        "0.1 (12.5%)": "8.50 ± 0.71",
        "Training time in s": "1.50",
    }
    scores, times = chapter.section.figures["ladder"].axes
    lines = [line for line in scores.lines if line.get_label().startswith("GCN")]
    assert lines[0].get_xydata().tolist() == [[0.125, 8.5], [0.5, 2.5], [1, 1.5]]
    assert len({(line.get_color(), line.get_marker()) for line in lines}) == 12
    assert times.patches[0].get_width() == 1.5 and table.notes[1].endswith("scale=3")
    losses = training_figures(chapter.entries, with_looks(chapter.frame))["ring"].axes[1]
    assert losses.lines[0].get_ydata().tolist() == [1.5, 0]
    assert 'alt="Training curves on ring"' in (tmp_path / "report.html").read_text()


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
