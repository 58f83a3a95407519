# One of PyG's own models. It gives an output for each node, which are averaged for a target on graphs.
name: pyg_sage
_target_: torch_geometric.nn.GraphSAGE
hidden_channels: 32
num_layers: 2
