"""FGSD across resolutions: a descriptor that needs no training, and kernel ridge regression on it."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.fgsd import distance_histograms
from crossres.nn.checks import check_choice, check_count, check_number
from crossres.nn.closed_form import AtomCounts, ClosedForm, Descriptors
from crossres.nn.graphs import Graphs
from crossres.nn.sharp_operator import Geometry

SMALLEST = 1e-4  # bins are linear below this resistance, and logarithmic above it
LARGEST = {"coulomb": 1.0, "sharp": 1e6}  # the last bin, which also takes all that lies beyond


class FGSDRidge(ClosedForm):
    """Gaussian kernel ridge regression on the soft histogram of effective resistances, weighted by mass.

    Args:
        elements: The atomic number of each feature column. Only the sharp operator looks at them.
        operator: ``"coulomb"`` for the paper's Laplacian, ``"sharp"`` for the bond operator of LTF-Sharp.
        num_bins: Length of the descriptor.
        widths: Kernel widths to choose from on validation graphs, over the median distance between descriptors.
        ridges: Penalties to choose from on validation graphs.
        max_centres: The solution is a sum of kernels at this many training graphs (Nystroem's method).
            It is exact if there are no more than that.
        add_counts: Fit what least squares on atom counts leaves over, and add the two.
    """

    centres: Tensor
    coefficients: Tensor
    width: Tensor
    ridge: Tensor
    mean: Tensor

    def __init__(
        self,
        elements: Sequence[int],
        in_channels: int,
        out_channels: int,
        operator: str = "coulomb",
        num_bins: int = 128,
        widths: Sequence[float] = (0.125, 0.5, 2.0, 8.0),
        ridges: Sequence[float] = (1e-8, 1e-6, 1e-4, 1e-2, 1.0),
        max_centres: int = 1024,
        add_counts: bool = False,
    ) -> None:
        super().__init__()
        check_choice("operator", operator, LARGEST)
        check_count("num_bins", num_bins, least=2)
        check_count("max_centres", max_centres)
        check_count("the number of widths and of ridges", min(len(widths), len(ridges)))
        for value in (*widths, *ridges):
            check_number("each width and ridge", value, low=1e-10)
        self.elements, self.operator, self.num_bins = list(elements), operator, num_bins
        self.widths, self.ridges, self.max_centres = list(widths), list(ridges), max_centres
        self.transfers = operator == "sharp"
        self.counts = AtomCounts(in_channels, out_channels) if add_counts else None
        shapes = {"centres": (0, num_bins), "coefficients": (0, out_channels), "mean": (out_channels,)}
        for name, shape in (shapes | {"width": (), "ridge": ()}).items():
            self.register_buffer(name, torch.ones(shape, dtype=torch.float64))

    def prepare(self, graphs: Graphs) -> Descriptors:
        weights, masses = graphs.adjacency, graphs.node_weight
        if self.operator == "sharp":
            geometry = Geometry.read(graphs, self.elements)
            masses = geometry.masses
            # A faint edge between all nodes keeps the resistance between separate fragments within float64.
            weights = geometry.bonds() + masses.unsqueeze(-1) * masses.unsqueeze(-2) / LARGEST["sharp"]
        size = masses.shape[-1]
        pairs = (1 - torch.eye(size)).nonzero().T
        singles = [
            Data(edge_index=pairs, edge_weight=weight, node_weight=mass, num_nodes=size)
            for weight, mass in zip(weights[:, pairs[1], pairs[0]], masses, strict=True)
        ]
        histograms = self._logarithmic(distance_histograms(singles, bin_width=SMALLEST, soft=True))
        return Descriptors(
            torch.cat([histograms, self.counts.prepare(graphs).values], 1) if self.counts else histograms
        )

    def _logarithmic(self, histograms: sp.csr_array) -> Tensor:
        """Share each narrow bin between the two nearest of ``num_bins`` bins that widen geometrically."""
        entries = histograms.tocoo()
        place = np.log1p(entries.col) / math.log1p(LARGEST[self.operator] / SMALLEST)
        share, lower = np.modf(place.clip(max=1) * (self.num_bins - 1))
        wide = np.zeros((entries.shape[0], self.num_bins + 1))
        for step, amount in enumerate((1 - share, share)):
            np.add.at(wide, (entries.row, lower.astype(int) + step), amount * entries.data)
        return torch.from_numpy(wide[:, :-1])

    def fit(self, values: Tensor, targets: Tensor, val_values: Tensor, val_targets: Tensor) -> None:
        (x, counts), (val_x, val_counts) = self._parts(values), self._parts(val_values)
        if self.counts:
            self.counts.fit(counts.values, targets, val_counts.values, val_targets)
            targets, val_targets = targets - self.counts(counts), val_targets - self.counts(val_counts)
        self.centres = x[torch.linspace(0, len(x) - 1, min(len(x), self.max_centres)).long()]
        self.mean = targets.mean(0)
        apart = torch.pdist(self.centres)
        scale = apart[apart > 0].median().item() if apart.any() else 1.0
        candidates = []
        for width in (scale * relative for relative in self.widths):
            spectrum, vectors = torch.linalg.eigh(self._kernel(self.centres, width))
            kept = spectrum > 1e-12 * spectrum[-1]
            whiten = vectors[:, kept] * spectrum[kept].rsqrt()
            features, held_out = self._kernel(x, width) @ whiten, self._kernel(val_x, width)
            gram, moments = features.T @ features, features.T @ (targets - self.mean)
            for ridge in self.ridges:
                shifted = gram + ridge * torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
                coefficients = whiten @ torch.linalg.solve(shifted, moments)
                error = (held_out @ coefficients + self.mean - val_targets).abs().mean().item()
                candidates.append((error, width, ridge, coefficients))
        _, width, ridge, self.coefficients = min(candidates, key=lambda candidate: candidate[0])
        self.width, self.ridge = x.new_tensor(width), x.new_tensor(ridge)

    def _kernel(self, x: Tensor, width: float | Tensor) -> Tensor:
        return (torch.cdist(x, self.centres) / width).square_().mul_(-0.5).exp_()

    def _parts(self, values: Tensor) -> tuple[Tensor, Descriptors]:
        """The histogram, and the atom counts that may follow it."""
        return values[:, : self.num_bins], Descriptors(values[:, self.num_bins :])

    def embed(self, inputs: Descriptors) -> Tensor:
        return self._parts(inputs.values)[0]

    def forward(self, inputs: Descriptors) -> Tensor:
        histogram, counts = self._parts(inputs.values)
        out = self._kernel(histogram, self.width) @ self.coefficients + self.mean
        return out + self.counts(counts) if self.counts else out
