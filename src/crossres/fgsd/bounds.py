"""The stability bounds of Verma and Zhang. They hold for ``D - A``, and not for the normalised Laplacian."""

import math
from typing import Any

import numpy as np

from crossres.fgsd.blocks import as_blocks
from crossres.fgsd.functions import SpectralFunction, evaluate, resolve
from crossres.fgsd.pairs import eigenpairs


def perturbation_bound(graph: Any, increase: float, f: str | SpectralFunction = "harmonic") -> float:
    """How far any distance can move when one edge's weight rises by ``increase`` (Theorem 4).

    The bound is ``2 |f(lambda_max + 2 increase) - f(lambda_1)|``, for a connected graph with unit node
    weights and a monotone ``f``. The edge may be new. For a decrease, pass the graph with the lower weight.

    >>> import networkx as nx
    >>> round(perturbation_bound(nx.complete_graph(4), 0.5), 9)
    0.1
    """
    (block,) = as_blocks([graph])
    if not 0 <= increase < math.inf:
        raise ValueError(f"increase must be finite and at least 0, got {increase}")
    if len(block.mass) < 2 or len(block.roots()) > 1 or np.any(block.mass != 1):
        raise ValueError("the bound needs a connected graph of at least two nodes, with unit node weights")
    values, _ = eigenpairs(block)
    return 2 * abs(float(np.subtract(*_ends(f, values[0], values[-1] + 2 * increase))))


def concentration_bound(
    num_nodes: int, low: float, high: float, failure: float, f: str | SpectralFunction = "harmonic"
) -> float:
    """How far a distance can exceed its mean, but for a chance of ``failure`` (Theorem 5).

    The graph is complete, with independent edge weights between ``low`` and ``high``. The bound is
    ``Theta / 2 * sqrt(n (n - 1) log(1 / failure))``, where ``Theta`` is ``2 f(low n)`` for a falling ``f``
    and ``2 f(2 high (n + 1))`` for a rising one. Halve ``failure`` to bound both sides.
    """
    if num_nodes < 2:
        raise ValueError(f"num_nodes must be at least 2, got {num_nodes}")
    if not 0 < low <= high < math.inf:
        raise ValueError(f"weights must satisfy 0 < low <= high, got {low} and {high}")
    if not 0 < failure < 1:
        raise ValueError(f"failure must lie between 0 and 1, got {failure}")
    theta = 2 * max(_ends(f, low * num_nodes, 2 * high * (num_nodes + 1)))
    return theta / 2 * math.sqrt(num_nodes * (num_nodes - 1) * math.log(1 / failure))


def _ends(f: str | SpectralFunction, start: float, stop: float) -> tuple[float, float]:
    """``f(start)`` and ``f(stop)``, once samples in between have shown ``f`` to be monotone."""
    values = evaluate(resolve(f), np.geomspace(start, stop, 256))
    steps, noise = np.diff(values), 1e-12 * values.max()
    if steps.min() < -noise and steps.max() > noise:
        raise ValueError(f"the bound needs an f that is monotone between {start:.3g} and {stop:.3g}")
    return float(values[0]), float(values[-1])
