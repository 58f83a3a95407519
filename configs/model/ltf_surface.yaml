# @package _global_
model:
  name: ltf_surface
  architecture: LTFSurface
  times: [0.07, 0.3, 1.2, 5, 40] # in units of time_scale
  time_scale: null # this and the next: null is 1, or in a ladder chosen from the training level
  length_scale: null
  hidden_channels: 128
  num_layers: 5
  readout: signed_mass
  head: mlp
  dropout: 0.0
trainer:
  optimizer: muon
  weight_decay: 0.05
