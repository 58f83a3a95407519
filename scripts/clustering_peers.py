"""Other ways to find clusters, for the coarsening benchmark. Each takes a graph, its masses and a count."""

import numba
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra


def graclus(adjacency: sp.csr_array, mass: np.ndarray, count: int) -> np.ndarray:
    """Rounds of greedy matching by normalised cut (Dhillon et al. 2007). The last round stops at the count."""
    rng, label = np.random.default_rng(0), np.arange(len(mass))
    while adjacency.shape[0] > count and adjacency.nnz > np.count_nonzero(adjacency.diagonal()):
        size, arrays = adjacency.shape[0], (adjacency.indptr, adjacency.indices, adjacency.data)
        mate = _match(*arrays, adjacency.sum(axis=1), rng.permutation(size), size - count)
        merged = np.unique(mate, return_inverse=True)[1]
        member = sp.csr_array((np.ones(size), (merged, np.arange(size))))
        label, adjacency = merged[label], member @ adjacency @ member.T
    return label


@numba.njit
def _match(
    starts: np.ndarray, ends: np.ndarray, weight: np.ndarray, degree: np.ndarray, order: np.ndarray, pairs: int
) -> np.ndarray:
    mate, free = np.arange(len(order)), np.ones(len(order), np.bool_)
    for i in order:
        if free[i] and pairs:
            free[i], best = False, 0.0
            for edge in range(starts[i], starts[i + 1]):
                j = ends[edge]
                score = weight[edge] / degree[i] + weight[edge] / degree[j]
                if free[j] and score > best:
                    mate[i], best = j, score
            free[mate[i]] = False
            pairs -= mate[i] != i
    return mate


def metis(adjacency: sp.csr_array, mass: np.ndarray, count: int) -> np.ndarray:
    """METIS's k-way partition, with the weights rounded to the integers that it needs."""
    import pymetis

    node, edge = (np.ceil(100 * values / values.mean()).astype(int) for values in (mass, adjacency.data))
    graph = pymetis.CSRAdjacency(adjacency.indptr, adjacency.indices)
    return np.array(pymetis.part_graph(count, graph, vweights=node, eweights=edge, recursive=False).vertex_part)


def lloyd(adjacency: sp.csr_array, mass: np.ndarray, count: int) -> np.ndarray:
    """PyAMG's Lloyd iteration from random centres."""
    from pyamg.graph import lloyd_cluster

    return lloyd_cluster(_lengths(adjacency), _centres(mass, count))[0]


def pairwise(adjacency: sp.csr_array, mass: np.ndarray, count: int) -> np.ndarray:
    """PyAMG's pairwise aggregation, which halves the graph a whole number of times."""
    from pyamg.aggregation.aggregate import pairwise_aggregation

    laplacian = _compact(sp.diags_array(adjacency.sum(axis=1)) - adjacency)
    return pairwise_aggregation(laplacian, matchings=round(np.log2(len(mass) / count)))[0].argmax(axis=1)


def voronoi(adjacency: sp.csr_array, mass: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """SciPy's shortest paths to the nearest of some random centres."""
    centres = _centres(mass, count, seed)
    return dijkstra(_lengths(adjacency), indices=centres, min_only=True, return_predecessors=True)[2]


def _centres(mass: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).choice(len(mass), count, replace=False, p=mass / mass.sum()).astype(np.int32)


def _lengths(adjacency: sp.csr_array) -> sp.csr_array:
    return _compact(sp.csr_array((adjacency.data**-0.5, adjacency.indices, adjacency.indptr)))


def _compact(matrix: sp.sparray) -> sp.csr_array:
    """PyAMG takes only 32-bit indices."""
    matrix = sp.csr_array(matrix)
    return sp.csr_array((matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape)
