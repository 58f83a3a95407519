"""The floors, the cost of importing, and the examples in the docs."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from crossres.cli import main

ROOT = Path(__file__).parents[1]
FLOORS = [
    {"graph", "filters"},
    {"nn", "analysis", "fgsd"},
    {"training", "datasets", "store"},
    {"experiments", "reporting"},
    {"cli", "__main__", "__init__"},
]
FLOOR = {package: level for level, packages in enumerate(FLOORS) for package in packages}
LOWEST = {"pytorch_lightning": 2, "hydra": 3, "wandb": 3, "matplotlib": 3}
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


def test_imports_go_down_the_floors():
    upward = []
    for path in (ROOT / "src/crossres").rglob("*.py"):
        floor = FLOOR[path.relative_to(ROOT / "src/crossres").parts[0].removesuffix(".py")]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    top, second, *_ = f"{getattr(node, 'module', alias.name)}.{alias.name}".split(".")
                    if (FLOOR.get(second, 0) if top == "crossres" else LOWEST.get(top, 0)) > floor:
                        upward.append((path.name, top, second))
    assert not upward


@pytest.mark.parametrize(
    ("code", "absent"),
    [("from crossres import *", {"hydra", "pytorch_lightning", "wandb"}), ("import crossres.cli", {"torch", "numpy"})],
)
def test_imports_stay_light(code, absent):
    printed = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not absent & set(printed.split())


@pytest.mark.parametrize("page", [page for page in PAGES if page != TUTORIAL], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", page.read_text(), re.S), {}
    for block in blocks:
        exec(compile(block, page.name, "exec"), names)
    assert blocks


def test_the_tutorial_runs(tmp_path, monkeypatch, undrawn):
    """With few graphs and one seed, and up to what needs a terminal or an account."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("model").mkdir()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.S):
        if file := re.match(r"# (\S+)\n", block):
            Path(file[1]).write_text(block)
        elif language == "python":
            exec(block, {})
        elif block.startswith("crossres run"):
            assert main([*shlex.split(block.replace("\\\n", ""))[1:], "+data.count=8", "seed=0", "logger=none"]) == 0
    scores = pd.read_csv("outputs/sensors/results.csv").query("metric == 'accuracy' and infer == 'high'")
    assert set(scores["model"]) == {"ltf_res", "gcn", "pyg_sage"}
    assert scores["value"].min() > 69  # what a node's own reading gives
