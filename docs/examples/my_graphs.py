"""A data set for ``data=graphs``: is a chain of tightly bound pairs closed into a ring?"""

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def rings() -> list[Data]:
    graphs = []
    for number in range(200):
        nodes, closed = torch.arange(2 * (3 + number % 5)), number % 2
        edges = torch.stack([nodes, nodes.roll(-1)])[:, : len(nodes) - 1 + closed]
        edge_index, edge_weight = to_undirected(edges, torch.where(edges[0] % 2 == 0, 1000.0, 1.0))
        x = (nodes < 2).float().unsqueeze(-1)  # the first pair is marked
        graphs.append(Data(x, edge_index, edge_weight=edge_weight, y=torch.tensor(closed), cluster=nodes // 2))
    return graphs
