"""Generated fish, whose vertices are labelled by body part."""

import numpy as np
import torch
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from crossres.datasets.ladder import Ladder
from crossres.datasets.meshes import mesh_graph, mesh_ladder

FINS = {  # where each grows from a sphere that faces along x, with z up; its extent along x, y and z; its length
    "tail": ((-1, 0, 0), (1, 0.25, 0.7), 0.7),
    "back fin": ((0, 0, 1), (0.45, 0.15, 1), 0.8),
    "left fin": ((0.3, 0.9, -0.3), (0.25, 1, 0.2), 1.3),
    "right fin": ((0.3, -0.9, -0.3), (0.25, 1, 0.2), 1.3),
}


def generated_shapes(count: int = 60, vertices: int = 4000) -> Ladder:
    shapes = [fish(vertices, seed) for seed in range(count)]
    graphs = [mesh_graph(torch.from_numpy(pos), torch.from_numpy(face)) for pos, face, _ in shapes]
    return mesh_ladder("shapes", graphs, [labels for *_, labels in shapes], classify=True, per_node=True)


def fish(vertices: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, triangles ``(3, F)`` and labels. Proportions, bend and pose are random; only handedness tells the
    left fin from the right."""
    rng = np.random.default_rng(seed)
    height, turn = np.linspace(-1, 1, vertices + 2)[1:-1], np.pi * (3 - 5**0.5) * np.arange(vertices)
    sphere = np.stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height], 1)
    pos, labels = sphere.copy(), np.where(sphere[:, 0] > 0.7, "head", "body")
    for name, (root, extent, length) in FINS.items():
        root_at = root + rng.normal(0, 0.05, 3)
        bump = np.exp(-np.square((sphere - root_at) / extent).sum(1))
        pos += rng.uniform(0.7, 1.3) * length * bump[:, None] * sphere
        labels = np.where(bump > 0.2, name, labels)
    pos *= rng.uniform(0.8, 1.2, 3) * (1.6, 0.7, 1)
    pos[:, 1] += rng.uniform(-0.12, 0.12) * pos[:, 0] ** 2
    return Rotation.from_quat(rng.normal(size=4)).apply(pos), ConvexHull(sphere).simplices.T.astype(np.int64), labels
