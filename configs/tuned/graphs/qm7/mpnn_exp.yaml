# @package _global_
trainer:
  lr: 0.03
  max_epochs: 64
