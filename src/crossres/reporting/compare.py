"""The distances between two graphs, as text and as a figure."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from crossres import analysis
from crossres.analysis import GraphPair, HypothesisError
from crossres.filters import Filter, SolverError
from crossres.graph import Laplacian
from crossres.reporting.style import panels


def describe(pair: GraphPair, f: Filter, shift: float, bounds: bool = True, smooth: bool = False) -> Iterator[str]:
    """The report's lines, each as soon as it is known, since large graphs take a while."""
    yield _row("first graph", _size(pair.source))
    yield _row("second graph", _size(pair.target))
    left_out = [int(np.sum(abs(pair.forward).sum(axis=axis) == 0)) for axis in (0, 1)]
    if any(left_out):
        yield _row("nodes that the map leaves out", f"{left_out[0]} of the first, {left_out[1]} of the second")
    for name, graph in (("first", pair.source), ("second", pair.target)):
        if graph.directed:
            yield _attempt(f"departure from normality, {name}", analysis.departure_from_normality, graph)
    if smooth:
        yield _attempt("relative error on smooth signals", analysis.response_error, pair)

    yield f"\nDistances, with f = {f}"
    for way, two_way in (("two-way", True), ("one-way", False)):
        yield _attempt(f"filter distance, {way}", analysis.filter_distance, pair, f, two_way=two_way)
        yield _attempt(f"resolvent distance, {way}", analysis.resolvent_distance, pair, shift, two_way=two_way)
    if not bounds:
        yield "\nAdd --bounds for the diffusion distance and the theorems' bounds, which take longer."
        return
    yield _attempt("diffusion distance, one-way", analysis.diffusion_distance, pair)

    yield "\nBounds on the filter distance"
    yield _attempt("two-way, from diffusion", analysis.diffusion_bound, pair, f)
    yield _attempt("one-way, from diffusion", analysis.diffusion_bound, pair, f, two_way=False)
    yield _attempt("one-way, from the resolvent", analysis.resolvent_bound, pair, f, shift)
    yield _attempt("one-way, from the Laplacians", analysis.perturbation_bound, pair, f)


def plot_curves(pair: GraphPair, path: Path) -> None:
    """Draw ``eta(t)``, one way and two ways."""
    try:
        times = analysis.diffusion_times(pair)
        curves = [analysis.diffusion_curve(pair, times, two_way=two_way) for two_way in (True, False)]
    except SolverError as error:
        raise ValueError(f"cannot draw the curves: {error}") from error
    figure, (axes,) = panels(width=6)
    axes.plot(times, curves[0], label="two-way")
    axes.plot(times, curves[1], "--", label="one-way")
    axes.set(xscale="log", xlabel="diffusion time $t$", ylabel=r"$\eta(t)$" + ("" if pair.exact else ", estimated"))
    axes.set_yscale("symlog", linthresh=1e-6)  # linear below the filters' accuracy
    axes.set_ylim(0, 2 * max(1.0, np.max(curves)))
    axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def _size(graph: Laplacian) -> str:
    isolated = np.sum(graph.adjacency.sum(axis=0) + graph.adjacency.sum(axis=1) == 0)
    nodes = f"nodes: {graph.num_nodes}" + (f" ({isolated} isolated)" if isolated else "")
    if graph.directed:
        return f"{nodes}, directed edges: {graph.adjacency.nnz}, Laplacian: {graph.degree}-degree"
    return f"{nodes}, edges: {graph.adjacency.nnz // 2}"


def _attempt(label: str, measure: Callable[..., object], *args: object, **options: object) -> str:
    try:
        result = measure(*args, **options)
    except (HypothesisError, SolverError) as error:
        return _row(label, f"not available: {error}")
    return _row(label, f"{result:.4g}" if isinstance(result, float) else str(result))


def _row(label: str, value: str) -> str:
    return f"{label:<34}{value}"
