"""A folder of meshes, with a label for each vertex or a class for each shape."""

import hashlib
import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm

from crossres.datasets.cache import cached
from crossres.datasets.ladder import Ladder
from crossres.datasets.mesh_files import READERS, read_mesh, read_vertex_labels
from crossres.datasets.splits import joined
from crossres.datasets.user_ladder import graph_ladder
from crossres.graph import from_mesh
from crossres.store import digest

REVISION = 2  # raise it when a file would give another graph
OTHER_UNIT = 8  # how many times longer or shorter than the median a mesh may be
COPY_TOLERANCE = 1e-3  # of a typical mesh's radius


def read_folder(folder: Path, task: str | None = None, unit: str = "") -> Ladder:
    """``NAME.txt``, beside a mesh or in ``labels/``, labels its vertices. Without any, subfolders are classes."""
    ladder = _labelled_folder(folder, task, unit)
    return replace(ladder, groups=joined(_copy_labels(ladder.original.graphs.pyg(np.arange(ladder.num_items)))))


def _copy_labels(graphs: list[Data]) -> np.ndarray:
    """Equal labels for meshes whose vertices are as many, and lie alike about their centre, in any pose and order."""
    radii = np.array([np.quantile(graph.pos.norm(dim=1).numpy(), np.linspace(0, 1, 64)) for graph in graphs])
    steps = radii / (COPY_TOLERANCE * np.median(radii[:, -1]))
    points = np.column_stack([steps, [2 * len(graph.pos) for graph in graphs]])
    return np.array([min(near) for near in KDTree(points).query_ball_point(points, 1, p=np.inf)])


def _labelled_folder(folder: Path, task: str | None, unit: str) -> Ladder:
    if not folder.is_dir():
        raise ValueError(f"data.path must be a folder of meshes, but {folder} is none")
    paths = sorted(path for path in folder.rglob("*") if _is_mesh(path.relative_to(folder)) and path.is_file())
    if len(paths) < 3:
        raise ValueError(f"{folder} has {len(paths)} meshes ({', '.join(READERS)}): too few to train and test on")
    label_files = [_label_file(path, folder) for path in paths]
    if found := [file for file in label_files if file]:
        if len(found) < len(paths):
            bare = paths[label_files.index(None)]
            raise ValueError(f"{bare} has no labels, though other meshes have; add {bare.stem}.txt or move it away")
        if len(set(found)) < len(found):
            shared = next(file for file in found if found.count(file) > 1)
            raise ValueError(f"{shared} would label {found.count(shared)} meshes; give each its own name")
        return labelled_vertices(folder.resolve().name, paths, found, task, unit)
    unread = {other.stem: other for other in sorted(folder.rglob("*")) if _is_unread(other)}
    if all(path.stem in unread for path in paths):
        raise ValueError(
            f"{unread[paths[0].stem]} may label vertices: if so, name such files NAME.txt; if not, move them"
        )
    classes = np.array([path.relative_to(folder).parts[0] for path in paths])
    if any(path.parent == folder for path in paths) or len(set(classes)) < 2:
        raise ValueError(
            f"{folder} needs a label for each vertex, as in {paths[0].stem}.txt beside {paths[0].name} or in labels/; "
            "or else a subfolder for each class, with all the meshes in them"
        )
    if task == "regression":
        raise ValueError(f"the subfolders of {folder} are classes, so data.task cannot be regression")
    return mesh_ladder(folder.resolve().name, _graphs(paths), list(classes[:, None]), classify=True, per_node=False)


def labelled_vertices(
    name: str, paths: Sequence[Path], label_files: Sequence[Path], task: str | None = None, unit: str = ""
) -> Ladder:
    """Unless the ``task`` says otherwise, labels are classes if none has a fraction."""
    graphs = _graphs(paths)
    labels = [read_vertex_labels(file, len(graph.pos)) for file, graph in zip(label_files, graphs, strict=True)]
    examples: dict[str, Path] = {own.dtype.kind: file for own, file in zip(labels, label_files, strict=True)}
    if "U" in examples and len(examples) > 1:
        raise ValueError(f"{examples['U']} holds text, but {examples.get('i') or examples['f']} holds numbers")
    if unfit := examples.get({"regression": "U", "classification": "f"}.get(task or "", "")):
        raise ValueError(f"data.task is {task}, but {unfit} holds {'text' if 'U' in examples else 'fractions'}")
    classify = task != "regression" and "f" not in examples
    return mesh_ladder(name, graphs, labels, classify, per_node=True, unit=unit)


def mesh_graph(pos: Tensor, face: Tensor) -> Data:
    """A mesh's graph with its ``face``. It is centred, so that float32 keeps its shape."""
    graph = from_mesh(pos - pos.mean(0), _welded(pos.numpy(), face.numpy()))
    floats = {name: graph[name].float() for name in ("pos", "edge_weight", "node_weight")}
    return Data(edge_index=graph.edge_index.int(), face=face.int(), **floats)


def _welded(pos: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Faces with their seams closed: of the vertices at one place on open edges, the first stands for all."""
    ends = np.sort([face.ravel(), np.roll(face, 1, 0).ravel()], axis=0).astype(np.int64)
    edges, faces = np.unique(ends[0] * len(pos) + ends[1], return_counts=True)
    rim = np.unique(np.divmod(edges[faces == 1], len(pos)))
    _, first, place = np.unique(pos[rim], axis=0, return_index=True, return_inverse=True)
    stand_in = np.arange(len(pos))
    stand_in[rim] = rim[first[place.ravel()]]
    return stand_in[face]


def read_graph(path: Path) -> Data:
    pos, face = read_mesh(path)
    try:
        return mesh_graph(pos, face)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def mesh_ladder(
    name: str, graphs: list[Data], labels: list[np.ndarray], classify: bool, per_node: bool, unit: str = ""
) -> Ladder:
    """``labels`` may be text."""
    names = np.unique(np.concatenate([np.unique(own) for own in labels])) if labels[0].dtype.kind == "U" else None
    for graph, own in zip(graphs, labels, strict=True):
        graph.y = torch.from_numpy(own if names is None else np.searchsorted(names, own))
    ladder = replace(graph_ladder(name, unit, graphs, classify, per_node), meshes=True)
    if names is None:
        return ladder
    return replace(ladder, classes=names.tolist(), checksum=digest([ladder.checksum, names.tolist()]))


def _is_mesh(relative: Path) -> bool:
    """Hidden files, such as those that macOS adds to archives, are none."""
    return relative.suffix.lower() in READERS and not any(part.startswith(".") for part in relative.parts)


def _is_unread(path: Path) -> bool:
    """Whether it is neither a mesh nor one of the materials and pictures that come with meshes."""
    kind = mimetypes.guess_type(path.name)[0] or ""
    return path.is_file() and path.suffix.lower() not in (*READERS, ".mtl", ".stl") and not kind.startswith("image/")


def _label_file(mesh: Path, folder: Path) -> Path | None:
    name = f"{mesh.stem}.txt"
    places = (mesh.parent / name, mesh.parent / "labels" / name, folder / "labels" / name)
    return next((place for place in places if place.is_file()), None)


def _graphs(paths: Sequence[Path]) -> list[Data]:
    graphs = [_cached_graph(path) for path in tqdm(paths, "Reading meshes", leave=False, disable=None)]
    lengths = np.sqrt([graph.node_weight.sum().item() for graph in graphs])
    ratios = lengths / np.median(lengths)
    if not 1 / OTHER_UNIT <= ratios[odd := abs(np.log(ratios)).argmax()] <= OTHER_UNIT:
        raise ValueError(f"{paths[odd]} is {ratios[odd]:.2g} times as long as the median mesh; bring all to one unit")
    return graphs


def _cached_graph(path: Path) -> Data:
    key = digest([hashlib.sha256(path.read_bytes()).hexdigest(), path.suffix.lower(), REVISION])
    arrays = cached(f"mesh-{key}", lambda: {name: value.numpy() for name, value in read_graph(path)})
    return Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})
