"""Graphs with a known coarse limit: block models, the torus, and clique expansions."""

import math

import numpy as np
import torch
from torch_geometric.data import Data


def block_model(
    rng: np.random.Generator, communities: int, size: int, p_connect: float, p_inter: float, features: int
) -> Data:
    """A stochastic block model with random unit-norm features. ``cluster`` holds each node's community."""
    cluster = np.repeat(np.arange(communities), size)
    probability = np.where(cluster[:, None] == cluster, p_connect, p_inter)
    edges = np.triu(rng.random(probability.shape) < probability, 1)
    x = torch.as_tensor(rng.standard_normal((len(cluster), features)), dtype=torch.float32)
    graph = unit_weights(torch.as_tensor(edges | edges.T).nonzero().T, len(cluster))
    return graph.update({"x": x / x.norm(dim=1, keepdim=True), "cluster": torch.as_tensor(cluster)})


def torus(side: int) -> Data:
    """The periodic grid with unit edge weights, each node weighing its cell's area. Nodes are in row order."""
    nodes = torch.arange(side**2).view(side, side)
    edges = torch.cat([torch.stack([nodes, nodes.roll(1, axis)]).flatten(1) for axis in (0, 1)], dim=1)
    graph = unit_weights(torch.cat([edges, edges.flip(0)], dim=1), side**2)
    graph.node_weight = graph.node_weight.double() * (2 * math.pi / side) ** 2
    return graph


def expand_cliques(graph: Data, k: int, copy_weight: float = 1.0) -> Data:
    """Each node keeps its edges and gains ``k - 1`` copies, joined to it and to each other only.

    Copy ``c`` of node ``i`` is node ``c * n + i``. All ``k`` weigh ``copy_weight``. Features are left to the caller.
    """
    n = graph.num_nodes
    pairs = (1 - torch.eye(k)).nonzero().T
    within = (n * pairs.unsqueeze(-1) + torch.arange(n)).flatten(1)
    expanded = unit_weights(torch.cat([graph.edge_index, within], dim=1), k * n)
    expanded.node_weight = expanded.node_weight * copy_weight
    return expanded


def unit_weights(edge_index: torch.Tensor, nodes: int) -> Data:
    weights = {"edge_weight": torch.ones(edge_index.shape[1]), "node_weight": torch.ones(nodes)}
    return Data(edge_index=edge_index, num_nodes=nodes, **weights)
