# @package _global_
model:
  dropout: 0.5
  hidden_channels: 32
  scale: {1: 0.01, 2: 0.001, 3: 0.001, 4: 0.001, 5: 0.001} # by k
  shift: 0.15
trainer:
  weight_decay: 0.0005
