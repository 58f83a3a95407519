# @package _global_
# An ensemble of networks with moments, sized for a few thousand molecules.
defaults: [ltf_sharp_moments, _self_]
model:
  name: ltf_sharp_large
  num_shells: 14
  num_directed: 6
  falloff: 2
  noise: 0.02
  members: 4
trainer:
  max_epochs: 200
  batch_size: 96
  lr: 0.006
  weight_decay: 0.1
