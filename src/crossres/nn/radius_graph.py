"""Neighbours within a radius, for PyG's molecular models."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import to_dense_batch


class RadiusGraph(nn.Module):
    """All pairs of a graph's nodes within ``cutoff``, and their distances, without PyG's compiled extensions.

    It is an ``interaction_graph`` for PyG's ``SchNet``. It compares all pairs, so it suits small graphs.

    >>> RadiusGraph(1.5)(torch.tensor([[0.0], [1.0], [3.0]]), torch.tensor([0, 0, 0]))
    (tensor([[0, 1],
            [1, 0]]), tensor([1., 1.]))
    """

    def __init__(self, cutoff: float) -> None:
        super().__init__()
        self.cutoff = cutoff

    def forward(self, pos: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        points, real = to_dense_batch(pos, batch)
        near = (points.unsqueeze(1) - points.unsqueeze(2)).norm(dim=-1) <= self.cutoff
        near &= real.unsqueeze(1) & real.unsqueeze(2) & ~torch.eye(real.shape[1], dtype=torch.bool, device=pos.device)
        graph, source, target = near.nonzero().T
        sizes = real.sum(1)
        edge_index = torch.stack([source, target]) + (sizes.cumsum(0) - sizes)[graph]
        return edge_index, (pos[edge_index[0]] - pos[edge_index[1]]).norm(dim=-1)
