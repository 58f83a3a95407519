# @package _global_
# The inputs, size and trainer of ltf_surface.
defaults: [ltf_surface, _self_]
model:
  name: gcn_surface
  architecture: GCNSurface
  readout: mean
