"""The compiled loops behind ``pairs.py``, on contiguous float32 arrays whose first axis counts seeds."""

import numpy as np
from numpy import ndarray

from crossres.filters.compiled import compiled


@compiled
def scores(
    target: ndarray, source: ndarray, weights: ndarray, edge: ndarray, attention: ndarray, slope: float
) -> ndarray:
    out, leak = np.zeros_like(weights), np.float32(slope)
    seeds, graphs, nodes, features = source.shape
    for s in range(seeds):
        for b in range(graphs):
            for i in range(nodes):
                for j in range(nodes):
                    weight = weights[s, b, i, j]
                    if weight != 0:
                        total = np.float32(0)
                        for f in range(features):
                            z = target[s, b, i, f] + source[s, b, j, f] + weight * edge[s, f]
                            total += attention[s, f] * (z if z > 0 else leak * z)
                        out[s, b, i, j] = total
    return out


@compiled
def score_gradients(
    target: ndarray, source: ndarray, weights: ndarray, edge: ndarray, attention: ndarray, slope: float, grad: ndarray
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Those of ``target``, ``source``, ``edge`` and ``attention``."""
    by_target, by_source, leak = np.zeros_like(target), np.zeros_like(source), np.float32(slope)
    by_edge, by_attention = np.zeros_like(edge), np.zeros_like(attention)
    seeds, graphs, nodes, features = source.shape
    for s in range(seeds):
        for b in range(graphs):
            for i in range(nodes):
                for j in range(nodes):
                    weight = weights[s, b, i, j]
                    if weight != 0:
                        above = grad[s, b, i, j]
                        for f in range(features):
                            z = target[s, b, i, f] + source[s, b, j, f] + weight * edge[s, f]
                            change = above if z > 0 else leak * above
                            by_target[s, b, i, f] += change
                            by_source[s, b, j, f] += change
                            by_edge[s, f] += weight * change
            for i in range(nodes):  # leaky_relu(z) is z times its derivative, so the sums above give attention's too
                for f in range(features):
                    by_attention[s, f] += by_target[s, b, i, f] * target[s, b, i, f]
                    by_attention[s, f] += by_source[s, b, i, f] * source[s, b, i, f]
                    by_target[s, b, i, f] *= attention[s, f]
                    by_source[s, b, i, f] *= attention[s, f]
    return by_target, by_source, by_edge * attention, by_attention + by_edge * edge


@compiled
def lane_product(left: ndarray, right: ndarray) -> ndarray:
    seeds, rows, inner, lanes = left.shape
    out = np.zeros((seeds, rows, right.shape[2], lanes), left.dtype)
    for s in range(seeds):
        for i in range(rows):
            for j in range(inner):
                for k in range(right.shape[2]):
                    for lane in range(lanes):
                        out[s, i, k, lane] += left[s, i, j, lane] * right[s, j, k, lane]
    return out


@compiled
def lane_gradients(left: ndarray, right: ndarray, grad: ndarray) -> tuple[ndarray, ndarray]:
    by_left, by_right = np.zeros_like(left), np.zeros_like(right)
    seeds, rows, inner, lanes = left.shape
    for s in range(seeds):
        for i in range(rows):
            for j in range(inner):
                for k in range(right.shape[2]):
                    for lane in range(lanes):
                        by_left[s, i, j, lane] += grad[s, i, k, lane] * right[s, j, k, lane]
                        by_right[s, j, k, lane] += grad[s, i, k, lane] * left[s, i, j, lane]
    return by_left, by_right
