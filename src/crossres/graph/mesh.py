"""A triangle mesh as a graph whose Laplacian approximates that of the surface."""

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from robust_laplacian import mesh_laplacian
from scipy.spatial import KDTree
from torch import Tensor
from torch_geometric.data import Data

from crossres.graph.conversion import to_data

MOLLIFY = 1e-5  # edges are lengthened until each triangle has this much slack, relative to the mean edge
NEGLIGIBLE = 1e-9  # rounding leaves such weights where the exact one is zero, as on a square's diagonal
FASTEST = 1e8  # no vertex has more edge weight for its area than this, in units of the mean area
STRAY_AREA = 0.01  # of a vertex in no face, relative to that of its host


def from_mesh(pos: Tensor | ArrayLike, face: Tensor | ArrayLike) -> Data:
    """A graph with a node for each vertex, cotangent weights as ``edge_weight`` and areas as ``node_weight``.

    The weights are those of the intrinsic Delaunay triangulation (Sharp and Crane 2020), so they are positive
    even on obtuse, flat and non-manifold triangles. Each face gives a third of its area to each corner, and
    repeated faces count once. A vertex in no face hangs on the nearest vertex of the surface and takes a
    hundredth of its area. Separate parts stay separate.

    Args:
        pos: Positions of shape ``(n, 3)``, or ``(n, 2)`` in the plane. The graph has their precision and device.
        face: The corners of each triangle, of shape ``(3, F)`` as in PyG or, unless ``F`` is 3, ``(F, 3)``.

    Example:
        >>> square = from_mesh([[0.0, 0.0], [3.0, 0.0], [3.0, 3.0], [0.0, 3.0]], [[0, 1, 2], [0, 2, 3]])
        >>> square.edge_weight.unique(), square.node_weight.sum()
        (tensor([0.5000]), tensor(9.))
    """
    pos = _checked_positions(pos)
    points = np.pad(pos.detach().cpu().double().numpy(), [(0, 0), (0, 3 - pos.shape[1])])
    triangles = _checked_triangles(face, len(points))
    surface, corners = np.unique(triangles, return_inverse=True)
    weights, area = _cotangents(points[surface], corners.reshape(-1, 3))

    # With one edge each, stray vertices open no shortcut between two parts or sheets of the surface.
    strays = np.setdiff1d(np.arange(len(points)), surface, assume_unique=True)
    host = KDTree(points[surface]).query(points[strays])[1] if len(strays) else strays
    mass = np.empty(len(points))
    mass[surface] = area / (1 + STRAY_AREA * np.bincount(host, minlength=len(surface)))
    mass[strays] = STRAY_AREA * mass[surface[host]]

    ends = np.concatenate([surface[weights.row], strays]), np.concatenate([surface[weights.col], surface[host]])
    half = sp.csr_array((np.concatenate([weights.data, np.ones(len(strays))]), ends), shape=(len(mass), len(mass)))
    graph = to_data(half + half.T, mass, pos.dtype, pos.device)
    graph.pos = pos
    return graph


def _cotangents(points: np.ndarray, triangles: np.ndarray) -> tuple[sp.coo_array, np.ndarray]:
    """The weight of each edge, listed once, and the area of each vertex."""
    sides = points[triangles[:, 1:]] - points[triangles[:, :1]]
    unit = np.abs(sides).mean() or 1.0
    face_area = np.linalg.norm(np.cross(sides[:, 0] / unit, sides[:, 1] / unit), axis=1) / 2
    if not face_area.any():
        raise ValueError("the mesh has no area: every face is a point or a line")
    # The library's areas follow its edge flips, which rounding decides wherever four vertices share a circle.
    area = np.bincount(triangles.ravel(), face_area.repeat(3) / 3)
    stiffness = mesh_laplacian((points - points.mean(axis=0)) / unit, triangles, MOLLIFY)[0]
    weights = sp.coo_array(-sp.triu(stiffness, 1))
    weights.data[weights.data < NEGLIGIBLE] = 0
    return weights, np.maximum(area, stiffness.diagonal() * area.mean() / FASTEST) * unit**2


def _checked_positions(pos: Tensor | ArrayLike) -> Tensor:
    pos = torch.as_tensor(pos.copy() if isinstance(pos, np.ndarray) else pos)  # torch takes no reversed view
    if pos.dim() != 2 or pos.shape[1] not in (2, 3):
        raise ValueError(f"pos must have shape (n, 3) or (n, 2), got {tuple(pos.shape)}")
    if len(faulty := (~pos.isfinite()).nonzero()):
        raise ValueError(f"pos must be finite, but vertex {int(faulty[0, 0])} is not")
    return pos.to(torch.promote_types(pos.dtype, torch.float32))


def _checked_triangles(face: Tensor | ArrayLike, num_vertices: int) -> np.ndarray:
    """A row for each distinct face with three distinct corners."""
    face = np.asarray(face.cpu() if isinstance(face, Tensor) else face)
    if face.ndim != 2 or 3 not in face.shape or not face.size:
        raise ValueError(f"face must hold at least one triangle, in shape (3, F) or (F, 3), got {face.shape}")
    if face.dtype.kind not in "iu":
        raise ValueError(f"face must hold integers, got {face.dtype}")
    if (outside := (face < 0) | (face >= num_vertices)).any():
        raise ValueError(f"face holds the index {face[outside][0]}, but the vertices are 0 to {num_vertices - 1}")
    rows = (face.T if len(face) == 3 else face).astype(np.int64)
    corners = np.sort(rows, axis=1)
    order = np.lexsort(corners.T)
    corners = corners[order]
    proper = np.diff(corners, axis=1).all(axis=1) & np.diff(corners, axis=0, prepend=-1).any(axis=1)
    if not proper.any():
        raise ValueError("the mesh has no area: every face repeats a corner")
    return rows[order[proper]]
