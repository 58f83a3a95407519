"""Finds the copies of one structure among many molecules."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crossres.datasets.molecule_checks import BOHR
from crossres.datasets.molecules import Molecules
from crossres.datasets.task import equal_sized

TOLERANCE = 0.03 / BOHR  # atoms that each move by 0.015 Angstrom change no descriptor by more
CORE = 0.02 / BOHR  # structures this close to one that was looked up need no look-up of their own


def copy_labels(molecules: Molecules) -> np.ndarray:
    """``(N,)`` labels, equal for molecules whose atoms agree to about 0.01 Angstrom.

    Translation, rotation, mirroring and the order of atoms do not matter. A copy of a copy is a copy.
    """
    kinds = _row_labels(molecules.counts)
    labels = np.empty(len(molecules.sizes), np.int64)
    for size in np.unique(molecules.sizes):
        index = np.flatnonzero(molecules.sizes == size)
        formulas = _row_labels(np.sort(kinds[molecules.nodes(index)]))
        parts = [_descriptors(molecules, molecules.nodes(part), kinds) for part in equal_sized(molecules, index)]
        points = np.column_stack([formulas, np.concatenate(parts)])  # formulas lie further apart than any radius
        labels[index] = index[_first_of_cluster(points)]
    return np.unique(labels, return_inverse=True)[1]


def _row_labels(rows: np.ndarray) -> np.ndarray:
    labels = np.zeros(len(rows), np.int64)
    for column in rows.T:
        labels = np.unique(labels * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return labels


def _descriptors(molecules: Molecules, nodes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Each atom's distances from the centre, from its nearest and furthest atoms, and from all; sorted by kind."""
    positions, distances = molecules.positions[nodes], molecules.distances(nodes)
    charges = (molecules.counts[nodes] @ molecules.elements).astype(float)
    shares = charges / charges.sum(-1, keepdims=True)
    nearest = np.nan_to_num(distances.min(-1), posinf=0)
    distances[np.isinf(distances)] = 0
    central = np.linalg.norm(positions - positions.mean(1, keepdims=True), axis=-1)
    views = central, distances.max(-1), (distances @ shares[..., None])[..., 0], nearest
    return np.concatenate([np.take_along_axis(view, np.lexsort((view, kinds[nodes])), -1) for view in views], -1)


def _first_of_cluster(points: np.ndarray) -> np.ndarray:
    """Joins all points within ``TOLERANCE`` of each other, without listing the pairs of a crowded cluster."""
    tree, roots = KDTree(points), np.arange(len(points))
    settled = np.zeros(len(points), bool)
    links = [(0, 0)]
    for i in range(len(points)):
        if settled[i]:
            continue
        near = np.array(tree.query_ball_point(points[i], TOLERANCE + CORE, p=np.inf))
        if len(near) > 1:
            settled[near[np.abs(points[near] - points[i]).max(-1) <= CORE]] = True
            claimed = roots[near]
            links += [(i, root) for root in np.unique(claimed[(claimed != near) | (near < i)])]
            roots[near] = i
    sources, targets = np.concatenate([np.array(links).T, [np.arange(len(points)), roots]], axis=1)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(len(points),) * 2)
    components = connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]
