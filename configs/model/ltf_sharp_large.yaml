# @package _global_
defaults: [ltf_sharp, _self_]
model:
  name: ltf_sharp_large
  filter_channels: 16
  hidden_channels: 64
  num_layers: 4
trainer:
  max_epochs: 120
  weight_decay: 0.2
