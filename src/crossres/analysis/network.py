"""A trained network in the form of equation (1), copied in float64 for analysis."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from crossres.analysis.verdicts import HypothesisError
from crossres.filters import Filter
from crossres.graph import Laplacian
from crossres.nn.filter_conv import FilterConv

Activation = Callable[[Tensor], Tensor]
Activations = Activation | Sequence[Activation]
Convolutions = Iterable[nn.Module | tuple[FilterConv, Sequence[Filter]]]


@dataclass(frozen=True)
class Layer:
    """``activation(sum_k f_k(L) X W_k + b)``, with the activation's Lipschitz constant."""

    conv: FilterConv
    filters: Sequence[Filter]
    activation: Activation
    lipschitz: float

    def __call__(self, graph: Laplacian, x: Tensor) -> Tensor:
        if graph.directed and graph.degree == "in" and getattr(self.conv, "degree", "in") == "out":
            raise ValueError("the layer has degree='out', but the graph was given its in-degree Laplacian")
        operators = [partial(f.apply, graph) for f in self.filters]
        return self.activation(FilterConv.forward(self.conv, x, operators))

    def gain(self, norm: Callable[[Filter], float]) -> float:
        """``Lip * sum_k |W_k| norm(f_k)``."""
        weights = torch.linalg.matrix_norm(self.conv.weight, 2).tolist()
        return self.lipschitz * sum(w * norm(f) for w, f in zip(weights, self.filters, strict=True))

    def offset(self, graph: Laplacian) -> float:
        """``Lip`` times the norm of the bias as a signal on the graph."""
        length = 0.0 if self.conv.bias is None else float(self.conv.bias.norm())
        return self.lipschitz * length * float(np.sqrt(graph.mass.sum()))


def read_layers(convolutions: Convolutions, activation: Activations) -> list[Layer]:
    items = list(convolutions)
    activations = activation if isinstance(activation, Sequence) else [activation] * len(items)
    if not items or len(items) != len(activations):
        raise ValueError(f"got {len(items)} layers and {len(activations)} activations; need as many, and some")
    layers = []
    for item, rho in zip(items, activations, strict=True):
        item = (_frozen(item[0]), item[1]) if isinstance(item, tuple) else _frozen(item)
        conv, filters = item if isinstance(item, tuple) else (item, getattr(item, "filters", ()))
        if not isinstance(conv, FilterConv) or len(filters) != len(conv.weight):
            raise HypothesisError(
                f"each layer must be an LTFConv, or a FilterConv with one filter a weight; got {conv}"
            )
        rho = _frozen(rho) if isinstance(rho, nn.Module) else rho
        layers.append(Layer(conv, filters, rho, lipschitz_constant(rho)))
    return layers


def _frozen[Module: nn.Module](module: Module) -> Module:
    return deepcopy(module).cpu().double().requires_grad_(False)


def run(layers: Sequence[Layer], graph: Laplacian, x: Tensor) -> Tensor:
    with torch.no_grad():
        for layer in layers:
            x = layer(graph, x)
    return x


def lipschitz_constant(activation: Activation) -> float:
    """The steepest slope between -1e6 and 1e6, on a grid that is finest around zero.

    >>> round(lipschitz_constant(torch.nn.functional.silu), 3)
    1.1
    """
    grid = torch.sinh(torch.arange(-29_000, 29_001, dtype=torch.float64) / 2000)
    values = activation(grid.clone())
    if values.shape != grid.shape or not torch.allclose(values[::3], activation(grid[::3].clone())):
        raise HypothesisError("the activation must act on each entry alone, and without randomness")
    if abs(float(values[len(grid) // 2])) > 1e-12:
        raise HypothesisError("the activation must map 0 to 0")
    return float((values.diff() / grid.diff()).abs().max())


def check_map(layers: Sequence[Layer], matrix: sp.csr_array, name: str, advice: str = "") -> None:
    """Require that the map commutes with the activations and, if there are biases, keeps constants."""
    probe = 3 * torch.randn(matrix.shape[1], 64, generator=torch.Generator().manual_seed(0)).double()
    for rho in {layer.activation for layer in layers}:
        if not torch.allclose(rho(carry(matrix, probe)), carry(matrix, rho(probe.clone())), rtol=1e-7):
            raise HypothesisError(f"the activation does not commute with {name}{advice}")
    has_bias = any(layer.conv.bias is not None and layer.conv.bias.any() for layer in layers)
    if has_bias and not np.allclose(matrix.sum(axis=1), 1, rtol=1e-7):
        raise HypothesisError(f"the network has biases, and {name} does not keep constant signals (Proposition J.6)")


def carry(matrix: sp.csr_array, x: Tensor) -> Tensor:
    """Features moved to the other graph."""
    return torch.from_numpy(matrix @ x.numpy())
