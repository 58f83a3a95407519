"""Plot QM7's spectra under the paper's Laplacian and under LTF-Sharp's bond operator."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.graph_set import equal_sized
from crossres.datasets.qm7 import load_qm7
from crossres.nn.graphs import symmetric_laplacian
from crossres.nn.sharp_operator import Geometry
from crossres.reporting.style import panels, shared_legend


def modes(weights: Tensor, masses: Tensor, hydrogen: Tensor) -> tuple[Tensor, Tensor]:
    """The non-zero eigenvalues, and whether each mode lives mostly on hydrogens."""
    values, vectors = torch.linalg.eigh(symmetric_laplacian(weights, masses))
    share = (hydrogen.unsqueeze(-2) @ vectors.square()).squeeze(-2)
    return values[:, 1:].flatten(), share[:, 1:].flatten() > 0.5


def main(path: Path) -> None:
    ladder = load_qm7()
    molecules, spectra = ladder.original.graphs, {"Coulomb Laplacian": [], "Bond operator of LTF-Sharp": []}
    for index in equal_sized(molecules, np.arange(len(molecules.sizes))):
        graphs = molecules.dense(index)
        geometry = Geometry.read(graphs, ladder.elements)
        operators = [(graphs.adjacency, graphs.node_weight), (geometry.bonds(), geometry.masses)]
        for found, operator in zip(spectra.values(), operators, strict=True):
            found.append(modes(*operator, graphs.x[..., 0]))
    figure, axes = panels(2)
    for axis, (title, found) in zip(axes, spectra.items(), strict=True):
        values, light = map(torch.cat, zip(*found, strict=True))
        bins = np.geomspace(values.min(), values.max(), 70)
        for kept, name, colour in [(~light, "Heavy-atom modes", "#0072B2"), (light, "Hydrogen modes", "#E69F00")]:
            axis.hist(values[kept], bins, color=colour, alpha=0.7, label=name)
            print(f"{title}, {name}: {values[kept].min():.3g} to {values[kept].max():.3g}")
        axis.set(xscale="log", title=title, xlabel="Eigenvalue", ylabel="Modes in QM7")
    shared_legend(figure)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
