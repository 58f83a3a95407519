# @package _global_
# Node classification on expanded citation graphs.
experiment:
  name: cliques
  k: 1
  test: true # false reports the tuning nodes only
  transfer_to: null # a list of k to test at, with each copy weighing 1/k
trainer:
  max_epochs: 10000
  patience: 100
  select: accuracy
  schedule: constant
  optimizer: adam
  lr: 0.1
  weight_decay: 5.0e-4
