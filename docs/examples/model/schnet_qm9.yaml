# @package _global_
# PyG's SchNet at its default size, for about 20 minutes of one core on QM9.
model:
  name: schnet_qm9
  _target_: torch_geometric.nn.models.SchNet
  cutoff: 5.0
  interaction_graph:
    _target_: crossres.nn.RadiusGraph
    cutoff: 5.0
  count_baseline: true
trainer:
  max_epochs: 2
  batch_size: 64
  optimizer: muon
  lr: 0.002
