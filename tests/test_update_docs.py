"""The pages show the committed results, and only a whole run replaces one."""

import re
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def updater(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("update_docs")


def test_the_pages_show_the_committed_results(updater):
    for path in updater.PAGES:
        page = path.read_text(encoding="utf-8")
        assert updater.filled(page) == page, f"run `make update-docs ARGS=--pages-only` for {path.name}"


def test_every_table_of_measurements_comes_from_a_result(updater):
    for path in updater.PAGES:
        for above, table in re.findall(r"^([^|\n].*|)\n((?:\|.*\n)+)", path.read_text(encoding="utf-8"), re.MULTILINE):
            measured = len(re.findall(r"\| \**\d+\.\d", table)) >= table.count("\n") - 2 > 0  # a decimal a row
            assert above.startswith("<!-- table: ") or not measured, f"{path.name}: {table}"


def test_a_whole_run_reaches_the_page_and_a_part_does_not(updater, run, tmp_path, monkeypatch, capsys, undrawn):
    results, page = tmp_path / "docs", tmp_path / "page.md"
    results.mkdir()
    (results / "absent.csv").write_text("as committed")
    page.write_text(
        "It errs by <!-- figure: mean mine model=atom_counts infer=low metric=mae -->0<!-- end -->.\n\n"
        "<!-- table: reported mine ladder -->\n| stale |\n\nThe end.\n"
    )
    runs = {"mine": updater.Run("out", {"mine.png": "table*.png"}, timed=True), "absent": updater.Run("absent")}
    monkeypatch.setattr(updater, "RUNS", runs)
    monkeypatch.setattr(updater, "PAGES", [page])
    monkeypatch.setattr(updater.result_tables, "RESULTS", results)
    monkeypatch.setattr("sys.argv", ["update_docs.py", f"--outputs={tmp_path}"])

    rows = run("model=atom_counts", "protocol=high", "seed=[0,1]")
    assert updater.main() == 0
    errors = rows.query("infer == 'low' and metric == 'mae'")["value"]
    text = page.read_text()
    assert float(re.search(r"-->(.+)<!-- end", text)[1]) == pytest.approx(errors.mean(), rel=5e-3)
    assert "| Atom counts | high | 2 |" in text and "stale" not in text and text.endswith("|\n\nThe end.\n")
    assert (results / "mine.png").read_bytes() == (tmp_path / "out/figures/table1.png").read_bytes()

    next((tmp_path / "out/results").glob("*/seed-1.json")).unlink()
    assert updater.main() == 1 and "has not finished" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "out")
    run("model=atom_counts", "protocol=high", "seed=0")
    assert updater.main() == 1 and "seed=1" in capsys.readouterr().err
    assert page.read_text() == text and (results / "absent.csv").read_text() == "as committed"
    pd.testing.assert_frame_equal(pd.read_csv(results / "mine.csv", keep_default_na=False), rows)
