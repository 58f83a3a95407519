# @package _global_
trainer:
  lr: 0.003
  max_epochs: 64
