import math
import re
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import pytest

from crossres.cli import compare

FILES = {
    "edge.csv": "source,target,weight\nNew York,007,4.5\n",
    "masses.csv": "node,weight\n007,3\nNew York,1\n",
    "together.csv": "node,cluster\nNew York,x\n007,x\n",
    "triangle.csv": "source,target\na,b\nb,c\nc,a\n",
    "path.csv": "source,target\nc,b\nb,a\n",
    "square.csv": "source,target,weight\na,b,50\nc,d,50\na,c,1\nb,d,1\n",
    "sides.csv": "node,cluster\na,top\nb,top\nc,low\nd,low\n",
    "wrong.csv": "source,target,weight\nlow,top,1\n",
    "collider.csv": "source,target\na,c\nb,c\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(command):
        parser = ArgumentParser()
        compare.add_arguments(parser)
        compare.main(parser.parse_args(command.split()))
        return dict(re.findall(r"^(.+?)  +(.+)$", capsys.readouterr().out, re.MULTILINE))

    return run


@pytest.mark.parametrize(
    ("command", "distance"),
    [
        ("edge.csv --threshold 1", 1 / (1 + 9)),
        ("edge.csv --clusters together.csv --node-weights masses.csv --shift 2 --power 2", 1 / (2 + 6) ** 2),
        ("edge.csv --threshold 1 --time 0.1", math.exp(-0.9)),
        ("triangle.csv path.csv", 1 / 2 - 1 / 4),
        ("square.csv --clusters sides.csv", 1 / 101),
        ("square.csv --keep 0.5 --rule sum", 1 / 101),
        ("square.csv wrong.csv --clusters sides.csv", 1 / 2 - 1 / 3),
        ("edge.csv --threshold 1 --directed --degree out", math.sqrt(2) / 5.5),
    ],
)
def test_distances_match_closed_forms(run, command, distance):
    report = run(command)
    assert float(report["filter distance, two-way"]) == pytest.approx(distance, rel=1e-3)
    assert all("<=" in value for label, value in report.items() if ", from " in label)


def test_keep_moves_a_filter_less_under_the_flux_rule(run):
    Path("ring.csv").write_text("source,target\n" + "".join(f"{i},{(i + 1) % 100}\n" for i in range(100)))
    flux, summed = (run(f"ring.csv --keep 0.2 --time 100 {rule}") for rule in ("", "--rule sum"))
    assert flux["second graph"] == "nodes: 20, edges: 20"
    for measure in ("filter distance, one-way", "relative error on smooth signals"):
        assert float(flux[measure]) < 0.2 * float(summed[measure])
    assert run("ring.csv --keep 0.01")["relative error on smooth signals"].endswith("no edge joins two clusters")


def test_unmatched_nodes_are_reported_and_curves_drawn(run):
    report = run("square.csv path.csv --plot figures/eta.png")
    assert report["nodes that the map leaves out"] == "1 of the first, 0 of the second"
    assert Path("figures/eta.png").read_bytes().startswith(b"\x89PNG")


def test_large_graphs_are_labelled_as_estimates(run):
    Path("pairs.csv").write_text("source,target\n" + "".join(f"a{i},b{i}\n" for i in range(201)))
    assert run("pairs.csv --threshold 1")["filter distance, two-way"] == "0.3333 (estimate)"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("edge.csv", "give a second edge list"),
        ("edge.csv path.csv --threshold 1", "--threshold makes the second graph"),
        ("edge.csv --keep 10", "--keep is the share"),
        ("edge.csv --keep 0.5 --threshold 1", "not both"),
        ("edge.csv path.csv --keep 0.5", "--keep makes the second graph"),
        ("edge.csv path.csv --rule flux", "--rule weighs"),
        ("collider.csv --keep 0.5 --directed", "flux rule needs an undirected graph"),
        ("edge.csv path.csv", "share no node name"),
        ("path.csv --clusters together.csv", "no cluster for 'a', 'b', 'c'"),
        ("path.csv --threshold 1 --node-weights masses.csv", "masses.csv has no weight for 'a'"),
        ("square.csv path.csv --clusters sides.csv", "must join clusters"),
        ("collider.csv --threshold 1 --directed", "nodes 'a' and 'b' lead"),
        ("edge.csv --threshold 1 --shift 0", "--shift must be positive"),
        ("edge.csv --threshold 1 --time 1 --power 2", "--power belongs"),
        ("edge.csv --threshold 1 --plot eta.txt", "--plot must end in"),
    ],
)
def test_bad_requests(run, command, message):
    with pytest.raises(ValueError, match=message):
        run(command)


def test_help_needs_no_torch():
    code = "import sys, crossres.cli.compare; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
