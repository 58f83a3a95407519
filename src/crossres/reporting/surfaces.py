"""Labels on a mesh, as colours and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, hsv_to_rgb
from matplotlib.figure import Figure

from crossres.reporting.results import Entry, stores
from crossres.reporting.style import label, literal, panels
from crossres.store import digest, file_name, intact

GOLDEN = (5**0.5 - 1) / 2  # steps of hue that keep neighbouring classes apart, however many there are


def colours(labels: np.ndarray, span: np.ndarray | None = None) -> np.ndarray:
    """RGB from 0 to 1 for class numbers, or for values on a scale from the least to the greatest of ``span``."""
    if labels.dtype.kind != "f":
        return hsv_to_rgb(np.stack([labels * GOLDEN % 1, 0.75 - 0.15 * (labels % 3), 0.95 - 0.15 * (labels % 2)], 1))
    span = labels if span is None else span
    return colormaps["viridis"](Normalize(span.min(), span.max())(labels))[:, :3]


def pictures(folder: Path, entries: Sequence[Entry]) -> dict[str, Figure]:
    """For each data set of meshes, the test mesh that lies beside a checkpoint: an LTF model's, with its defaults."""
    found: dict[str, Figure] = {}
    for entry in sorted(entries, key=lambda entry: (entry.job.family != "ltf", entry.variant)):
        name = file_name(entry.job.experiment, "mesh", digest(entry.dataset)[:4])
        checkpoints = [result.checkpoint for result in entry.results[:1] if result.checkpoint and name not in found]
        paths = ((store.folder / own).with_suffix(".npz") for own in checkpoints for store in stores(folder))
        if path := next(filter(intact, paths), None):
            model = label(entry.job.model, entry.variant)
            with np.load(path) as arrays:
                found[name] = _picture(f"{entry.dataset}: {model}, trained on {entry.job.axes['train']}", **arrays)
    return found


def _picture(
    title: str, pos: np.ndarray, face: np.ndarray, truth: np.ndarray, cluster: np.ndarray, prediction: np.ndarray
) -> Figure:
    """The truth, the training level and the prediction. ``cluster`` gives each vertex's node at that level."""
    pos = pos - pos.mean(0)
    view = np.linalg.eigh(pos.T @ pos)[1][:, [1, 2, 0]]  # upright, and seen along its thinnest direction
    view[:, 2] *= np.linalg.det(view)  # never its mirror image
    pos = pos @ view
    centres, coarse = np.stack([_by_cluster(column, cluster) for column in pos.T], 1), _by_cluster(truth, cluster)

    def score(labels: np.ndarray) -> str:
        values = truth.dtype.kind == "f"
        return f"MAE {np.abs(labels - truth).mean():.3g}" if values else f"{(labels == truth).mean():.1%} right"

    shown = {
        f"Truth\n{len(pos):,} vertices": (pos, truth),
        f"Training level: {cluster.max() + 1:,} nodes\ntrue labels, copied up: {score(coarse)}": (centres, coarse),
        f"Prediction\n{score(prediction)}": (pos, prediction),
    }
    figure, axes = panels(3, width=3.4, height=5)
    for axis, (heading, (points, labels)) in zip(axes, shown.items(), strict=True):
        _draw(axis, points, face.T, colours(labels, truth))
        axis.update_datalim(pos[:, :2])
        axis.autoscale_view()
        axis.set(aspect="equal", title=heading)
        axis.set_axis_off()
    figure.suptitle(literal(title), fontsize=12)
    return figure


def _by_cluster(truth: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Each vertex with its cluster's mean value, or its most common class."""
    if truth.dtype.kind == "f":
        return (np.bincount(cluster, truth) / np.bincount(cluster))[cluster]
    pairs, counts = np.unique(np.stack([cluster, truth]), axis=1, return_counts=True)
    owner, label = pairs[:, np.lexsort((-counts, pairs[0]))]
    return label[np.searchsorted(owner, cluster)]


def _draw(axis: Axes, pos: np.ndarray, triangles: np.ndarray, rgb: np.ndarray) -> None:
    """Shaded triangles from back to front, each in the colour of most of its corners."""
    triangles = triangles[pos[triangles, 2].sum(1).argsort()]
    corners = pos[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    triangles, corners, facing = triangles[areas > 0], corners[areas > 0], np.abs(normals[areas > 0, 2:])
    first, second, third = rgb[triangles.T]
    shaded = np.where((second == third).all(1, keepdims=True), second, first) * (
        0.45 + 0.55 * facing / areas[areas > 0, None]
    ).clip(max=1)
    axis.add_collection(PolyCollection(corners[..., :2], color=shaded, linewidth=0.2, rasterized=True))
