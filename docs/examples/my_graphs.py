"""Data sets for ``data=graphs``."""

import torch
from scipy.spatial import KDTree
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def rings() -> list[Data]:
    """A class for each graph: is a chain of tightly bound pairs closed into a ring?"""
    graphs = []
    for number in range(200):
        nodes, closed = torch.arange(2 * (3 + number % 5)), number % 2
        edges = torch.stack([nodes, nodes.roll(-1)])[:, : len(nodes) - 1 + closed]
        edge_index, edge_weight = to_undirected(edges, torch.where(edges[0] % 2 == 0, 1000.0 + number, 1.0))
        x = (nodes < 2).float().unsqueeze(-1)  # the first pair is marked
        graphs.append(Data(x, edge_index, edge_weight=edge_weight, y=torch.tensor(closed), cluster=nodes // 2))
    return graphs


def patches(n: int = 5000, count: int = 1) -> list[Data]:
    """A class for each of ``n`` points in the plane: which of three regions is it in? Its features are mostly noise."""
    random, graphs = torch.Generator().manual_seed(0), []
    for _ in range(count):
        pos, centres = torch.rand(n, 2, generator=random), torch.rand(9, 2, generator=random)
        y = torch.cdist(pos, centres).argmin(1) % 3
        x = torch.eye(3)[y] + 2 * torch.randn(n, 3, generator=random)
        neighbours = torch.as_tensor(KDTree(pos).query(pos, 7)[1])
        edges = torch.stack([neighbours[:, :1].expand(-1, 6).flatten(), neighbours[:, 1:].flatten()])
        graphs.append(Data(x, to_undirected(edges), y=y, pos=pos))
    return graphs
