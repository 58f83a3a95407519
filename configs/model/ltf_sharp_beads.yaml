# @package _global_
# It sees where hydrogens sit, so it serves only the levels that it is trained on.
defaults: [ltf_sharp_moments, _self_]
model:
  name: ltf_sharp_beads
  hydrogen_mass: 0.5
  shortest: 1.75
  noise: 0.01
  num_shells: 16
  num_directed: 7
  filter_channels: 10
  products: 12
  hidden_channels: 80
trainer:
  max_epochs: 200
  batch_size: 128
  lr: 0.007
  weight_decay: 0.1
