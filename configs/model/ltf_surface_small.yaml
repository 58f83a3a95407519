# @package _global_
# Quicker on a new mesh, and a little less accurate.
defaults: [ltf_surface, _self_]
model:
  name: ltf_surface_small
  times: [0.1, 1, 20]
  hidden_channels: 64
  num_layers: 4
