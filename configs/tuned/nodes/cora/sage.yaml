# @package _global_
model:
  dropout: 0.5
  hidden_channels: 32
trainer:
  weight_decay: 0.0005
