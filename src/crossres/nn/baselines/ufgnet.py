"""Framelet pooling (Zheng et al. 2021)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate
from torch import Tensor

from crossres.nn.baselines.local import GCN
from crossres.nn.graphs import Graphs, eigenpairs, identity, normalised
from crossres.nn.inputs import NetworkInputs, per
from crossres.nn.operators import Operators, bank, spread
from crossres.nn.sparse import receptive_field


@dataclass(frozen=True)
class BandInputs(NetworkInputs):
    bands: Operators = per("pair")


class UFGNet(GCN):
    """GCN layers, then a two-level Haar framelet transform with dilation 2, whose three bands are concatenated."""

    num_bands = 3

    def prepare(self, graphs: Graphs) -> BandInputs:
        eye = identity(graphs.adjacency)
        laplacian = eye - normalised(graphs.adjacency)
        largest = eigenpairs(laplacian, 1)[0].unsqueeze(-1)

        def level(mask: np.ufunc, dilation: float) -> Tensor:
            """``mask(pi * dilation * L / largest)``, by its Chebyshev series of degree one on ``[0, pi]``."""
            constant, slope = chebinterpolate(lambda t: mask(math.pi * (t + 1) / 4), 16)[:2].tolist()
            return (constant - slope) * eye + laplacian * (2 * slope * dilation / largest)

        low = level(np.cos, 0.5)
        bands = bank(level(np.cos, 1) @ low, level(np.sin, 0.5), level(np.sin, 1) @ low)
        inputs = super().prepare(graphs)
        return BandInputs(inputs.x, inputs.mass, inputs.operators, bands)

    def restrict(self, inputs: Any, nodes: Tensor) -> NetworkInputs:
        bands, read = receptive_field(inputs.bands, nodes)
        restricted: Any = super().restrict(inputs, read)
        return replace(restricted, bands=bands) if restricted.layers else replace(inputs, nodes=nodes)

    def encode(self, inputs: Any) -> Tensor:
        return spread(inputs.bands, super().encode(inputs))
