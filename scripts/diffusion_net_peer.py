"""Trains DiffusionNet (Sharp et al. 2022), from the user's clone, for a given time."""

import copy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any

import fast_simplification
import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

# The settings of its authors' RNA experiment, with heat-kernel signatures as inputs.
EIGENPAIRS, SIGNATURES, CLASSES, WIDTH, BLOCKS, RATE = 128, 16, 260, 128, 4, 1e-3
PERIODS = 4  # their rate halves after each quarter of the training
State = dict[str, Tensor]


@dataclass(frozen=True)
class Mesh:
    pos: Tensor
    face: Tensor  # (3, F)
    labels: Tensor

    def decimated(self, keep: float) -> "Mesh":
        """By quadric edge collapse. A vertex takes the label of the nearest original one."""
        points, faces = fast_simplification.simplify(self.pos.double().numpy(), self.face.T.numpy(), 1 - keep)
        used, corners = np.unique(faces, return_inverse=True)
        nearest = KDTree(self.pos.numpy()).query(points[used])[1]
        return Mesh(torch.tensor(points[used]).float(), torch.tensor(corners.reshape(-1, 3).T), self.labels[nearest])


class DiffusionNet:
    def __init__(self, clone: Path) -> None:
        if not (clone / "src/diffusion_net").is_dir():
            raise SystemExit(f"{clone} is no clone of https://github.com/nmwsharp/diffusion-net")
        sys.path.append(str(clone / "src"))
        self.library = import_module("diffusion_net")

    def network(self, state: State | None = None) -> Any:
        """Ready to predict."""
        network = self.library.layers.DiffusionNet(SIGNATURES, CLASSES, WIDTH, BLOCKS, dropout=True)
        if state:
            network.load_state_dict(state)
        return network.eval()

    def prepare(self, mesh: Mesh) -> dict[str, Tensor]:
        """The network's arguments."""
        geometry, count = self.library.geometry, min(EIGENPAIRS, len(mesh.pos) - 2)
        pos = geometry.normalize_positions(mesh.pos)
        _, mass, laplacian, values, vectors, x, y = geometry.compute_operators(pos, mesh.face.T.long(), count)
        signatures = geometry.compute_hks_autoscale(values, vectors, SIGNATURES)
        names = "x_in", "mass", "L", "evals", "evecs", "gradX", "gradY"
        return dict(zip(names, (signatures, mass, laplacian, values, vectors, x, y), strict=True))

    def train(self, meshes: Sequence[Mesh], seconds: float, keep: float = 1) -> Iterator[tuple[float, State]]:
        """The processor time so far and the weights, after each quarter of ``seconds``.

        Preparation counts. It takes at most half of the time, so that it may not reach every mesh.
        """
        torch.manual_seed(0)
        network = self.network().train()
        optimiser, generator = torch.optim.Adam(network.parameters(), RATE), np.random.default_rng(0)
        waiting, started, preparing = list(generator.permutation(len(meshes))), process_time(), 0.0
        ready: list[tuple[dict[str, Tensor], Tensor]] = []
        for period in range(PERIODS):
            optimiser.param_groups[0]["lr"] = RATE / 2**period
            while (spent := process_time() - started) < seconds * (period + 1) / PERIODS:
                if waiting and preparing <= spent / 2:
                    mesh = meshes[waiting.pop()]
                    mesh = mesh.decimated(keep) if keep < 1 else mesh
                    ready.append((self.prepare(mesh), mesh.labels))
                    preparing += process_time() - started - spent
                    continue
                inputs, labels = ready[generator.integers(len(ready))]
                F.cross_entropy(network(**inputs), labels).backward()
                optimiser.step()
                optimiser.zero_grad()
            yield spent, copy.deepcopy(network.state_dict())
