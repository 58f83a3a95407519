import struct

import numpy as np
import pytest
import torch

from crossres import from_mesh
from crossres.datasets.mesh_files import read_mesh, read_vertex_labels, write_coloured_ply

# A unit square and a triangle. Vertices 1 and 7 are in no face, and 5 repeats 0.
POS = [[0, 0, 0], [9, 9, 9], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0], [-2, 1.5, 0], [8, 8, 8]]
FACES = "4 0 2 3 4\n3 5 4 6\n"


def rows(before="", after=""):
    return "".join(f"{before}{x} {y} {z}{after}\n" for x, y, z in POS)


def ply(form="ascii", extra=""):
    vertex = "element vertex 8\nproperty float x\nproperty float y\nproperty float z\n"
    face = f"element face 2\nproperty list uchar int vertex_indices\n{extra}"
    return f"ply\nformat {form} 1.0\ncomment scanned\n{vertex}{face}end_header\n"


def binary(form, order):
    return ply(form).encode() + struct.pack(f"{order}24fB4iB3i", *np.ravel(POS), *map(int, FACES.split()))


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


GOOD = {
    "plain.off": "OFF\n8 2 0\n" + rows() + FACES,
    "glued.OFF": "OFF8 2 0\n" + rows() + FACES,
    "windows.off": ("\ufeff# by Zoë\nOFF\n\n8 2 0 # counts\n" + rows(after=" # x\n") + FACES).replace("\n", "\r\n"),
    "coloured.off": "COFF\n8 2 0\n" + rows(after=" 1 2 3 255") + FACES.replace("\n", " 0.5 0.5 0.5\n"),
    "textured.obj": "mtllib a/b.mtl\n"
    + rows("v ")
    + "vt 0 0\nvn 0 0 1\nf 1/1/1 3/1/1 4/1/1 5/1/1\no b\nf 6//1 5//1 7//1",
    "relative.obj": rows("v\t", " 0.5 0.5 0.5").replace("v\t8", "f -7 -5 \\\n -4 -3 # quad\nv 8") + "f -3 -4 -2\n",
    "latin.obj": ("# Zoë\n" + rows("v ") + "f 1 3 4 5\nf 6 5 7\n").encode("latin-1"),
    "text.ply": ply() + rows() + FACES,
    "windows.ply": (ply() + rows() + FACES).replace("\n", "\r\n"),
    "unfinished.ply": ply() + rows() + FACES.strip(),
    "textured.ply": ply(extra="property list uchar float texcoord\n") + rows() + FACES.replace("\n", " 2 0.5 1\n"),
    "little.ply": binary("binary_little_endian", "<"),
    "big.ply": binary("binary_big_endian", ">"),
}


@pytest.mark.parametrize("name", GOOD)
def test_every_vertex_stays_in_its_place(tmp_path, name):
    pos, face = read_mesh(saved(tmp_path, name, GOOD[name]))
    assert pos.tolist() == POS
    assert face.shape == (3, 3) and face[:, 2].tolist() == [5, 4, 6]
    assert face[:, :2].unique().tolist() == [0, 2, 3, 4]
    assert float(from_mesh(pos, face).node_weight.sum()) == pytest.approx(2)


def test_polygons_and_double_precision_survive(tmp_path):
    angle = np.arange(6) * np.pi / 3
    hexagon = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1) + 1e7
    header = ply("binary_little_endian").replace("float", "float64").replace("vertex 8", "vertex 6")
    content = header.replace("face 2", "face 1").encode() + struct.pack("<18dB6i", *hexagon.ravel(), 6, *range(6))
    graph = from_mesh(*read_mesh(saved(tmp_path, "far.ply", content)))
    assert float(graph.node_weight.sum()) == pytest.approx(1.5 * 3**0.5)


BAD = {
    "shape.stl": ("solid", "must end in"),
    "empty.off": ("", "must start with OFF"),
    "empty.obj": ("", "no vertices"),
    "empty.ply": ("", "PLY header"),
    "short.off": ("OFF\n8 3 0\n" + rows() + FACES, "10 lines follow"),
    "corner.off": ("OFF\n8 1 0\n" + rows() + "3 0 1", "lacks a corner"),
    "nan.off": (GOOD["plain.off"].replace("9 9", "nan 9"), "vertex 2, counting from 1, is NaN"),
    "nan.ply": (GOOD["text.ply"].replace("9 9", "nan 9"), "NaN"),
    "range.off": (GOOD["plain.off"].replace("4 6", "4 8"), "not among the file's 8"),
    "range.ply": (GOOD["text.ply"].replace("4 6", "4 8"), "not among the file's 8"),
    "pentagon.ply": (GOOD["text.ply"].replace("4 0 2 3 4", "5 0 2 3 4 99999999"), "not among the file's 8"),
    "zero.obj": (rows("v ") + "f 0 1 2", "not among the file's 8"),
    "comma.obj": (rows("v ").replace(".", ",") + "f 1 2 3", "three numbers"),
    "cloud.obj": (rows("v "), "no faces"),
    "cloud.ply": (ply().replace("face 2", "face 0") + rows(), "no faces"),
    "short.ply": (GOOD["little.ply"][:-9], "cut short"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_meshes_are_refused_by_name(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_mesh(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("\ufeff# parts\r\n-1\r\n\r\n 7 \r\n258", [-1, 7, 258]),
        ("1.000000e+00\n2.0\n3\n", [1, 2, 3]),
        ("0.5\n1\n-2e3\n", [0.5, 1.0, -2000.0]),
        ("left arm\n#fff\nZoë\n", ["left arm", "#fff", "Zoë"]),
    ],
)
def test_labels_keep_their_values(tmp_path, text, labels):
    found = read_vertex_labels(saved(tmp_path, "a.txt", text), 3).tolist()
    assert found == labels and type(found[0]) is type(labels[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [("1\n2\n", "2 labels for 3"), ("1\nnan\n2", "'nan'"), ("0,5\n1\n2", "'0,5'"), ("0 1\n1 1\n2 0", "'0 1'")],
)
def test_bad_labels_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"a.txt.*{message}"):
        read_vertex_labels(saved(tmp_path, "a.txt", text), 3)


def test_a_coloured_mesh_reads_back(tmp_path):
    pos, face = read_mesh(saved(tmp_path, "a.off", GOOD["plain.off"]))
    colours, path = np.arange(24).reshape(8, 3) * 11, tmp_path / "out.ply"
    for given in (colours, torch.tensor(colours / 255)):
        write_coloured_ply(path, pos, face, given)
        assert all(map(torch.equal, read_mesh(path), (pos, face)))
        vertices = struct.iter_unpack("<3d3B", path.read_bytes().split(b"end_header\n")[1][: 8 * 27])
        assert [list(vertex[3:]) for vertex in vertices] == colours.tolist()
    for wrong, message in ((colours[1:], "shapes"), (colours + 100, "0 to 255")):
        with pytest.raises(ValueError, match=message):
            write_coloured_ply(path, pos, face, wrong)
