"""Collapsing clusters of nodes: Appendices J.1 and J.4 of Koke et al. 2024."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve
from torch import Tensor
from torch_geometric.data import Data

from crossres.graph.laplacian import Laplacian


class OverlappingReachesError(ValueError):
    """A directed cluster has two roots. ``args`` holds a node of each."""

    def __str__(self) -> str:
        return (
            f"nodes {self.args[0]!r} and {self.args[1]!r} lead separate or overlapping reaches of one "
            "cluster, so diffusion does not merge them; change the clusters, the threshold or the degree"
        )


@dataclass(frozen=True, eq=False)
class Coarsening:
    """A coarse graph, and the maps between it and the fine one. ``down(up(x)) == x``.

    Attributes:
        graph: The coarse graph.
        cluster: The coarse node of each fine node.
        down_weight: Each fine node's coefficient in its cluster's value.
        up_weight: The multiple of its cluster's value that each fine node receives.
        degree: The Laplacian, ``"in"`` or ``"out"``, for which the coarse graph is the limit.
    """

    graph: Data
    cluster: Tensor
    down_weight: Tensor
    up_weight: Tensor
    degree: str = "in"

    def down(self, x: Tensor) -> Tensor:
        """Fine features ``(n, ...)`` to coarse ones: on undirected graphs, the node-weighted mean."""
        _check_rows(x, len(self.cluster), "fine")
        terms = _scale_rows(x, self.down_weight)
        total = terms.new_zeros(self.graph.num_nodes, *x.shape[1:])
        return total.index_add(0, self.cluster.to(x.device), terms)

    def up(self, x: Tensor) -> Tensor:
        """Coarse features to fine ones: on undirected graphs, a copy."""
        _check_rows(x, self.graph.num_nodes, "coarse")
        return _scale_rows(x[self.cluster.to(x.device)], self.up_weight)


def coarsen(
    data: Data,
    cluster: Tensor | ArrayLike | None = None,
    *,
    threshold: float | None = None,
    degree: str = "in",
) -> Coarsening:
    """The graph that diffusion sees once the edges inside each cluster are infinitely strong.

    Node weights add. On an undirected graph, so do the edge weights between two clusters. On a directed
    graph, each edge counts by the influence of its end within its cluster, so that the coarse Laplacian is
    ``down @ L @ up``.

    Args:
        data: A graph or a batch, with optional ``edge_weight``, ``node_weight`` and ``x``. The coarse graph
            has these and ``batch``, and no other attributes. No gradient reaches the weights.
        cluster: An integer label for each node. Coarse nodes are in the order of their labels.
        threshold: Instead of ``cluster``, merge the ends of every edge that weighs at least this much.
        degree: ``"in"`` or ``"out"``: the Laplacian of a directed graph.

    Example:
        >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
        >>> path.edge_weight = torch.tensor([100.0, 100.0, 2.0, 2.0])
        >>> coarse = coarsen(path, threshold=10)
        >>> coarse.graph.node_weight, coarse.graph.edge_weight
        (tensor([2., 1.]), tensor([2., 2.]))
        >>> coarse.down(torch.tensor([1.0, 3.0, 7.0]))
        tensor([2., 7.])
    """
    if (cluster is None) == (threshold is None):
        raise ValueError("give either cluster or threshold, and not both")
    fine = Laplacian.from_data(data, degree)
    edges = fine.adjacency.tocoo()
    if threshold is None:
        label = _labels(cluster, fine.num_nodes)
        strong = _keep(edges, (label[edges.row] == label[edges.col]) & (edges.data > 0))
    elif threshold > 0:
        strong = _keep(edges, edges.data >= threshold)
        label = connected_components(strong, directed=False)[1].astype(np.int64)
    else:
        raise ValueError(f"threshold must be positive, got {threshold}")

    mass = np.bincount(label, fine.mass)
    influence = np.ones(len(label))
    if fine.directed and (strong != strong.T).nnz:
        influence = _influence(strong if degree == "in" else strong.T.tocsr(), label)
    influence *= (mass / np.bincount(label, fine.mass * influence))[label]
    left, right = (influence, np.ones_like(influence))[:: 1 if degree == "in" else -1]

    weight = left[edges.row] * edges.data * right[edges.col]
    between = sp.coo_array((weight, (label[edges.row], label[edges.col])), shape=(len(mass), len(mass)))
    adjacency = _keep(between, (between.row != between.col) & (weight > 0))
    if not fine.directed:  # the two directions are summed in different orders, and may round apart
        adjacency = (adjacency + adjacency.T) / 2

    graph = _graph(adjacency, mass, data)
    maps = (label, left * fine.mass / mass[label], right)
    labels, down_weight, up_weight = (torch.as_tensor(a, device=graph.edge_index.device) for a in maps)
    result = Coarsening(graph, labels, down_weight, up_weight, degree)
    if data.x is not None:
        result.graph.x = result.down(data.x)
    if data.batch is not None:
        result.graph.batch = data.batch.new_zeros(len(mass)).scatter(0, labels, data.batch)
        if not torch.equal(result.graph.batch[labels], data.batch):
            raise ValueError("a cluster spans two graphs of the batch; give each graph its own labels")
    return result


def _labels(cluster: Tensor | ArrayLike | None, num_nodes: int) -> np.ndarray:
    labels = np.asarray(cluster.detach().cpu() if isinstance(cluster, Tensor) else cluster)
    if labels.shape != (num_nodes,):
        raise ValueError(f"cluster needs one label for each of {num_nodes} nodes, got shape {labels.shape}")
    if labels.dtype.kind not in "iub":
        raise ValueError(f"cluster must hold integers, got {labels.dtype}")
    return np.unique(labels, return_inverse=True)[1]


def _keep(edges: sp.coo_array, mask: np.ndarray) -> sp.csr_array:
    return sp.csr_array((edges.data[mask], (edges.row[mask], edges.col[mask])), shape=edges.shape)


def _influence(strong: sp.csr_array, label: np.ndarray) -> np.ndarray:
    """The left kernel vector of ``D_in - strong`` on each cluster, up to a factor a cluster.

    It is positive on the cluster's root, the strongly connected part that no strong edge enters, and zero
    elsewhere. Fixing one entry in each root leaves a regular linear system.
    """
    part = connected_components(strong, connection="strong")[1]
    edges = strong.tocoo()
    in_root = ~np.isin(part, part[edges.row[part[edges.row] != part[edges.col]]])
    pins = np.unique(part, return_index=True)[1]
    pins = pins[in_root[pins]]
    roots = np.bincount(label[pins])
    if roots.max() > 1:
        raise OverlappingReachesError(*np.sort(pins[label[pins] == roots.argmax()])[:2].tolist())
    influence = np.zeros(len(label))
    influence[pins] = 1.0
    free = np.setdiff1d(np.flatnonzero(in_root), pins)
    if len(free):
        equations = sp.csr_array(laplacian(strong, use_out_degree=True).T)[free]
        influence[free] = spsolve(equations[:, free].tocsc(), -(equations @ influence))
    if not (np.isfinite(influence).all() and influence.min() >= 0):
        raise ValueError("the directed weights inside a cluster are too unbalanced for float64")
    return influence


def _graph(adjacency: sp.csr_array, mass: np.ndarray, like: Data) -> Data:
    """A graph on the device of ``like``, in the precision of its weights or features."""
    given = (getattr(like, key, None) for key in ("edge_weight", "node_weight", "x"))
    dtype = next((t.dtype for t in given if t is not None and t.is_floating_point()), torch.get_default_dtype())
    edges = adjacency.T.tocsr().tocoo()
    return Data(
        edge_index=torch.from_numpy(np.stack([edges.row, edges.col])).long(),
        edge_weight=torch.from_numpy(edges.data).to(dtype),
        node_weight=torch.from_numpy(mass).to(dtype),
        num_nodes=len(mass),
    ).to("cpu" if like.edge_index is None else like.edge_index.device)


def _check_rows(x: Tensor, num_nodes: int, side: str) -> None:
    if x.shape[:1] != (num_nodes,):
        raise ValueError(f"x needs one row for each of {num_nodes} {side} nodes, got shape {tuple(x.shape)}")


def _scale_rows(x: Tensor, weight: Tensor) -> Tensor:
    dtype = torch.result_type(x, 1.0)
    return x * weight.to(x.device, dtype).reshape(-1, *[1] * (x.dim() - 1))
