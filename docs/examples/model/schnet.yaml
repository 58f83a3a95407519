# PyG's SchNet. It reads z and pos, and RadiusGraph stands in for torch-cluster.
name: schnet
_target_: torch_geometric.nn.models.SchNet
hidden_channels: 64
num_filters: 64
num_interactions: 3
num_gaussians: 25
cutoff: 5.0
interaction_graph:
  _target_: crossres.nn.RadiusGraph
  cutoff: 5.0
