"""Distances between two graphs, as filters see them."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize_scalar

from crossres.analysis.norms import Estimate, filter_operator
from crossres.analysis.pair import GraphPair
from crossres.analysis.spectrum import fastest_rate
from crossres.filters import Filter, Heat, Resolvent
from crossres.graph import Laplacian

MAX_STIFFNESS = 1e10


def filter_distance(pair: GraphPair, f: Filter, *, two_way: bool = True) -> float:
    """``|f(L) - J~ f(L~) J|``, or one way ``|J f(L) - f(L~) J|``. An ``Estimate`` for large graphs."""
    return pair.norm(pair.difference(f, two_way))


def resolvent_distance(pair: GraphPair, shift: float = 1.0, *, two_way: bool = True) -> float:
    """The distance for the filter ``(z + shift)^-1``.

    Collapsing one edge of weight ``w`` loses the eigenvalue ``2 w``:

    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from crossres.graph import coarsen
    >>> edge = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), edge_weight=torch.full([2], 4.5), num_nodes=2)
    >>> round(resolvent_distance(GraphPair.from_coarsening(edge, coarsen(edge, [0, 0]))), 6)
    0.1
    """
    return filter_distance(pair, Resolvent(shift), two_way=two_way)


def diffusion_curve(pair: GraphPair, times: Iterable[float], *, two_way: bool = True) -> list[float]:
    """``eta(t)`` of Definition 3.1 at each time: the distance for the filter ``exp(-t z)``."""
    return [pair.eta(float(t), two_way) for t in times]


def diffusion_distance(pair: GraphPair, *, two_way: bool = False, after: float = 0.0) -> float:
    """The largest value of the diffusion curve from time ``after`` on.

    One way and from zero, this is the supremum in Definition 3.1. The two-way curve starts at ``|1 - J~ J|``
    whatever the edges are, so set ``after`` to the shortest time of interest. The search covers
    ``diffusion_times`` and refines the highest point; a peak narrower than that grid can be missed. If those
    times end before the graphs are at rest, the result is an ``Estimate``.
    """
    if not 0 <= after < math.inf:
        raise ValueError(f"after must be finite and not negative, got {after}")
    times = [after, *(t for t in diffusion_times(pair) if t > after)]
    values = diffusion_curve(pair, times, two_way=two_way)
    peak = int(np.argmax(values))

    def descend(t: float) -> float:
        values.extend(diffusion_curve(pair, [t], two_way=two_way))
        return -values[-1]

    low, high = times[max(peak - 1, 0)], times[min(peak + 1, len(times) - 1)]
    if low < high:
        options = {"xatol": (high - low) * (1e-4 if pair.exact else 3e-2), "maxiter": 12}
        minimize_scalar(descend, bounds=(low, high), method="bounded", options=options)
    cut_short = times[-1] * fastest_rate(pair.source, pair.target) > MAX_STIFFNESS / 2
    return Estimate(max(values)) if cut_short else max(values)


def diffusion_times(pair: GraphPair) -> np.ndarray:
    """Times, evenly spaced in the logarithm, from before diffusion starts until both graphs are at rest.

    They stop at a stiffness of 1e10, where the filters' accuracy ends.
    """
    rate = fastest_rate(pair.source, pair.target) or 1.0
    start, limit = 0.01 / rate, MAX_STIFFNESS / rate
    end = max(_rest_time(graph, 1 / rate, limit) for graph in (pair.source, pair.target))
    return np.geomspace(start, end, 1 + round((6 if pair.exact else 2) * math.log10(end / start)))


def _rest_time(graph: Laplacian, t: float, limit: float) -> float:
    """A time from which a random signal stays as it is."""
    weights = graph.adjacency.data
    if not weights.any():
        return t
    # A signal also pauses between two scales, so wait until the weakest edge has had an effect.
    earliest = 0.01 * graph.mass.sum() / weights[weights > 0].min()
    probe = np.random.default_rng(0).normal(size=(graph.num_nodes, 2))
    state = filter_operator(Heat(t), graph) @ probe
    while 2 * t < limit:
        previous, state = state, filter_operator(Heat(10 * t), graph) @ probe
        if t >= earliest and np.linalg.norm(state - previous) < 1e-5 * np.linalg.norm(probe):
            break
        t *= 10
    return t
