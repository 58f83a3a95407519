"""Bounds on a trained network's error: Theorems 3.9, D.1, E.1 and I.17 to I.19 of Koke et al. 2024."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from crossres.analysis.distances import filter_distance
from crossres.analysis.network import Activations, Convolutions, Layer, carry, check_map, read_layers, run
from crossres.analysis.norms import evaluate, filter_operator, is_exact, operator_norm, signal_norm
from crossres.analysis.pair import GraphPair, as_laplacian, is_identity
from crossres.analysis.spectrum import Spectrum, contour_integral
from crossres.analysis.verdicts import Bound, HypothesisError
from crossres.filters import Filter
from crossres.graph import Laplacian

Norm = Callable[[Filter], float]


def network_bound(
    pair: GraphPair,
    layers: Convolutions,
    x: Tensor,
    activation: Activations = torch.relu,
    *,
    two_way: bool = True,
    closed_form: bool = False,
) -> Bound:
    """How far a network's node features move when it runs on the other graph.

    Two ways, this is Theorem I.17 on ``|Phi(L, X) - J~ Phi(L~, J X)|``, which covers coarsening. One way,
    it is Theorem 3.9 on ``|J Phi(L, X) - Phi(L~, J X)|``, or E.1 if the nodes are the same.

    Args:
        pair: The graphs.
        layers: Each an ``LTFConv``, or a tuple of a ``FilterConv`` and its filters.
        x: Features on ``pair.source``, of shape ``(n, F)``.
        activation: What follows every layer, or a list with one for each.
        two_way: Which error to bound.
        closed_form: Use the theorem's formula, with the worst layer's constants for all. By default the
            proof's recursion runs with each layer's own, which is never looser.

    Raises:
        HypothesisError: If the theorem does not cover this network and these maps.
    """
    return _transfer(pair, read_layers(layers, activation), x, two_way, closed_form)[0]


def readout_bound(
    pair: GraphPair,
    layers: Convolutions,
    x: Tensor,
    activation: Activations = torch.relu,
    *,
    two_way: bool = True,
) -> Bound:
    """Theorems I.19 (two ways) and I.18: how far the graph embedding ``sum_i mass_i |X_ij|`` moves.

    The arguments are those of ``network_bound``.
    """
    nodes, output, target_output = _transfer(pair, read_layers(layers, activation), x, two_way, False)
    embedding, target_embedding = _readout(pair.source, output), _readout(pair.target, target_output)
    if two_way:
        graph, kept, moved = pair.source, target_embedding, carry(pair.backward, target_output)
    else:
        graph, kept, moved = pair.target, embedding, carry(pair.forward, output)
    if not np.allclose(_readout(graph, moved), kept, rtol=1e-6):
        raise HypothesisError("the read-out changes under the map between the graphs; check the node weights")
    return replace(
        nodes,
        theorem="I.19" if two_way else "I.18",
        observed=float(np.linalg.norm(embedding - target_embedding)),
        bound=math.sqrt(graph.mass.sum()) * nodes.bound,
    )


def input_bound(
    graph: Laplacian | Data,
    layers: Convolutions,
    x: Tensor,
    y: Tensor,
    activation: Activations = torch.relu,
    *,
    contour: bool = False,
    margin: float | None = None,
) -> Bound:
    """Theorem D.1: ``|Phi(L, X) - Phi(L, Y)|`` is at most ``|X - Y|`` times a constant for each layer.

    That constant is ``sum_k |W_k| |f_k(L)|``, or with ``contour`` the theorem's contour integral, for which
    ``margin`` is as in ``resolvent_bound``. The other arguments are those of ``network_bound``.
    """
    operator, network = as_laplacian(graph), read_layers(layers, activation)
    x, y = _features(x, operator, network), _features(y, operator, network)
    exact = is_exact(operator)
    if contour:
        gains = map(partial(_contour_gain, Spectrum(operator), margin), network)
    else:
        norm = _filter_norms(operator, network, exact)
        gains = map(partial(Layer.gain, norm=norm), network)
    observed = signal_norm(run(network, operator, x) - run(network, operator, y), operator)
    change = signal_norm(x - y, operator)
    return Bound("D.1", observed, change and math.prod(gains) * change, not (exact or contour))


def _transfer(
    pair: GraphPair, layers: Sequence[Layer], x: Tensor, two_way: bool, closed_form: bool
) -> tuple[Bound, Tensor, Tensor]:
    """The bound, and the network's output on each graph."""
    x = _features(x, pair.source, layers)
    if two_way:
        if not is_identity(pair.forward @ pair.backward):
            raise HypothesisError("forward(backward(x)) is not x; the source must be the finer graph")
        check_map(layers, pair.backward, "the backward map")
    else:
        check_map(layers, pair.forward, "the forward map", "; for a coarsening, use two_way=True")

    output, target_output = run(layers, pair.source, x), run(layers, pair.target, carry(pair.forward, x))
    if two_way:
        theorem = "I.17"
        observed = signal_norm(output - carry(pair.backward, target_output), pair.source)
        # The paper takes |f(L~)| here, and so needs maps of norm at most 1, which directed ones can exceed.
        passed_on = _once(layers, lambda f: pair.norm(pair.round_trip(f)))
    else:
        theorem = "E.1" if pair.same_nodes else "3.9"
        observed = signal_norm(carry(pair.forward, output) - target_output, pair.target)
        passed_on = _filter_norms(pair.target, layers, pair.exact)
    own = _filter_norms(pair.source, layers, pair.exact)
    distance = _once(layers, partial(filter_distance, pair, two_way=two_way))
    formula = _closed_form if closed_form else _recursion
    bound = formula(layers, pair.source, signal_norm(x, pair.source), own, passed_on, distance)
    return Bound(theorem, observed, bound, not pair.exact), output, target_output


def _recursion(
    layers: Sequence[Layer], graph: Laplacian, size: float, own: Norm, passed_on: Norm, distance: Norm
) -> float:
    error = 0.0
    for layer in layers:
        error = layer.gain(distance) * size + layer.gain(passed_on) * error
        size = layer.gain(own) * size + layer.offset(graph)
    return error


def _closed_form(
    layers: Sequence[Layer], graph: Laplacian, size: float, own: Norm, passed_on: Norm, distance: Norm
) -> float:
    """``K C^(K-1) W^K (|X| + B / (C W - 1)) delta``, with ``C`` raised where ``C W`` is near or below 1."""
    depth, filters = len(layers), [f for layer in layers for f in layer.filters]
    w = max(layer.gain(lambda f: 1.0) for layer in layers)
    b = max(layer.offset(graph) for layer in layers)
    cw = max(w * max(*map(own, filters), *map(passed_on, filters)), 1 + 1 / depth)
    return depth * cw ** (depth - 1) * w * (size + b / (cw - 1)) * max(map(distance, filters))


def _contour_gain(spectrum: Spectrum, margin: float | None, layer: Layer) -> float:
    weights = layer.conv.weight.flatten(1)
    gram = (weights @ weights.T).numpy()

    def integrand(z: np.ndarray) -> np.ndarray:
        values = np.stack([evaluate(f, z) for f in layer.filters])
        frobenius = np.sqrt(np.abs((values.conj() * (gram @ values)).sum(0)))
        return frobenius * spectrum.resolvent_norm(z)

    return layer.lipschitz * contour_integral(integrand, [spectrum], layer.filters, margin)


def _filter_norms(graph: Laplacian, layers: Sequence[Layer], exact: bool) -> Norm:
    return _once(layers, lambda f: operator_norm(filter_operator(f, graph), exact))


def _once(layers: Sequence[Layer], norm: Norm) -> Norm:
    """``norm``, computed once for filters that are equal. A user's filter need not be hashable."""
    filters = [f for layer in layers for f in layer.filters]
    values = {index: float(norm(filters[index])) for index in set(map(filters.index, filters))}
    return lambda f: values[filters.index(f)]


def _readout(graph: Laplacian, x: Tensor) -> np.ndarray:
    return graph.mass @ x.abs().numpy()


def _features(x: Tensor, graph: Laplacian, layers: Sequence[Layer]) -> Tensor:
    shape = (graph.num_nodes, layers[0].conv.in_channels)
    if x.shape != shape:
        raise ValueError(f"features must have shape {shape} for this graph and network, got {tuple(x.shape)}")
    if not x.isfinite().all():
        raise ValueError("features hold NaN or infinite entries")
    return x.detach().cpu().double()
