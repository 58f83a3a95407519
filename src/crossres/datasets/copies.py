"""Finds the copies of one structure among many molecules."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crossres.datasets.graph_set import equal_sized
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR

# Atoms that each move by 0.01 Angstrom change the descriptors by less, in root mean square and at most.
TYPICAL, LARGEST = 0.016 / BOHR, 0.05 / BOHR
AXES, CANDIDATES = 8, 12  # each molecule is compared with this many nearest ones, along this many principal axes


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
        labels[index] = index[_first_of_cluster(np.concatenate(parts), formulas)]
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


def _first_of_cluster(descriptors: np.ndarray, formulas: np.ndarray) -> np.ndarray:
    """For each molecule, the first one that a chain of copies joins it to."""
    count, radius = len(descriptors), TYPICAL * descriptors.shape[1] ** 0.5
    some = descriptors[:: 1 + count // 256]
    axes = np.linalg.svd(some - some.mean(0), full_matrices=False)[2][:AXES]
    points = np.column_stack([2 * radius * formulas, descriptors @ axes.T])
    links = []
    for cell in (1e-6, 2 * TYPICAL):  # one candidate for each cell, so that a crowd of copies hides no neighbour
        kept = np.unique((points / cell).round(), axis=0, return_index=True)[1]
        nearest = KDTree(points[kept]).query(points, CANDIDATES, eps=1, distance_upper_bound=2 * radius)[1]
        for column in nearest.T:
            sources = np.flatnonzero(column < len(kept))
            targets = kept[column[sources]]
            change = np.abs(descriptors[sources] - descriptors[targets])
            close = (np.linalg.norm(change, axis=1) <= radius) & (change.max(1) <= LARGEST)
            links.append(np.stack([sources, targets])[:, close & (formulas[sources] == formulas[targets])])
    pairs = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]
