# @package _global_
trainer:
  lr: 0.01
  max_epochs: 64
