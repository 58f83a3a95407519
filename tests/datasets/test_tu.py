import functools
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from crossres.datasets import tu
from crossres.datasets.tu import load_tu, read_tu

# A path and an isolated node; one node alone; one edge.
FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n6, 7\n7, 6\n",
    "graph_indicator": "1\n1\n1\n1\n2\n3\n3\n",
    "graph_labels": "1\n-1\n1\n",
}
EXPECTED = [(4, 1, [[0, 1, 1, 2], [1, 0, 2, 1]]), (1, -1, [[], []]), (2, 1, [[0, 1], [1, 0]])]


def write(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    for part, text in (FILES | changes).items():
        if text is not None:
            (folder / f"TOY_{part}.txt").write_bytes(text.encode())
    return folder


def summary(graphs):
    return [(graph.num_nodes, graph.y.item(), graph.edge_index.tolist()) for graph in graphs]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"A": FILES["A"] * 3 + "5, 5\n"},
        {"A": "1,2\n3,2\n6,7"},
        {"A": "1\t2\n2 3\n\n6 7\n\n", "graph_labels": "1.0\n-1.0\n1.0\n"},
        {part: "\ufeff" + text.replace("\n", "\r\n") for part, text in FILES.items()},
        {"A": "1, 3\n3, 5\n2, 7\n", "graph_indicator": "1\n3\n1\n2\n1\n1\n3\n"},
    ],
    ids=["plain", "repeats and a loop", "one direction", "blanks", "windows", "interleaved"],
)
def test_spellings_of_one_set_agree(tmp_path, changes):
    assert summary(read_tu(write(tmp_path, **changes))) == EXPECTED


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "TOY_A.txt is missing"),
        ({"A": ""}, "TOY_A.txt is empty"),
        ({"graph_indicator": None}, "exactly one"),
        ({"A": "0, 1\n"}, "edge 0, 1 names a node outside 1 to 7"),
        ({"A": "1, 2\n4, 5\n"}, "edge 4, 5 joins two graphs"),
        ({"A": "source, target\n1, 2\n"}, "TOY_A.txt is not .* numbers"),
        ({"A": "1, 2, 3\n"}, "2 whole number"),
        ({"graph_labels": "0.5\n1\n1\n"}, "whole number"),
        ({"graph_labels": "1\n1\n"}, "each graph number from 1 to 2"),
    ],
)
def test_faults_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        read_tu(write(tmp_path, **changes))


def test_a_cut_zip_file_is_named(tmp_path):
    shutil.make_archive(tmp_path / "TOY", "zip", write(tmp_path / "source"))
    archive = tmp_path / "TOY.zip"
    archive.write_bytes(archive.read_bytes()[:-40])
    with pytest.raises(ValueError, match="sound zip"):
        read_tu(archive)


@pytest.fixture
def collection(tmp_path, monkeypatch):
    write(tmp_path / "source" / "TOY")
    for name in ("TOY", "MUTAG"):
        shutil.make_archive(tmp_path / "site" / name, "zip", tmp_path / "source")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(tu, "URL", f"http://127.0.0.1:{server.server_port}/{{name}}.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CROSSRES_DATA", str(tmp_path / "data"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "data"
        server.shutdown()


def test_a_set_downloads_by_name(collection):
    assert summary(load_tu("TOY")) == summary(read_tu(collection / "TOY.zip")) == EXPECTED


def test_a_known_set_is_checked_by_its_size(collection):
    with pytest.raises(OSError, match="holds 3 graphs, and the published set 188"):
        load_tu("MUTAG")


def test_an_unpacked_set_needs_no_download(collection):
    write(collection / "MINE" / "raw")
    assert summary(load_tu("MINE")) == EXPECTED


def test_a_path_is_not_a_name(collection):
    with pytest.raises(ValueError, match="not the name"):
        load_tu("../TOY")
