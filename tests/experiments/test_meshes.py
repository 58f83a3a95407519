"""A user's folder of meshes, from training to a labelled file."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import ConvexHull

import crossres
from crossres.cli import main
from crossres.datasets.mesh_files import read_mesh, write_coloured_ply
from crossres.datasets.meshes import read_folder
from crossres.datasets.shapes import fish
from crossres.reporting.report import chapters
from crossres.training import prediction

SMALL = ["model=ltf_surface", "model.hidden_channels=32", "model.num_layers=2", "trainer.accelerator=cpu"]
BASE = ["experiment=ladder", "data=meshes", "logger=none", "seed=0", "protocol.train=0.25", *SMALL]


def save(path, pos, face, labels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".ply":
        write_coloured_ply(path, pos, face, np.zeros_like(pos))
    else:
        lines = [*("v {} {} {}".format(*row) for row in pos), *("f {} {} {}".format(*row) for row in face.T + 1)]
        path.write_text("\n".join(lines))
    if labels is not None:
        path.with_suffix(".txt").write_text("\n".join(map(str, labels)))
    return path


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main(["predict", *map(str, arguments)]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("fish"), tmp_path_factory.mktemp("out")
    for seed in range(14):
        save(folder / f"{seed}.{'ply' if seed % 2 else 'obj'}", *fish(600, seed))
    assert main(["run", *BASE, f"data.path={folder}", "trainer.max_epochs=20", f"output_dir={out}"]) == 0
    return next(out.rglob("*.ckpt"))


@pytest.fixture
def folder(tmp_path):
    for seed in range(3):
        save(tmp_path / "meshes" / f"{seed}.obj", *fish(30, seed)[:2], np.arange(30) % 3 * 10 - seed)
    return tmp_path / "meshes"


def test_trained_coarse_it_labels_a_finer_mesh_in_the_users_words(checkpoint, tmp_path, capsys):
    pos, face, labels = fish(1500, seed=99)
    given = save(tmp_path / "new.obj", pos + 1e7, face)
    table = printed(capsys, checkpoint, given, "--output", tmp_path / "labelled.ply")
    assert table["vertex"].tolist() == list(range(1, 1501))
    assert (table["prediction"] == labels).mean() > 0.85 > 0.75 > (labels == "body").mean()
    np.testing.assert_array_equal(read_mesh(tmp_path / "labelled.ply")[0], pos + 1e7)
    body = (tmp_path / "labelled.ply").read_bytes().partition(b"end_header\n")[2]
    colours = np.frombuffer(body, [("pos", "<f8", 3), ("rgb", "V3")], 1500)["rgb"].tolist()
    assert len(set(colours)) == len(set(zip(colours, table["prediction"], strict=True))) == 6


def test_the_report_shows_a_test_mesh(checkpoint):
    folder = checkpoint.parents[2]
    (figure,) = (figure for name, figure in chapters(folder)[0].section.figures.items() if "mesh" in name)
    titles = [axis.get_title() for axis in figure.axes]
    assert "600 vertices" in titles[0] and "150 nodes" in titles[1] and "% right" in titles[2]
    assert len(list(folder.glob("figures/*mesh*.png"))) == 1


def test_triangles_with_vertices_of_their_own_get_the_labels_of_the_whole_mesh(checkpoint, tmp_path):
    pos, face, _ = fish(600, seed=99)
    whole = crossres.predict(checkpoint, save(tmp_path / "whole.ply", pos, face))
    loose = save(tmp_path / "loose.ply", pos[face.ravel()], np.arange(face.size).reshape(3, -1))
    assert (crossres.predict(checkpoint, loose) == whole[face.ravel()]).mean() > 0.99


def test_files_that_may_be_labels_do_not_turn_subfolders_into_classes(tmp_path):
    for seed, part in enumerate(["train", "train", "test"]):
        path = save(tmp_path / part / f"{seed}.obj", *fish(30, seed)[:2])
        for suffix in (".mtl", ".png"):
            path.with_suffix(suffix).touch()
    assert read_folder(tmp_path).classes == ["test", "train"]
    for path in list(tmp_path.rglob("*.obj")):
        path.with_suffix(".seg").touch()
    with pytest.raises(ValueError, match=r"2\.seg may label vertices"):
        read_folder(tmp_path)


def test_a_huge_mesh_is_coarsened_and_every_vertex_labelled(checkpoint, tmp_path, monkeypatch):
    given = save(tmp_path / "new.ply", *fish(5000, seed=99)[:2])
    direct = crossres.predict(checkpoint, given)
    monkeypatch.setattr(prediction, "MESH_NODES", 2000)
    assert 0.95 < (crossres.predict(checkpoint, given) == direct).mean() < 1


@pytest.mark.parametrize(
    ("scale", "output", "message"),
    [(10, "a.ply", "another unit"), (0.1, "a.ply", "another unit"), (1, "new.ply", "replace"), (1, "a.obj", "end in")],
)
def test_predict_refuses(checkpoint, tmp_path, capsys, scale, output, message):
    pos, face, _ = fish(600, seed=99)
    before = save(tmp_path / "new.ply", scale * pos, face).read_bytes()
    assert main(["predict", str(checkpoint), str(tmp_path / "new.ply"), "--output", str(tmp_path / output)]) == 1
    assert message in capsys.readouterr().err and [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_subfolders_are_classes(run, tmp_path, capsys):
    for seed in range(8):
        pos, face, _ = fish(100, seed)
        ball = pos / np.linalg.norm(pos, axis=1, keepdims=True)
        save(tmp_path / "shapes/=ball" / f"{seed}.obj", ball, ConvexHull(ball).simplices.T)
        save(tmp_path / "shapes/fish" / f"{seed}.obj", pos, face)
    results = run(f"data.path={tmp_path / 'shapes'}", "trainer.max_epochs=10", base=BASE)
    assert (results["value"] == 100).all()
    table = printed(capsys, next(tmp_path.rglob("*.ckpt")), tmp_path / "shapes/=ball/0.obj")
    assert table.to_dict("list") == {"shape": [1], "prediction": ["'=ball"]}


def test_values_on_vertices(run, tmp_path):
    for seed in range(10):
        pos, face, _ = fish(400, seed)
        radii = np.linalg.norm(pos - pos.mean(0), axis=1)
        save(tmp_path / "radii" / f"{seed}.ply", pos, face, radii)
    results = run(f"data.path={tmp_path / 'radii'}", "trainer.max_epochs=10", base=BASE)
    assert results.query("infer == 'high'")["value"].item() < np.abs(radii - np.median(radii)).mean() / 2


def test_labels_keep_their_values_and_order_wherever_they_lie(folder):
    (folder / "labels").mkdir()
    shutil.move(folder / "1.txt", folder / "labels")
    (folder / "._0.obj").write_bytes(b"\0\5\26\7")
    expected = np.concatenate([np.arange(30) % 3 * 10 - seed for seed in range(3)])
    ladder = read_folder(folder)
    np.testing.assert_array_equal(np.array(ladder.classes)[ladder.original.targets], expected)
    np.testing.assert_array_equal(read_folder(folder, "regression").original.targets[:, 0], expected)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("1.txt", "3\n" * 29, "1.txt has 29 labels for 30 vertices"),
        ("1.txt", "fin\n" * 30, "1.txt holds text"),
        ("1.txt", "0.5\n" * 30, "1.txt holds fractions"),
        ("1.obj", "v 0 0 0\nv 0 nan 0\nv 1 0 0\nf 1 2 3", "1.obj: the position of vertex 2"),
        ("1.obj", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 4", "1.obj: a face names a vertex"),
        ("1.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3", "1.obj: the mesh has no area"),
        ("1.obj", "v 0 0 0\nv 0 999 0\nv 999 0 0\nf 1 2 3", "1.obj is .* times as long as the median"),
        ("1.off", "", "1.txt would label 2 meshes"),
        ("3.off", "", "3.off has no labels"),
    ],
)
def test_a_faulty_file_is_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_folder(folder, "classification")


def test_graphs_without_positions_are_refused(run, capsys, monkeypatch, tmp_path):
    source = "from torch_geometric.data import Data\nload = lambda: [Data(num_nodes=n, y=n) for n in range(1, 20)]"
    (tmp_path / "bare_graphs.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    run("data=graphs", "data.source=bare_graphs.load", "protocol.train=high", base=BASE, status=1)
    assert "ltf_surface needs `pos`" in capsys.readouterr().err


def test_a_turned_copy_joins_its_original(folder):
    pos, face, _ = fish(30, 1)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    save(folder / "3.obj", np.asarray(pos) @ turn + 5, face, np.arange(30) % 2)
    assert read_folder(folder).groups.tolist() == [0, 1, 2, 1]
