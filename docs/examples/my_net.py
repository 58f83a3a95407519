"""An ordinary PyG module, which ``model/my_net.yaml`` enters into any protocol."""

import torch
from torch import Tensor
from torch_geometric.nn import BatchNorm, GCNConv, global_add_pool


class MyNet(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.conv = GCNConv(in_channels, hidden_channels)
        self.norm = BatchNorm(hidden_channels, allow_single_element=True)
        self.out = torch.nn.Linear(hidden_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, batch: Tensor) -> Tensor:
        x = self.norm(self.conv(x, edge_index, edge_weight)).relu()
        return self.out(global_add_pool(x, batch))
