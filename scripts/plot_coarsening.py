"""Plot heat spreading on a mesh, and on its coarsening under each rule."""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import Delaunay

from crossres import Laplacian, coarsen, from_mesh
from crossres.reporting.style import panels

HOLES = [(0.42, 0.66, 0.15), (0.68, 0.27, 0.13)]  # centre and radius
TIME = 0.03


def plate(side: int = 130) -> tuple[np.ndarray, np.ndarray]:
    """A square with two holes, meshed through a jittered grid."""
    pos = (np.indices((side, side)).reshape(2, -1).T + np.random.default_rng(0).uniform(0.2, 0.8, (side**2, 2))) / side
    face = Delaunay(pos).simplices
    face = face[np.ptp(pos[face], axis=1).max(axis=1) < 3 / side]
    for *centre, radius in HOLES:
        face = face[np.linalg.norm(pos[face].mean(axis=1) - centre, axis=1) > radius]
    used, face = np.unique(face, return_inverse=True)
    return pos[used], face.reshape(-1, 3)


def main(path: Path) -> None:
    pos, face = plate()
    mesh = from_mesh(pos, face)
    start = torch.exp(-(mesh.pos - torch.tensor([0.3, 0.33])).square().sum(1) / 0.01)
    fine = Laplacian.from_data(mesh).heat(start, TIME)
    shown = {f"Mesh, {mesh.num_nodes:,} vertices": fine}
    for rule in ("flux", "sum"):
        merge = coarsen(mesh, keep=0.05, rule=rule)
        heat = Laplacian.from_data(merge.graph).heat(merge.down(start), TIME)
        shown[f"{rule.capitalize()} rule, {merge.graph.num_nodes} nodes"] = merge.up(heat)
    figure, axes = panels(3, width=3.6, height=3.4)
    for axis, (title, heat) in zip(axes, shown.items(), strict=True):
        print(f"{title}: peak {heat.max():.4f}")
        image = axis.tripcolor(*pos.T, face, heat, cmap="inferno", vmin=0, vmax=fine.max(), shading="gouraud")
        axis.set(title=title, aspect="equal")
        axis.set_axis_off()
    figure.colorbar(image, ax=axes, label="Temperature", shrink=0.8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
