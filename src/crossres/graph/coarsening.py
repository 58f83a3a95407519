"""Collapsing clusters of nodes, and moving signals between the two graphs."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.data import Data

from crossres.graph.clustering import find_clusters
from crossres.graph.conversion import to_data
from crossres.graph.flux_rule import flux_weights
from crossres.graph.laplacian import Laplacian, edge_weights
from crossres.graph.sum_rule import summed_weights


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
        return _sum_rows(_scale_rows(x, self.down_weight), self.cluster, self.graph.num_nodes)

    def up(self, x: Tensor) -> Tensor:
        """Coarse features to fine ones: on undirected graphs, a copy."""
        _check_rows(x, self.graph.num_nodes, "coarse")
        return _scale_rows(x[self.cluster.to(x.device)], self.up_weight)

    def mean(self, y: Tensor, mask: Tensor | None = None) -> Tensor:
        """``down(y)`` from the nodes in the boolean ``mask`` alone. A cluster with none of them gets zeros."""
        _check_rows(y, len(self.cluster), "fine", "y")
        mask, cluster, weight = self._known(mask, y.device)
        return _sum_rows(_scale_rows(y[mask], weight), cluster, self.graph.num_nodes)

    def histogram(self, y: Tensor, num_classes: int | None = None, mask: Tensor | None = None) -> Tensor:
        """Each class's share of each cluster's mass, of shape ``(clusters, num_classes)``.

        Args:
            y: A class from 0 for each fine node.
            num_classes: By default the largest class in use, plus one.
            mask: The nodes whose labels may be used. A row sums to 1, or to 0 if its cluster has none of them.
        """
        if y.shape != self.cluster.shape or y.is_floating_point():
            wanted = f"an integer class for each of {len(self.cluster)} fine nodes"
            raise ValueError(f"y needs {wanted}, got {y.dtype} of shape {tuple(y.shape)}")
        mask, cluster, weight = self._known(mask, y.device)
        y = y[mask].long()
        if num_classes is None:
            num_classes = int(y.max().clamp(min=0)) + 1 if len(y) else 0
        if (outside := (y < 0) | (y >= num_classes)).any():
            raise ValueError(f"y holds the class {int(y[outside][0])}, outside 0 to {num_classes - 1}")
        shares = _sum_rows(weight, cluster * num_classes + y, self.graph.num_nodes * num_classes)
        return shares.reshape(self.graph.num_nodes, num_classes).to(self.graph.node_weight.dtype)

    def _known(self, mask: Tensor | None, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The mask, and its nodes' clusters and coefficients, which sum to 1 in each cluster."""
        mask = torch.ones_like(self.cluster, dtype=torch.bool) if mask is None else mask
        if mask.shape != self.cluster.shape or mask.dtype != torch.bool:
            wanted = f"a boolean for each of {len(self.cluster)} fine nodes"
            raise ValueError(f"mask needs {wanted}, got {mask.dtype} of shape {tuple(mask.shape)}")
        mask = mask.to(device)
        cluster, weight = self.cluster.to(device)[mask], self.down_weight.to(device)[mask]
        total = _sum_rows(weight, cluster, self.graph.num_nodes)[cluster]
        return mask, cluster, torch.where(total > 0, weight / total, 0)


def coarsen(
    data: Data,
    cluster: Tensor | ArrayLike | None = None,
    *,
    keep: float | None = None,
    threshold: float | None = None,
    rule: str | None = None,
    seed: int = 0,
    degree: str = "in",
) -> Coarsening:
    """A graph with one node for each cluster. Give one of ``cluster``, ``keep`` and ``threshold``.

    Node weights add. The ``rule`` gives the edge weights:

    - ``"flux"`` weighs the edges between two clusters so that smooth signals diffuse as fast as on the fine
      graph. It needs an undirected graph.
    - ``"sum"`` gives the graph that diffusion sees once the edges inside each cluster are infinitely strong. On
      an undirected graph the edge weights add. On a directed one, each edge counts by the influence of its end
      within its cluster, so that the coarse Laplacian is ``down @ L @ up``.

    Args:
        data: A graph or a batch, with optional ``edge_weight``, ``node_weight``, ``x`` and ``pos``. The coarse
            graph has these and ``batch``, and no other attributes. No gradient reaches the weights.
        cluster: An integer label for each node. Coarse nodes are in the order of their labels.
        keep: Find connected clusters of similar mass, merging tightly bound nodes first, until each graph has
            this share of its nodes or only one node for each component.
        threshold: Merge the ends of every edge that weighs at least this much.
        rule: By default ``"flux"`` with ``keep``, and ``"sum"`` otherwise.
        seed: Breaks ties between clusters, and draws the flux rule's probes.
        degree: ``"in"`` or ``"out"``: the Laplacian of a directed graph.

    Example:
        >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
        >>> path.edge_weight = torch.tensor([100.0, 100.0, 2.0, 2.0])
        >>> coarse = coarsen(path, threshold=10)
        >>> coarse.graph.node_weight, coarse.graph.edge_weight
        (tensor([2., 1.]), tensor([2., 2.]))
        >>> coarse.down(torch.tensor([1.0, 3.0, 7.0]))
        tensor([2., 7.])
        >>> coarsen(path, keep=2 / 3).cluster
        tensor([0, 0, 1])
    """
    if sum(choice is not None for choice in (cluster, keep, threshold)) != 1:
        raise ValueError("give either cluster or threshold or keep, and only one of them")
    if rule is None:
        rule = "sum" if keep is None else "flux"
    _check_options(keep, threshold, rule, seed)
    fine = Laplacian.from_data(data, degree)
    if rule == "flux" and fine.directed:
        raise ValueError(
            "the flux rule needs an undirected graph, with each edge listed both ways at one weight; "
            "this one is directed, so make it undirected or choose the sum rule (in a run, coarsening=sum)"
        )
    adjacency = fine.adjacency
    member_of = np.zeros(fine.num_nodes, dtype=np.int64) if data.batch is None else data.batch.cpu().numpy()
    if keep is not None:
        label = find_clusters(adjacency + adjacency.T, fine.mass, member_of, float(keep), seed)
    elif threshold is not None:
        label = connected_components(adjacency >= threshold, directed=False)[1].astype(np.int64)
    else:
        label = _labels(cluster, fine.num_nodes)

    mass = np.bincount(label, fine.mass)
    if rule == "flux":
        left = right = np.ones(len(label))
        between = flux_weights(adjacency, fine.mass, label, member_of, seed)
    else:
        between, left, right = summed_weights(fine, adjacency.tocoo(), label, threshold)

    graph = to_data(between, mass, *_format(data))
    maps = (label, left * fine.mass / mass[label], right)
    labels, down_weight, up_weight = (torch.as_tensor(a, device=graph.edge_index.device) for a in maps)
    result = Coarsening(graph, labels, down_weight, up_weight, degree)
    for key in ("x", "pos"):
        if key in data:
            _check_rows(data[key], len(label), "fine", key)
            graph[key] = result.down(data[key])
    if data.batch is not None:
        graph.batch = data.batch.new_zeros(len(mass)).scatter(0, labels, data.batch)
        if not torch.equal(graph.batch[labels], data.batch):
            raise ValueError("a cluster spans two graphs of the batch; give each graph its own labels")
    return result


def _check_options(keep: float | None, threshold: float | None, rule: str, seed: int) -> None:
    if keep is not None and (isinstance(keep, bool) or not isinstance(keep, Real) or not 0 < keep <= 1):
        raise ValueError(f"keep is the share of nodes to keep, above 0 and at most 1, got {keep!r}")
    if threshold is not None and not threshold > 0:
        raise ValueError(f"threshold must be positive, got {threshold}")
    if rule not in ("flux", "sum"):
        raise ValueError(f"rule must be 'flux' or 'sum', got {rule!r}")
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a non-negative integer, got {seed!r}")


def _labels(cluster: Tensor | ArrayLike | None, num_nodes: int) -> np.ndarray:
    labels = np.asarray(cluster.detach().cpu() if isinstance(cluster, Tensor) else cluster)
    if labels.shape != (num_nodes,):
        raise ValueError(f"cluster needs one label for each of {num_nodes} nodes, got shape {labels.shape}")
    if labels.dtype.kind not in "iub":
        raise ValueError(f"cluster must hold integers, got {labels.dtype}")
    return np.unique(labels, return_inverse=True)[1]


def _format(data: Data) -> tuple[torch.dtype, torch.device]:
    """The precision of a graph's weights or features, and its device."""
    given = (edge_weights(data), getattr(data, "node_weight", None), data.x)
    dtype = next((t.dtype for t in given if t is not None and t.is_floating_point()), torch.get_default_dtype())
    return dtype, torch.device("cpu") if data.edge_index is None else data.edge_index.device


def _check_rows(x: Tensor, num_nodes: int, side: str, name: str = "x") -> None:
    if x.shape[:1] != (num_nodes,):
        raise ValueError(f"{name} needs one row for each of {num_nodes} {side} nodes, got shape {tuple(x.shape)}")


def _scale_rows(x: Tensor, weight: Tensor) -> Tensor:
    dtype = torch.result_type(x, 1.0)
    return x * weight.to(x.device, dtype).reshape(-1, *[1] * (x.dim() - 1))


def _sum_rows(x: Tensor, group: Tensor, num_groups: int) -> Tensor:
    return x.new_zeros(num_groups, *x.shape[1:]).index_add(0, group.to(x.device), x)
